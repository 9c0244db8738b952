//! How much better each step of an episode did than the rest of its group.
//!
//! GRPO (Shao et al., 2024) gives every step `(R - mean R) / std R`, over the episodes' total
//! rewards. GiGPO (Feng et al., 2025) adds the same measure of the step's discounted return, over
//! the group's steps that began in the same state.

use std::collections::HashMap;

use dyad_domain::{Advantage, Digest};

use crate::mean;

const DISCOUNT: f64 = 0.95;

pub struct Trajectory {
    /// Each step's state and its own reward.
    pub steps: Vec<(Digest, f64)>,
    /// For the whole episode. It counts as the last step's.
    pub reward: f64,
}

impl Trajectory {
    pub fn total(&self) -> f64 {
        self.reward + self.steps.iter().map(|(_, reward)| reward).sum::<f64>()
    }

    fn returns(&self) -> Vec<f64> {
        let later = self.steps.iter().rev().scan(self.reward, |later, (_, reward)| {
            let own = reward + *later;
            *later = DISCOUNT * own;
            Some(own)
        });
        Vec::from_iter(later).into_iter().rev().collect()
    }
}

/// For each episode of one group, each step's.
pub fn advantages(group: &[Trajectory], kind: Advantage) -> Vec<Vec<f64>> {
    let whole = standardised(&Vec::from_iter(group.iter().map(Trajectory::total)));
    let mut all =
        Vec::from_iter(group.iter().zip(whole).map(|(own, value)| vec![value; own.steps.len()]));
    let mut visits = HashMap::<_, (Vec<_>, Vec<_>)>::new();
    for (episode, own) in group.iter().enumerate().filter(|_| kind == Advantage::Gigpo) {
        for (step, ((state, _), value)) in own.steps.iter().zip(own.returns()).enumerate() {
            visits.entry(state).or_default().extend([((episode, step), value)]);
        }
    }
    for (places, returns) in visits.into_values() {
        for ((episode, step), value) in places.into_iter().zip(standardised(&returns)) {
            all[episode][step] += value;
        }
    }
    all
}

/// By the sample's standard deviation. Values that differ only by rounding all give 0.
fn standardised(values: &[f64]) -> Vec<f64> {
    let centre = mean(values.iter().copied()).unwrap_or_default();
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    let spread = (squares / (values.len().max(2) - 1) as f64).sqrt();
    let varies = spread > 1e-9 * centre.abs();
    values.iter().map(|value| if varies { (value - centre) / spread } else { 0.0 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn episode(steps: &[(&str, f64)], reward: f64) -> Trajectory {
        Trajectory {
            steps: steps.iter().map(|(state, own)| (Digest::of(state), *own)).collect(),
            reward,
        }
    }

    #[track_caller]
    fn assert_close(found: Vec<Vec<f64>>, expected: &[&[f64]]) {
        let close = |(found, expected): (&Vec<f64>, &&[f64])| {
            found.len() == expected.len()
                && found.iter().zip(*expected).all(|(a, b)| (a - b).abs() < 1e-3)
        };
        assert!(
            found.len() == expected.len() && found.iter().zip(expected).all(close),
            "{found:?}"
        );
    }

    #[test]
    fn match_an_example_worked_by_hand() {
        let group = [
            episode(&[("hall", 0.0), ("kitchen", 0.0)], 1.0),
            episode(&[("hall", 0.0), ("hall", 0.0), ("kitchen", 0.0)], 1.0),
            episode(&[("hall", 0.0), ("cellar", 0.0)], 0.0),
        ];
        // The totals have a mean of 2/3 and a deviation of 1/√3.
        assert_close(
            advantages(&group, Advantage::Grpo),
            &[&[0.577; 2], &[0.577; 3], &[-1.155; 2]],
        );
        // From the hall the returns are 0.95, 0.9025, 0.95 and 0: a mean of 0.7006 and a deviation
        // of 0.4676. From the kitchen both are 1, and the cellar has nothing to be compared with.
        let expected: [&[f64]; 3] = [&[1.111, 0.577], &[1.009, 1.111, 0.577], &[-2.653, -1.155]];
        assert_close(advantages(&group, Advantage::Gigpo), &expected);
    }

    #[test]
    fn a_steps_reward_counts_only_for_the_steps_up_to_it() {
        let group =
            [episode(&[("a", 2.0), ("b", 0.0)], 0.0), episode(&[("a", 0.0), ("b", 2.0)], 0.0)];
        assert_close(advantages(&group, Advantage::Grpo), &[&[0.0; 2], &[0.0; 2]]);
        let half = 0.5f64.sqrt();
        assert_close(advantages(&group, Advantage::Gigpo), &[&[half, -half], &[-half, half]]);
    }

    #[test]
    fn equal_rewards_teach_nothing() {
        let group =
            [episode(&[("a", 0.1)], 0.2), episode(&[("a", 0.0)], 0.3), episode(&[("a", 0.3)], 0.0)];
        assert_close(advantages(&group, Advantage::Gigpo), &[&[0.0], &[0.0], &[0.0]]);
    }
}
