//! What the language model writes for a decision: reasoning, after which the state is scored again,
//! and the arguments of the action that was drawn.

use std::time::Duration;

use dyad_domain::calls::{Brief, GetWritten, StateText, Write, Written};
use dyad_domain::{Action, Effort, Error, ErrorKind, Kind, Result};
use futures::{StreamExt, TryStreamExt};
use uuid::Uuid;

use super::{Deciding, Draft};

/// Reasoning is about this many of the likeliest actions: all levels of a listed scale.
pub(super) const OPTIONS: usize = 26;
const CHOICES: usize = 10;
/// Scoring runs about so many of a tenant's tokens at once, and refuses a few times as many.
const TOKENS_AT_ONCE: usize = 8_192;
const PROMPT_TOKENS: usize = 300;
const SHORT_TOKEN_BYTES: usize = 3;
const STREAM_POLL: Duration = Duration::from_millis(50);
/// Of what is left before the deadline. The rest is for reading the reasoning.
const THINKING_SHARE: f32 = 0.8;

impl Deciding<'_> {
    /// Returns the tokens that it took.
    pub(super) async fn write(&self, drafts: &mut [Draft<'_>]) -> Result<usize> {
        let writing = self.request.writing;
        let wanting = drafts.iter_mut().filter(|draft| writing.arguments || self.thinks(draft));
        let tasks = Vec::from_iter(wanting.map(|draft| self.write_one(draft)));
        let longest = self.texts.iter().map(|state| state.text.len()).max().unwrap_or(0);
        let budget =
            writing.reasoning_budget() + usize::from(writing.arguments) * writing.argument_budget();
        let each = PROMPT_TOKENS + longest / SHORT_TOKEN_BYTES + budget;
        let tasks = futures::stream::iter(tasks).buffer_unordered(TOKENS_AT_ONCE.div_ceil(each));
        Ok(tasks.try_collect::<Vec<_>>().await?.iter().sum())
    }

    fn thinks(&self, draft: &Draft) -> bool {
        let definition = &self.targets[draft.fresh.question].indexed.definition;
        let is_unsure = Some(draft.scored.confidence) < definition.think_below;
        // Where a reading was too slow, writing would be too.
        definition.may_think(self.request.effort)
            && (self.request.effort == Effort::Think || is_unsure && !draft.scored.hurried)
    }

    async fn write_one(&self, draft: &mut Draft<'_>) -> Result<usize> {
        let mut tokens = 0;
        if self.thinks(draft) {
            let is_optional = self.request.effort == Effort::Auto;
            match self.think(draft, &mut tokens).await {
                Err(error) if !(is_optional && is_too_much(&error)) => return Err(error),
                _ => draft.scored.hurried |= draft.writings.reasoning.is_none(),
            }
        }
        if self.request.writing.arguments {
            match self.arguments(draft, &mut tokens).await? {
                Ok(text) => draft.writings.set_arguments(&text),
                Err(why) => draft.writings.arguments_error = Some(why),
            }
        }
        Ok(tokens)
    }

    /// Leaves the draft as it is if the deadline comes first.
    async fn think(&self, draft: &mut Draft<'_>, tokens: &mut usize) -> Result<()> {
        let definition = &self.targets[draft.fresh.question].indexed.definition;
        let (description, kind) = (definition.description.clone(), definition.kind);
        let count = if kind == Kind::Score { OPTIONS } else { CHOICES };
        let mut likeliest = Vec::from_iter(draft.scored.top.iter().take(count).map(|(at, _)| *at));
        likeliest
            .sort_by_key(|&at| ((kind != Kind::Score).then_some(&definition.actions[at].name), at));
        let options =
            likeliest.iter().map(|&at| without_examples(&definition.actions[at])).collect();
        let brief = Brief::Reasoning { description, kind, options };
        let call = self.assignment(draft, brief, self.request.writing.reasoning_budget());
        let patience = self.patience().map(|left| left.mul_f32(THINKING_SHARE));
        let Some(Ok(reasoning)) = self.ask(call, patience, tokens).await? else { return Ok(()) };

        let state = self.state(draft, Some(reasoning.clone()));
        let mut call = self.call(std::slice::from_ref(draft.fresh), vec![state], Effort::Think);
        // What follows reasoning is not the state's own vector.
        (call.questions[0].states, call.questions[0].with_vectors) = (vec![0], false);
        let mut sheet = match self.gateway.scoring.score(call).await {
            Err(error) if patience.is_some() && is_too_much(&error) => return Ok(()),
            sheet => sheet?,
        };
        self.charge(sheet.tokens);
        *tokens += sheet.tokens;
        let mut scored = sheet.questions.remove(0).states.remove(0);
        scored.vectors = std::mem::take(&mut draft.scored.vectors);
        (draft.draw, draft.scored) = (self.draw(draft.fresh, &scored), scored);
        draft.writings.reasoning = Some(reasoning);
        Ok(())
    }

    async fn arguments(
        &self,
        draft: &Draft<'_>,
        tokens: &mut usize,
    ) -> Result<Result<String, String>> {
        let definition = &self.targets[draft.fresh.question].indexed.definition;
        let action = without_examples(&definition.actions[draft.draw.position]);
        if action.parameters.is_none() {
            return Ok(Ok("{}".into()));
        }
        let brief = Brief::Arguments { description: definition.description.clone(), action };
        let call = self.assignment(draft, brief, self.request.writing.argument_budget());
        let written = self.ask(call, self.patience(), tokens).await?;
        Ok(written.unwrap_or(Err("They were unfinished at the deadline.".into())))
    }

    fn state(&self, draft: &Draft, reasoning: Option<String>) -> StateText {
        StateText { reasoning, ..self.texts[draft.fresh.item].clone() }
    }

    fn assignment(&self, draft: &Draft, brief: Brief, budget: usize) -> Write {
        let is_streamed =
            self.request.listener.is_some() && matches!(brief, Brief::Reasoning { .. });
        Write {
            tenant: self.tenant,
            backbone: self.backbone(draft.fresh).clone(),
            state: self.state(draft, draft.writings.reasoning.clone()),
            brief,
            budget,
            truncate: self.request.truncate,
            watch: is_streamed.then(Uuid::now_v7),
        }
    }

    /// `None` if patience runs out.
    async fn ask(
        &self,
        call: Write,
        patience: Option<Duration>,
        tokens: &mut usize,
    ) -> Result<Option<Result<String, String>>> {
        // What is given up before its end has kept the cores busy too.
        self.charge(call.budget);
        let written = tokio::time::timeout(patience.unwrap_or(Duration::MAX), self.stream(&call));
        let Ok(written) = written.await else { return Ok(None) };
        let Written { text, tokens: taken } = written?;
        self.charge(taken.saturating_sub(call.budget));
        *tokens += taken;
        Ok(Some(text))
    }

    /// Makes the call, and tells the request's listener of each new piece of a watched one.
    async fn stream(&self, call: &Write) -> Result<Written> {
        let scoring = self.gateway.scoring.pinned();
        let mut written = std::pin::pin!(scoring.call(call));
        let Some((watch, listener)) = call.watch.zip(self.request.listener.as_ref()) else {
            return written.await;
        };
        let mut told = 0;
        let mut tell = |text: &str| {
            if let Some(piece) = text.get(told..).filter(|piece| !piece.is_empty()) {
                told = text.len();
                listener.unbounded_send(piece.into()).ok();
            }
        };
        loop {
            if let Ok(written) = tokio::time::timeout(STREAM_POLL, &mut written).await {
                return written.inspect(|own| own.text.iter().for_each(|text| tell(text)));
            }
            // The end brings whatever a failed look has missed.
            tell(
                &scoring.call(&GetWritten { tenant: self.tenant, watch }).await.unwrap_or_default(),
            );
        }
    }
}

/// For the queues, the context or the deadline. The decision can still be made without reasoning.
fn is_too_much(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Overloaded | ErrorKind::TooManyTokens)
}

fn without_examples(action: &Action) -> Action {
    Action { examples: Vec::new(), former_ids: Vec::new(), ..action.clone() }
}
