//! Checks the states against the limits, and plans the readings that cannot be done without.

use std::sync::OnceLock;

use dyad_domain::calls::{Purpose, StateText};
use dyad_domain::limits::STATE_TOKENS;
use dyad_domain::{Effort, Error, ErrorKind, Kind, Result};
use dyad_model::{Passages, Policy, StateTokens, Stems, clauses};

use super::Scorer;
use super::plan::{Plan, Wish};

/// Each is scored against every action.
const CLAUSES: usize = 128;
const TRUNCATE: &str = "Shorten it, or send `truncate: true`.";

/// A state that fits the sentence encoder's limit.
#[derive(Default)]
pub(super) struct Tokenised {
    /// None, if its vector is known.
    pub(super) passages: Passages,
    /// Where several actions are wanted, each clause's words and window.
    pub(super) clauses: Vec<(Stems, Vec<u32>)>,
    pub(super) stems: Stems,
    pub(super) truncated: bool,
    language: OnceLock<StateTokens>,
}

impl Tokenised {
    /// The passages' and then the clauses'.
    pub(super) fn take_windows(&mut self) -> impl Iterator<Item = Vec<u32>> {
        let clauses = self.clauses.iter_mut().map(|(_, window)| std::mem::take(window));
        self.passages.windows.drain(..).chain(clauses)
    }
}

impl Scorer {
    pub(super) fn tokenise(&self, plan: &mut Plan) -> Result<Vec<Tokenised>> {
        let states = (0..self.call.states.len()).map(|state| self.for_sentences(state));
        let states = states.collect::<Result<Vec<_>>>()?;
        for (index, question) in self.call.questions.iter().enumerate() {
            for &state in question.states.iter().filter(|_| self.must_read(index)) {
                let tokens = self.whole_reading(index, state, &states[state])?.0;
                self.wishes(index, state, tokens, plan).into_iter().for_each(|wish| plan.add(wish));
            }
        }
        plan.check().map(|()| states)
    }

    pub(super) fn policy(&self, question: usize) -> &Policy {
        &self.policies[question].0.policy
    }

    pub(super) fn must_read(&self, question: usize) -> bool {
        matches!(self.call.effort, Effort::Standard | Effort::Think)
            || self.policy(question).needs_language(self.call.effort)
    }

    /// Answers whether the state is cut.
    fn check(&self, state: usize, tokens: usize, limit: usize, mend: &str) -> Result<bool> {
        let field = &self.call.states[state].field;
        let detail = match limit {
            0 => "The question fills the language model's context. Shorten it.".into(),
            _ if tokens <= limit || self.call.truncate => return Ok(tokens > limit),
            _ => format!("`{field}` has {tokens} tokens, and the limit is {limit}. {mend}"),
        };
        Err(Error::new(ErrorKind::TooManyTokens, detail).at(field))
    }

    fn for_sentences(&self, index: usize) -> Result<Tokenised> {
        let (backbone, state) = (&self.engine.backbone, &self.call.states[index]);
        let mut tokenised = Tokenised { stems: Stems::of(&state.text), ..Default::default() };
        if state.known.block(backbone.features).is_some() {
            return Ok(tokenised);
        }
        let mut passages = backbone.sentence.passages(&state.text).map_err(Error::internal)?;
        tokenised.truncated = self.check(index, passages.tokens(), STATE_TOKENS, TRUNCATE)?;
        passages.truncate(STATE_TOKENS);
        tokenised.passages = passages;
        if self.call.questions.iter().any(|question| question.several) {
            for clause in clauses(&state.text).into_iter().take(CLAUSES) {
                let window = backbone.sentence.first_window(&clause);
                tokenised.clauses.push((Stems::of(&clause), window.map_err(Error::internal)?));
            }
        }
        Ok(tokenised)
    }

    pub(super) fn room(&self, question: usize) -> usize {
        let (prompt, decoder) = (self.policy(question).prompt(), self.engine.backbone.decoder());
        decoder.context().saturating_sub(prompt.prefix.len() + prompt.suffix.len())
    }

    pub(super) fn language_tokens<'a>(
        &self,
        state: usize,
        tokenised: &'a Tokenised,
    ) -> Result<&'a StateTokens> {
        if let Some(tokens) = tokenised.language.get() {
            return Ok(tokens);
        }
        let StateText { text, reasoning, .. } = &self.call.states[state];
        let tokens = self.engine.backbone.state_tokens(text, reasoning.as_deref());
        tokens.map(|tokens| tokenised.language.get_or_init(|| tokens)).map_err(Error::internal)
    }

    /// The state's tokens, and whether they are cut.
    pub(super) fn whole_reading(
        &self,
        question: usize,
        state: usize,
        tokenised: &Tokenised,
    ) -> Result<(Vec<u32>, bool)> {
        let (tokens, room) = (self.language_tokens(state, tokenised)?, self.room(question));
        let mend = match self.policy(question).kind {
            Kind::Choice => "Use `effort: fast`, shorten it, or send `truncate: true`.",
            _ => TRUNCATE,
        };
        Ok((tokens.within(room), self.check(state, tokens.count(), room, mend)?))
    }

    /// What has to be read, for the language block to answer this question about this state.
    pub(super) fn wishes(
        &self,
        question: usize,
        state: usize,
        tokens: Vec<u32>,
        plan: &Plan,
    ) -> Vec<Wish<'_>> {
        let loaded = &self.policies[question].0;
        let recall =
            self.call.purpose == Purpose::Recall || self.call.states[state].text.is_empty();
        let known = self.call.states[state].known.block(loaded.language_block).is_some();
        let wish = |state, tokens| Wish {
            slot: (question, state),
            prompt: loaded.policy.prompt(),
            tokens,
        };
        let blank = loaded.policy.lacks_blank() && (known || !recall) && !plan.has_blank(question);
        let blank = blank.then(|| wish(None, self.engine.backbone.blank_state().into()));
        (!known && !recall).then(|| wish(Some(state), tokens)).into_iter().chain(blank).collect()
    }
}
