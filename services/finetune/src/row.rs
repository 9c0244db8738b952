//! One thing that was observed, in terms of the definition that is being trained.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use dyad_domain::{ActionId, Digest, ObservationId};
use dyad_store::Origin;

pub(crate) const FOLDS: usize = 5;

/// Actions are positions in the definition.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Signal {
    Label(usize),
    NoneFits,
    /// From 0 to 1.
    Reward(usize, f64),
}

#[derive(Clone)]
pub(crate) enum Text {
    Observed(ObservationId),
    Given(String),
}

pub(crate) struct Row {
    pub(crate) text: Text,
    pub(crate) state: Digest,
    pub(crate) state_bytes: usize,
    /// Otherwise it has only the vectors that were stored with its decision.
    pub(crate) has_text: bool,
    pub(crate) signal: Signal,
    /// Ascending.
    pub(crate) allowed: Option<Arc<[usize]>>,
    /// All rows of a state are held out together. `None` for an example that is part of an action's
    /// definition, which even the untrained model has seen.
    pub(crate) fold: Option<usize>,
    pub(crate) origin: Origin,
    /// Dyad's answer, and its probability.
    pub(crate) answer: Option<(usize, f64)>,
    /// An action that was drawn at random, its propensity, and its reward.
    pub(crate) draw: Option<(usize, f64, f64)>,
    pub(crate) settled: bool,
    pub(crate) created_at: DateTime<Utc>,
    pub(crate) sentence: Vec<f32>,
    /// Each action's BM25 score. Empty where the words are not known, or cannot help.
    pub(crate) lexical: Vec<f32>,
    pub(crate) language: Option<Vec<f32>>,
}

impl Signal {
    pub(crate) fn action(self) -> Option<usize> {
        match self {
            Self::Label(action) | Self::Reward(action, _) => Some(action),
            Self::NoneFits => None,
        }
    }

    pub(crate) fn label(self) -> Option<usize> {
        if let Self::Label(action) = self { Some(action) } else { None }
    }

    pub(crate) fn reward(self) -> Option<f64> {
        if let Self::Reward(_, reward) = self { Some(reward) } else { None }
    }

    /// What `action` earns, if this says.
    pub(crate) fn earned_by(self, action: usize) -> Option<f64> {
        match self {
            Self::Label(right) => Some(f64::from(action == right)),
            Self::NoneFits => Some(0.0),
            Self::Reward(taken, reward) => (taken == action).then_some(reward),
        }
    }
}

impl Row {
    pub(crate) fn id(&self) -> Option<ObservationId> {
        if let Text::Observed(id) = self.text { Some(id) } else { None }
    }

    /// What Dyad answered, unless exploration may have chosen that.
    pub(crate) fn best_answer(&self) -> Option<usize> {
        let greedy = self.draw.is_none_or(|(_, propensity, _)| propensity > 0.5);
        self.answer.filter(|_| greedy).map(|(action, _)| action)
    }

    pub(crate) fn allowed(&self) -> Option<&[usize]> {
        self.allowed.as_deref()
    }
}

pub(crate) type Positions = HashMap<ActionId, usize>;

/// The ascending positions of those of the actions that still exist.
pub(crate) fn locate(positions: &Positions, ids: &[ActionId]) -> Vec<usize> {
    let mut found: Vec<_> = ids.iter().filter_map(|id| positions.get(id).copied()).collect();
    found.sort_unstable();
    found.dedup();
    found
}
