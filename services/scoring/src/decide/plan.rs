//! What the language model will read for one call, and whether that can be done in time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dyad_domain::calls::{Purpose, Score};
use dyad_domain::{Digest, Error, ErrorKind, Result, TenantId};
use dyad_model::Prompt;

use crate::lane::Item;
use crate::pace::{Load, PASS, Ticket, work};
use crate::reader::{Reader, Reading};

/// What a hidden state is for: a question's place in the call, and a state's. No state stands for
/// the blank one, by which a question's lean to some answers is measured.
pub(super) type Slot = (usize, Option<usize>);

pub(super) struct Plan {
    reader: Arc<Reader>,
    tenant: TenantId,
    began: Instant,
    deadline: Option<Instant>,
    /// Work for jobs gives way to decisions, so it delays none.
    counts: bool,
    pub(super) readings: Vec<Reading>,
    /// For each reading, a slot for each of its prompts.
    slots: Vec<Vec<Slot>>,
    /// Finds a reading by its prefix, its state, and how many of that one's tokens it has.
    shared: HashMap<(Digest, Option<usize>, usize), usize>,
    blanks: HashSet<usize>,
    load: Load,
    ticket: Ticket,
}

/// A state's tokens under a question's prompt.
pub(super) struct Wish<'a> {
    pub(super) slot: Slot,
    pub(super) prompt: &'a Arc<Prompt>,
    pub(super) tokens: Vec<u32>,
}

pub(super) fn too_busy() -> Error {
    let detail = "The language model is too busy to answer in time. Try again shortly.";
    Error::new(ErrorKind::Overloaded, detail)
}

impl Wish<'_> {
    fn key(&self) -> (Digest, Option<usize>, usize) {
        (self.prompt.prefix_digest, self.slot.1, self.tokens.len())
    }
}

impl Plan {
    pub(super) fn new(reader: Arc<Reader>, call: &Score, began: Instant) -> Self {
        let (readings, slots, shared, blanks, load) = Default::default();
        let (tenant, ticket) = (call.tenant, reader.pace.ticket());
        let deadline = call.patience.map(|patience| began + patience);
        let counts = call.purpose == Purpose::Decide;
        Self {
            reader,
            tenant,
            began,
            deadline,
            counts,
            readings,
            slots,
            shared,
            blanks,
            load,
            ticket,
        }
    }

    fn with(&self, load: Load, wish: &Wish) -> Load {
        let work = self.work_of(wish);
        let long = if work > self.reader.batch_tokens as f64 { work } else { 0.0 };
        Load { work: load.work + work, long: load.long.max(long) }
    }

    fn work_of(&self, wish: &Wish) -> f64 {
        let (before, state) = (wish.prompt.prefix.len(), wish.tokens.len());
        let question = work(before + state, wish.prompt.suffix.len());
        if self.shared.contains_key(&wish.key()) {
            return question;
        }
        let first = self.readings.is_empty();
        let warmed =
            self.readings.last().is_some_and(|last| last.prompts[0].prefix == wish.prompt.prefix);
        let cold = if warmed { 0 } else { self.reader.cold_tokens(self.tenant, wish.prompt) };
        PASS * f64::from(first || cold > 0) + work(0, cold) + work(before, state) + question
    }

    pub(super) fn add(&mut self, wish: Wish) {
        self.load = self.with(self.load, &wish);
        if self.counts {
            self.ticket.announce(self.load);
        }
        self.blanks.extend(wish.slot.1.is_none().then_some(wish.slot.0));
        let index = *self.shared.entry(wish.key()).or_insert_with(|| {
            self.readings.push(Reading {
                tenant: self.tenant,
                state: wish.tokens,
                prompts: vec![],
            });
            self.slots.push(Vec::new());
            self.readings.len() - 1
        });
        self.readings[index].prompts.push(wish.prompt.clone());
        self.slots[index].push(wish.slot);
    }

    pub(super) fn has_blank(&self, question: usize) -> bool {
        self.blanks.contains(&question)
    }

    fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    pub(super) fn has_time_for(&self, wishes: &[Wish]) -> bool {
        let load = wishes.iter().fold(self.load, |load, wish| self.with(load, wish));
        self.ticket.time_for(load) <= self.time_left()
    }

    pub(super) fn tokens(&self) -> usize {
        self.readings.iter().map(Item::tokens).sum()
    }

    /// Refuses a plan that would miss the deadline.
    pub(super) fn check(&self) -> Result<()> {
        let Some(deadline) = self.deadline else { return Ok(()) };
        if self.readings.is_empty() || self.has_time_for(&[]) {
            return Ok(());
        }
        let (needed, left) = (self.reader.pace.alone(self.load.work), deadline - self.began);
        if needed <= left {
            return Err(too_busy());
        }
        // A refusal measures nothing, so an estimate from a busy moment would stand for ever.
        if self.reader.pace.is_stale() {
            let reader = self.reader.clone();
            rayon::spawn(move || drop(reader.measure()));
        }
        let state = self.readings.iter().map(|reading| reading.state.len()).max().unwrap_or(0);
        let detail = format!(
            "The language model would have to read {} tokens, of which the state has {state}. That \
             takes about {needed:.1?} here, and the deadline is {left:.1?}. Send less, or a later deadline \
             (`deadline_ms`, or `x_deadline_ms` in a dialect).",
            self.tokens(),
        );
        Err(Error::new(ErrorKind::TooManyTokens, detail).at("state"))
    }

    /// Sorts what the readings gave into their slots.
    pub(super) fn deal(self, hidden: Vec<Vec<f32>>) -> HashMap<Slot, Vec<f32>> {
        let dealt = self.slots.into_iter().zip(&hidden).flat_map(|(slots, states)| {
            let each = states.chunks(states.len() / slots.len()).map(Vec::from);
            slots.into_iter().zip(each)
        });
        dealt.collect()
    }
}
