//! What a policy would have earned, from a log that drew its actions at random.
//!
//! With `w` as the policy's chance of taking the logged action, over the propensity:
//! IPS is the mean of `w r`; SNIPS is `Σ w r / Σ w`; and the doubly robust estimate is the mean of
//! `q(policy's action) + w (r - q(logged action))`, for a prediction `q` that never saw the row
//! (Dudík, Langford and Li, 2011). All assume that the log could have taken the policy's action,
//! and that whether a reward was reported does not depend on it.

use dyad_domain::report::{Estimate, Estimates, OffPolicy};

use crate::evidence::{lower_limit, mean, wealth};

#[derive(Clone, Copy)]
pub struct Explored {
    /// From 0 to 1.
    pub reward: f64,
    pub propensity: f64,
    pub before: Choice,
    pub after: Choice,
}

/// What a policy would have done.
#[derive(Clone, Copy)]
pub struct Choice {
    /// The chance that it would have done as the log did.
    pub as_logged: f64,
    /// From 0 to 1.
    pub predicted_reward: f64,
}

impl Explored {
    /// An episode that the incumbent played, and that the candidate is `ratio` times as likely to.
    /// Only the chances' ratios matter, so they are scaled until the larger is 1.
    pub fn episode(reward: f64, predicted_reward: f64, ratio: f64) -> Self {
        let propensity = ratio.max(1.0).recip();
        let [before, after] =
            [1.0, ratio].map(|own| Choice { as_logged: own * propensity, predicted_reward });
        Self { reward, propensity, before, after }
    }

    fn weight(&self, choice: Choice) -> f64 {
        choice.as_logged / self.propensity
    }
}

pub fn estimate(rows: &[Explored]) -> Option<OffPolicy> {
    Some(OffPolicy {
        rows: rows.len(),
        before: estimates(rows, |row| row.before)?,
        after: estimates(rows, |row| row.after)?,
        evidence: evidence(rows, 1.0),
    })
}

/// The e-value for a gain, or with a `direction` of -1, for a loss.
pub(crate) fn evidence(rows: &[Explored], direction: f64) -> f64 {
    // Weights have a mean of 1, so taking a constant from the rewards only lowers the variance.
    let usual = mean(rows.iter().map(|row| row.reward)).unwrap_or_default();
    let gain = |row: &Explored| {
        direction * (row.weight(row.after) - row.weight(row.before)) * (row.reward - usual)
    };
    wealth(rows.iter().map(gain), largest_weight(rows) * usual.max(1.0 - usual))
}

fn largest_weight(rows: &[Explored]) -> f64 {
    rows.iter().map(|row| row.propensity.recip()).fold(1.0, f64::max)
}

fn estimates(rows: &[Explored], choice: impl Fn(&Explored) -> Choice) -> Option<Estimates> {
    let weights = || rows.iter().map(|row| row.weight(choice(row)));
    let (mean_weight, largest) = (mean(weights())?, largest_weight(rows));
    // `term` gets a row's weight, reward and prediction. The upper limit is 1 less the lower limit
    // for the reward that was missed.
    let estimate = |value: f64, term: &dyn Fn([f64; 3], f64) -> f64, floor: &dyn Fn(f64) -> f64| {
        let [earned, missed] = [false, true].map(|missed| {
            let side = |reward: f64| if missed { 1.0 - reward } else { reward };
            let row = |(row, weight): (&Explored, f64)| {
                [weight, side(row.reward), side(choice(row).predicted_reward)]
            };
            let rows = || rows.iter().zip(weights()).map(row);
            lower_limit(|guess| wealth(rows().map(|row| term(row, guess)), floor(guess)))
        });
        Estimate { value, interval: [earned.min(1.0 - missed), earned.max(1.0 - missed)] }
    };
    let average = |term: &dyn Fn(&Explored, f64) -> f64| {
        mean(rows.iter().zip(weights()).map(|(row, weight)| term(row, weight)))
    };
    let ips = average(&|row, weight| weight * row.reward)?;
    let robust = average(&|row, weight| {
        let predicted = choice(row).predicted_reward;
        predicted + weight * (row.reward - predicted)
    })?;
    let (snips, squares) = (ips / mean_weight.max(1e-12), mean(weights().map(|w| w * w))?);
    Some(Estimates {
        ips: estimate(ips, &|[w, r, _], guess| w * r - guess, &|guess| guess),
        snips: estimate(snips, &|[w, r, _], guess| w * (r - guess), &|guess| largest * guess),
        doubly_robust: estimate(robust, &|[w, r, q], guess| q + w * (r - q) - guess, &|guess| {
            largest - 1.0 + guess
        }),
        effective_sample_size: rows.len() as f64 * mean_weight * mean_weight / squares.max(1e-12),
        mean_weight,
    })
}
