//! Sums of decisions, which can be added to each other.

use std::collections::HashMap;
use std::f64::consts::PI;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::ActionId;

/// Latencies are counted in bins that are 9% wide, from this many milliseconds.
const SHORTEST_MS: f64 = 0.1;
const BINS_PER_DOUBLING: f64 = 8.0;
/// With fewer decisions on either side, chance is all that a difference would show.
const COMPARABLE: i64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Minute,
    Hour,
    Day,
}

impl Step {
    pub const ALL: [Self; 3] = [Self::Minute, Self::Hour, Self::Day];
    /// The most that are shown at once, and so the most minutes and hours that are kept.
    pub const MOST: u16 = 180;

    pub fn seconds(self) -> i32 {
        match self {
            Self::Minute => 60,
            Self::Hour => 3_600,
            Self::Day => 86_400,
        }
    }

    /// The start of the step that `time` is in, or of the one that is `back` steps earlier.
    pub fn start(self, time: DateTime<Utc>, back: u16) -> DateTime<Utc> {
        let seconds = i64::from(self.seconds());
        DateTime::UNIX_EPOCH
            + TimeDelta::seconds((time.timestamp() / seconds - i64::from(back)) * seconds)
    }
}

/// What is counted of one decision.
pub struct Counted {
    pub action: ActionId,
    pub abstain: bool,
    pub standard: bool,
    pub confidence: f32,
    pub latency_ms: Option<f32>,
}

#[derive(Clone, Debug, Default)]
pub struct Traffic {
    pub abstained: i64,
    pub standard: i64,
    pub confidence: f64,
    pub latencies: Vec<i64>,
    pub actions: HashMap<ActionId, i64>,
}

impl Traffic {
    pub fn count(&mut self, decision: &Counted) {
        self.abstained += i64::from(decision.abstain);
        self.standard += i64::from(decision.standard);
        self.confidence += f64::from(decision.confidence);
        *self.actions.entry(decision.action).or_default() += 1;
        if let Some(latency) = decision.latency_ms {
            *self.bin((BINS_PER_DOUBLING * (f64::from(latency) / SHORTEST_MS).log2()) as u8) += 1;
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.abstained += other.abstained;
        self.standard += other.standard;
        self.confidence += other.confidence;
        other.actions.iter().for_each(|(id, more)| *self.actions.entry(*id).or_default() += more);
        other.latencies.iter().zip(0..=u8::MAX).for_each(|(more, bin)| *self.bin(bin) += more);
    }

    fn bin(&mut self, bin: u8) -> &mut i64 {
        self.latencies.resize(self.latencies.len().max(usize::from(bin) + 1), 0);
        &mut self.latencies[usize::from(bin)]
    }

    pub fn decisions(&self) -> i64 {
        self.actions.values().sum()
    }

    /// What this share of the decisions took at most, to within 5%.
    pub fn latency_ms(&self, share: f64) -> Option<f64> {
        let mut left = (share * self.latencies.iter().sum::<i64>() as f64).ceil().max(1.0) as i64;
        let bin = self.latencies.iter().position(|count| {
            left -= count;
            left <= 0
        });
        bin.map(|bin| SHORTEST_MS * ((bin as f64 + 0.5) / BINS_PER_DOUBLING).exp2())
    }

    /// The total variation distance between the two mixes of actions, less what two samples of one
    /// mix would show: for an action of share `p`, their shares differ by
    /// `sqrt(2 p (1 - p) (1/n + 1/m) / pi)` on average, in the normal approximation.
    pub fn drift_from(&self, earlier: &Self) -> Option<f64> {
        let counts = [self.decisions(), earlier.decisions()];
        if counts.iter().any(|&count| count < COMPARABLE) {
            return None;
        }
        let [n, m] = counts.map(|count| count as f64);
        let gone = earlier.actions.keys().filter(|id| !self.actions.contains_key(id));
        let excess = self.actions.keys().chain(gone).map(|id| {
            let [now, before] =
                [self, earlier].map(|side| side.actions.get(id).map_or(0.0, |&count| count as f64));
            let p = (now + before) / (n + m);
            (now / n - before / m).abs() - (2.0 * p * (1.0 - p) * (1.0 / n + 1.0 / m) / PI).sqrt()
        });
        Some((excess.sum::<f64>() / 2.0).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn sample(decisions: usize, actions: std::ops::Range<u32>, seed: u64) -> Traffic {
        let (mut random, mut traffic) = (StdRng::seed_from_u64(seed), Traffic::default());
        for millisecond in 1..=decisions {
            traffic.count(&Counted {
                action: ActionId::derive(&random.random_range(actions.clone())),
                abstain: false,
                standard: false,
                confidence: 1.0,
                latency_ms: Some(millisecond as f32),
            });
        }
        traffic
    }

    #[test]
    fn chance_is_not_drift_and_a_shift_is() {
        let earlier = sample(20_000, 0..80, 0);
        for seed in 1..20 {
            assert!(sample(300, 0..80, seed).drift_from(&earlier).unwrap() < 0.06);
            assert!(sample(300, 40..120, seed).drift_from(&earlier).unwrap() > 0.3);
        }
        assert_eq!(sample(19, 80..81, 0).drift_from(&earlier), None);
    }

    #[test]
    fn percentiles_survive_adding() {
        let mut sum = sample(100, 0..2, 0);
        sum.add(&sample(1000, 0..2, 1));
        for (share, exact) in [(0.1, 55.0), (0.5, 450.0), (0.95, 945.0)] {
            assert!((sum.latency_ms(share).unwrap() / exact - 1.0).abs() < 0.05);
        }
        assert_eq!((sum.decisions(), Traffic::default().latency_ms(0.5)), (1100, None));
    }
}
