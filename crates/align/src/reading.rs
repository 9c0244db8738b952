//! Runs the frozen networks over the tasks, once. All fitting is on what they gave.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use dyad_domain::{Definition, Digest};
use dyad_model::networks::{Continuation, Prefix};
use dyad_model::{
    Backbone, Layout, Lexicon, Matrix, Prompt, Stems, Terms, action_texts, to_tensor,
};
use tch::Tensor;

use crate::tasks::Task;

const BATCH_TOKENS: usize = 512;

/// One task under one wording of its actions.
pub(crate) struct Read {
    pub(crate) definition: Definition,
    pub(crate) layout: Layout,
    pub(crate) validates: bool,
    pub(crate) labels: Tensor,
    /// The language model's state for each row.
    pub(crate) hidden: Tensor,
    /// The rows of the LM head for each action's words.
    pub(crate) words: Tensor,
    /// By row, action and term.
    pub(crate) terms: Tensor,
}

pub(crate) struct Reader<'a> {
    backbone: &'a Backbone,
    cache: Option<&'a Path>,
    /// The last one that was used, which the next task often shares.
    prefix: Option<(Digest, Prefix)>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(backbone: &'a Backbone, cache: Option<&'a Path>) -> Result<Self> {
        cache.map(fs::create_dir_all).transpose()?;
        Ok(Self { backbone, cache, prefix: None })
    }

    /// Where the prompt names no action, the task also serves again with names alone.
    pub(crate) fn read(&mut self, task: &Task) -> Result<Vec<Read>> {
        let wording = self.backbone.wording(&task.definition)?;
        let texts = task
            .rows
            .iter()
            .map(|(text, _)| Ok(self.backbone.state_tokens(text, None)?.within(usize::MAX)));
        let mut states = texts.collect::<Result<Vec<_>>>()?;
        let with_blank = matches!(wording.layout, Layout::Labels | Layout::Levels);
        states.extend(with_blank.then(|| self.backbone.blank_state().into()));
        let hidden = to_tensor(&self.hidden(&wording.prompt, &states)?);
        let vectors = self.embed(task.rows.iter().map(|(text, _)| vec![text.clone()]))?;

        let mut terse = task.definition.clone();
        terse
            .actions
            .iter_mut()
            .for_each(|action| (action.description, action.parameters) = (None, None));
        let same_prompt = self.backbone.wording(&terse)?.layout == Layout::Keywords;
        let terse = (same_prompt && terse != task.definition).then_some(terse);
        let definitions = [task.definition.clone()].into_iter().chain(terse);
        definitions.map(|definition| self.score(task, definition, &vectors, &hidden)).collect()
    }

    /// `hidden` has the blank state's last, if the layout has one.
    fn score(
        &self,
        task: &Task,
        definition: Definition,
        vectors: &Tensor,
        hidden: &Tensor,
    ) -> Result<Read> {
        let (wording, actions) = (self.backbone.wording(&definition)?, definition.actions.len());
        let rows = task.rows.len() as i64;
        let (hidden, blank) = (
            hidden.narrow(0, 0, rows),
            hidden.slice(0, rows, None, 1).sum_dim_intlist(0, true, None),
        );
        let texts =
            || definition.actions.iter().map(|action| action_texts(definition.asked(), action));
        let marks = |marked: &dyn Fn(usize) -> bool| {
            Tensor::from_slice(&Vec::from_iter((0..actions).map(|at| f32::from(marked(at)))))
        };
        let lexicon = Lexicon::of(&definition);
        let lexical = Matrix::from_rows(
            actions,
            task.rows.iter().map(|(text, _)| lexicon.scores(&Stems::of(text))),
        );
        let words = to_tensor(&wording.words);
        let names = wording.names.as_ref().map_or_else(|| words.zeros_like(), to_tensor);
        let terms = Terms {
            sentence: vectors.matmul(&self.embed(texts())?.tr())
                * marks(&|at| wording.has_text(at)),
            lexical: to_tensor(&lexical),
            name: hidden.matmul(&names.tr()),
            words: hidden.matmul(&words.tr()),
            blank_name: blank.matmul(&names.tr()),
            blank_words: blank.matmul(&words.tr()),
            ends: wording.ends.map(|end| marks(&|at| end == Some(at))),
        };
        let terms = terms.to_array().map(|term| term.expand([rows, actions as i64], false));
        let labels =
            Tensor::from_slice(&Vec::from_iter(task.rows.iter().map(|(_, label)| *label as i64)));
        let (layout, validates, terms) = (wording.layout, task.validates, Tensor::stack(&terms, 2));
        Ok(Read { definition, layout, validates, labels, hidden, words, terms })
    }

    /// A unit row for each list of texts.
    fn embed(&self, lists: impl Iterator<Item = Vec<String>>) -> Result<Tensor> {
        let encoder = &self.backbone.sentence;
        let mut rows = Matrix::zeros(0, encoder.width());
        for texts in lists {
            let windows = encoder.action_windows(&texts)?;
            let vectors =
                encoder.embed(&Vec::from_iter(windows.iter().map(|(window, _)| &window[..])))?;
            rows.push(
                &encoder.blend(
                    vectors.iter().zip(&windows).map(|(own, (_, weight))| (&own[..], *weight)),
                ),
            );
        }
        Ok(to_tensor(&rows))
    }

    fn hidden(&mut self, prompt: &Prompt, states: &[Vec<u32>]) -> Result<Matrix> {
        let decoder = self.backbone.decoder();
        let name = Digest::of(&(self.backbone.language_block(prompt), states)).to_string();
        let path = self.cache.map(|folder| folder.join(name));
        if let Some(bytes) = path.as_ref().and_then(|path| fs::read(path).ok())
            && bytes.len() == states.len() * decoder.width() * size_of::<f32>()
        {
            return Ok(Matrix::new(decoder.width(), bytemuck::pod_collect_to_vec(&bytes)));
        }
        let prefix = match self.prefix.take().filter(|(digest, _)| *digest == prompt.prefix_digest)
        {
            Some((_, prefix)) => prefix,
            None => decoder.prefill(None, &prompt.prefix, &|| true)?,
        };
        let sequences =
            Vec::from_iter(states.iter().map(|state| [&state[..], &prompt.suffix].concat()));
        let longest = sequences.iter().map(Vec::len).max().unwrap_or(1);
        ensure!(
            prefix.tokens + longest <= decoder.context(),
            "a state of {longest} tokens is too long"
        );
        let mut hidden = Matrix::zeros(0, decoder.width());
        for batch in sequences.chunks(BATCH_TOKENS.div_ceil(longest)) {
            let batch =
                Vec::from_iter(batch.iter().map(|tokens| Continuation { prefix: &prefix, tokens }));
            decoder.last_states(&batch, &|| true)?.rows().for_each(|row| hidden.push(row));
        }
        self.prefix = Some((prompt.prefix_digest, prefix));
        path.map(|path| fs::write(path, bytemuck::cast_slice(hidden.values()))).transpose()?;
        Ok(hidden)
    }
}
