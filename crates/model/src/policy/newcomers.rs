//! Actions that training never saw to be right. They would lose to the trained ones everywhere, so
//! their scores are lifted as far as they can be while taking few of the others' states.

use serde::{Deserialize, Serialize};

/// A newcomer's own text counts for this much more than a proven action's.
pub const NEWCOMER_START_WEIGHT: f32 = 8.0;
/// The share of right answers that newcomers may take, if they are as many as the proven actions.
const ALLOWANCE: f32 = 0.08;
const LIFTS: [f32; 2] = [-4.0, 6.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    Proven,
    /// It was there to be chosen while most of the feedback came, so it is probably rare.
    Idle,
    New,
}

/// What is added to each action's score. A probe is a state that belongs to a proven action: that
/// one's score, and the scores of all. `idle_share` is the most that idle actions may take.
pub fn newcomer_lifts(
    standings: &[Standing],
    idle_share: f32,
    probes: impl Iterator<Item = (f32, impl AsRef<[f32]>)>,
) -> Vec<f32> {
    let groups = [(Standing::Idle, idle_share), (Standing::New, 1.0)];
    let margins = Vec::from_iter(probes.map(|(winning, scores)| {
        groups.map(|(group, _)| {
            let own = scores.as_ref().iter().zip(standings).filter(|(_, own)| **own == group);
            winning - own.map(|(score, _)| *score).fold(f32::MIN, f32::max)
        })
    }));
    let count = |group: Standing| standings.iter().filter(|own| **own == group).count() as f32;
    let [idle, new] = [0, 1].map(|index| {
        let (group, most) = groups[index];
        let share = ALLOWANCE * count(group) / count(Standing::Proven).max(1.0);
        let mut margins = Vec::from_iter(margins.iter().map(|margins| margins[index]));
        margins.sort_by(f32::total_cmp);
        let margin =
            margins.get((share.min(most).clamp(0.005, 0.2) * margins.len() as f32) as usize);
        margin.map_or(LIFTS[0], |margin| (margin - 0.01).clamp(LIFTS[0], LIFTS[1]))
    });
    let lift = |standing: &Standing| match standing {
        Standing::Proven => 0.0,
        Standing::Idle => idle,
        Standing::New => new,
    };
    standings.iter().map(lift).collect()
}

#[cfg(test)]
mod tests {
    use super::Standing::{Idle, New, Proven};
    use super::*;

    #[test]
    fn an_idle_action_takes_less_than_a_new_one() {
        let probes = (0..100).map(|lead| (lead as f32 / 10.0, [0.0; 3]));
        let lifts = newcomer_lifts(&[Proven, Idle, New], 0.025, probes);
        assert_eq!(Vec::from_iter(lifts.iter().map(|lift| (lift * 10.0).round())), [0.0, 2.0, 8.0]);
    }
}
