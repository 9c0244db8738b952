//! From scores to probabilities, confidence and a chosen action.

use rand::{Rng, RngExt};

/// Probabilities over some of a definition's actions, by their positions in it.
#[derive(Clone, Debug)]
pub struct Distribution {
    entries: Vec<(usize, f64)>,
    mode: (usize, f64),
}

fn highest(entries: &[(usize, f64)]) -> (usize, f64) {
    entries.iter().fold(entries[0], |best, &entry| if entry.1 > best.1 { entry } else { best })
}

impl Distribution {
    /// The softmax of the `allowed` logits. Positions must ascend, and there must be at least one.
    pub fn new(logits: &[f32], allowed: Option<&[usize]>) -> Self {
        let mut entries: Vec<_> = match allowed {
            Some(allowed) => allowed.iter().map(|&at| (at, f64::from(logits[at]))).collect(),
            None => logits.iter().copied().map(f64::from).enumerate().collect(),
        };
        let ((best, top), mut total) = (highest(&entries), 0.0);
        for (_, value) in &mut entries {
            *value = (*value - top).exp();
            total += *value;
        }
        let share = total.recip();
        entries.iter_mut().for_each(|(_, weight)| *weight *= share);
        Self { entries, mode: (best, share) }
    }

    /// The `count` most probable actions. `tie_break` orders equally probable ones.
    pub fn top<K: Ord>(&self, count: usize, tie_break: impl Fn(usize) -> K) -> Vec<(usize, f64)> {
        let order = |a: &(usize, f64), b: &(usize, f64)| {
            b.1.total_cmp(&a.1).then_with(|| tie_break(a.0).cmp(&tie_break(b.0)))
        };
        let (mut entries, mut least) = (Vec::new(), f64::MIN);
        // Most of a large set cannot be among them, and is passed over with one comparison.
        for &entry in &self.entries {
            if entry.1 >= least {
                entries.push(entry);
                if entries.len() / 2 > count {
                    least = entries.select_nth_unstable_by(count, order).1.1;
                    entries.truncate(count);
                }
            }
        }
        entries.sort_unstable_by(order);
        entries.truncate(count);
        entries
    }

    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        self.entries.iter().copied()
    }

    /// Other numbers for the same actions, which need not sum to 1.
    pub fn map(&self, value: impl Fn(usize, f64) -> f64) -> Self {
        let entries =
            Vec::from_iter(self.entries().map(|(position, p)| (position, value(position, p))));
        Self { mode: highest(&entries), entries }
    }

    /// 0 for an action that is not allowed.
    pub fn probability(&self, position: usize) -> f64 {
        let found = self.entries.binary_search_by_key(&position, |entry| entry.0);
        found.map_or(0.0, |index| self.entries[index].1)
    }

    /// The most probable action, the first on a tie.
    pub fn mode(&self) -> (usize, f64) {
        self.mode
    }

    /// One at random, with its probability.
    pub fn sample(&self, random: &mut impl Rng) -> (usize, f64) {
        let mut left: f64 = random.random();
        let drawn = self.entries().find(|(_, probability)| {
            left -= probability;
            left < 0.0
        });
        drawn.unwrap_or(self.mode)
    }

    /// System One's confidence in a choice: `(n * max p - 1) / (n - 1)`.
    pub fn choice_confidence(&self) -> f64 {
        let count = self.entries.len() as f64;
        if self.entries.len() == 1 {
            1.0
        } else {
            ((count * self.mode().1 - 1.0) / (count - 1.0)).max(0.0)
        }
    }

    /// System One's confidence in a score: 1 less the mean distance from the mode, as a share of a
    /// uniform spread's mean distance from the middle.
    pub fn score_confidence(&self) -> f64 {
        if self.entries.len() == 1 {
            return 1.0;
        }
        let (mode, count) = (self.mode().0, self.entries.len() as f64);
        let levels = || self.entries.iter().map(|(level, _)| *level as f64);
        let middle = levels().sum::<f64>() / count;
        let spread: f64 =
            self.entries.iter().map(|(level, p)| p * level.abs_diff(mode) as f64).sum();
        let uniform_spread = levels().map(|level| (level - middle).abs()).sum::<f64>() / count;
        (1.0 - spread / uniform_spread).max(0.0)
    }

    pub fn expected_level(&self) -> f64 {
        self.entries.iter().map(|(level, p)| *level as f64 * p).sum()
    }
}

/// The action that is taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Draw {
    pub position: usize,
    pub propensity: f64,
    pub explored: bool,
}

impl Draw {
    /// Takes `best`, or with probability `exploration` any of the `allowed` actions out of `total`.
    pub fn new(
        best: usize,
        allowed: Option<&[usize]>,
        total: usize,
        exploration: f64,
        rng: &mut impl Rng,
    ) -> Self {
        let count = allowed.map_or(total, <[usize]>::len);
        let explored = rng.random_bool(exploration);
        let position = if explored {
            let index = rng.random_range(0..count);
            allowed.map_or(index, |allowed| allowed[index])
        } else {
            best
        };
        let greedy_share = if position == best { 1.0 - exploration } else { 0.0 };
        Self { position, propensity: greedy_share + exploration / count as f64, explored }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    use super::{Distribution, Draw};

    fn with_probabilities(probabilities: [f32; 3]) -> Distribution {
        Distribution::new(&probabilities.map(f32::ln), None)
    }

    #[test]
    fn confidences_follow_system_one() {
        assert!((with_probabilities([0.93, 0.05, 0.02]).choice_confidence() - 0.895).abs() < 1e-6);
        let levels = with_probabilities([0.0, 0.33, 0.67]);
        assert!((levels.expected_level() - 1.67).abs() < 1e-6);
        assert!((levels.score_confidence() - 0.505).abs() < 1e-6);
    }

    #[test]
    fn propensities_are_the_frequencies_of_the_draws() {
        let rng = &mut StdRng::seed_from_u64(1);
        let draws: Vec<_> =
            (0..20_000).map(|_| Draw::new(4, Some(&[1, 4, 7]), 9, 0.3, rng)).collect();
        for (position, expected) in [(1, 0.1), (4, 0.8), (7, 0.1)] {
            let taken: Vec<_> = draws.iter().filter(|draw| draw.position == position).collect();
            assert!((taken.len() as f64 / 20_000.0 - expected).abs() < 0.01);
            assert!(taken.iter().all(|draw| (draw.propensity - expected).abs() < 1e-12));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_logits_give_a_ranked_distribution(
            logits in prop::collection::vec(-500.0..500f32, 1..300), count in 1..40usize,
        ) {
            let distribution = Distribution::new(&logits, None);
            let all = distribution.top(usize::MAX, |position| position);
            prop_assert!((all.iter().map(|(_, p)| p).sum::<f64>() - 1.0).abs() < 1e-12);
            prop_assert!(all.is_sorted_by(|a, b| a.1 >= b.1));
            prop_assert_eq!(&distribution.top(count, |position| position)[..], &all[..count.min(all.len())]);
            prop_assert!((0.0..=1.0).contains(&distribution.choice_confidence()));
            prop_assert!((0.0..=1.0).contains(&distribution.score_confidence()));
        }
    }
}
