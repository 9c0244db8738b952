//! Actions that training never saw to be right. They would lose to the trained ones everywhere, so
//! their scores are lifted as far as they can be while taking few of the others' states.

use dyad_kernels::{add_scaled, dot};

/// A newcomer's row is this share of what the action encoder gave, and this much of its own text.
const ENCODED_SHARE: f32 = 0.5;
const START_WEIGHT: f32 = 12.0;
/// The share of right answers that newcomers may take, if they are as many as the proven actions.
const ALLOWANCE: f32 = 0.11;
const LIFTS: [f32; 2] = [-4.0, 8.0];
/// States with this cosine count as one, as a template's do whatever fills it in. This many different
/// ones can speak for all.
const ALIKE: f32 = 0.6;
const VARIED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Proven,
    /// It was there to be chosen while most of the feedback came, so it is probably rare.
    Idle,
    New,
}

pub fn lean_on_text(row: &mut [f32], start: &[f32]) {
    row.iter_mut().for_each(|value| *value *= ENCODED_SHARE);
    add_scaled(row, start, START_WEIGHT);
}

/// From 0 to 1: how far these states can speak for others. A newcomer's lag on a thousand copies of
/// one message says little of its lag elsewhere.
pub fn variety<'a>(states: impl IntoIterator<Item = &'a [f32]>) -> f32 {
    let mut different = Vec::new();
    for state in states {
        if different.len() < VARIED
            && different.iter().all(|seen: &&[f32]| dot(seen, state) < ALIKE)
        {
            different.push(state);
        }
    }
    different.len() as f32 / VARIED as f32
}

/// What is added to each action's score. A probe is a state that belongs to a proven action: that
/// one's score, and the scores of all. `idle_share` is the most that idle actions may take.
pub fn newcomer_lifts(
    standings: &[Standing],
    idle_share: f32,
    variety: f32,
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
        let most = margin.map_or(LIFTS[0], |margin| (margin - 0.01).clamp(LIFTS[0], LIFTS[1]));
        most - (1.0 - variety) * (most - LIFTS[0])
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
        let lifts = newcomer_lifts(&[Proven, Idle, New], 0.025, 1.0, probes);
        assert_eq!(
            Vec::from_iter(lifts.iter().map(|lift| (lift * 10.0).round())),
            [0.0, 2.0, 11.0]
        );
    }
}
