//! Judges a canary on the states where it and the incumbent choose differently.
//!
//! Each state went to the canary with probability `share`. A reward `r` counts as a gain of
//! `(r - c) / share` if it did, and of `-(r - c) / (1 - share)` if not. Equal policies then gain
//! nothing on average, even if only complaints are reported, or only praise.

use dyad_domain::{CanaryOutcome, CanaryStatus, Tally};

use crate::evidence::{CONVINCING, WORRYING, mean, wealth};

/// A canary that shows little promise makes way for a newer one after this share of all the feedback.
/// Early on, the next is likely far better. Later gains are small, and take longer to show.
const HEARING_SHARE: usize = 8;
const HEARINGS: [usize; 2] = [300, 4_000];
/// With this much evidence, it gets this many times as long.
const PROMISING: f64 = 3.0;
const PATIENCE: usize = 4;
const LAST_HEARING: usize = 50_000;
const LONG_DAYS: i64 = 14;

pub struct Trial<'a> {
    pub outcomes: &'a [CanaryOutcome],
    pub share: f64,
    pub days: i64,
    /// If a newer candidate waits: how much feedback the environment has.
    pub successor: Option<usize>,
}

impl Trial<'_> {
    pub fn judge(&self) -> (CanaryStatus, Tally) {
        let differing = || self.outcomes.iter().filter(|outcome| outcome.differs);
        let reward = |by_canary: bool| {
            mean(differing().filter(|outcome| outcome.by_canary == by_canary).map(|o| o.reward))
        };
        // Away from the ends, so that a complaint always counts against and praise for.
        let centre = mean(differing().map(|outcome| outcome.reward)).unwrap_or(0.5).clamp(0.2, 0.8);
        let gains = || {
            differing().map(|outcome| {
                (outcome.reward - centre)
                    / if outcome.by_canary { self.share } else { self.share - 1.0 }
            })
        };
        let floor = |worst: f64| (worst / self.share).max((1.0 - worst) / (1.0 - self.share));
        let tally = Tally {
            judged: self.outcomes.len(),
            differing: differing().count(),
            canary_reward: reward(true),
            incumbent_reward: reward(false),
            evidence: wealth(gains(), floor(centre)),
        };
        let heard = self.successor.is_some_and(|feedback| {
            let hearing = (feedback / HEARING_SHARE).clamp(HEARINGS[0], HEARINGS[1]);
            tally.judged >= hearing * if tally.evidence < PROMISING { 1 } else { PATIENCE }
        });
        let status = if tally.evidence >= CONVINCING {
            CanaryStatus::Promoted
        } else if wealth(gains().map(|gain| -gain), floor(1.0 - centre)) >= WORRYING {
            CanaryStatus::Rejected
        } else if heard || tally.judged >= LAST_HEARING || self.days >= LONG_DAYS {
            CanaryStatus::Inconclusive
        } else {
            CanaryStatus::Running
        };
        (status, tally)
    }
}
