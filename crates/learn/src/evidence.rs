//! Tests and intervals by betting (Waudby-Smith and Ramdas, "Estimating means of bounded random
//! variables by betting", 2024).
//!
//! Stake a fraction `f` of one unit on each gain `x`, which is never below `-floor`. The wealth is
//! `Π(1 + f x / floor)`. If the gains' true mean is at most 0, the wealth, averaged over any set of
//! fractions, ever reaches `1 / α` with probability at most `α`. That needs no normal
//! approximation, and holds however often it is looked at.

/// The wealth that shows a gain, at 5%.
pub(crate) const CONVINCING: f64 = 20.0;
/// Harm needs less, because a wrong rejection costs less than a wrong promotion.
pub(crate) const WORRYING: f64 = 10.0;
/// 2.5% for each end of an interval.
const CONVINCING_ON_ONE_SIDE: f64 = 40.0;
const FRACTIONS: i32 = 12;
/// Keeps the wealth finite, for JSON.
const LARGEST_LOG_WEALTH: f64 = 30.0;

/// The e-value against "the gains' mean is at most 0".
pub(crate) fn wealth(gains: impl IntoIterator<Item = f64>, floor: f64) -> f64 {
    let gains: Vec<_> = gains.into_iter().filter(|gain| *gain != 0.0).collect();
    // Bold bets decide quickly when the gain is large, so they get more of the stake.
    let stake = |index: i32| 1.0 / f64::from(index + 3);
    let wealths = (0..FRACTIONS).map(|index| {
        let bet = 0.9 * 0.55f64.powi(index) / floor;
        let log_wealth: f64 = gains.iter().map(|gain| (bet * gain).ln_1p()).sum();
        stake(index) * log_wealth.min(LARGEST_LOG_WEALTH).exp()
    });
    wealths.sum::<f64>() / (0..FRACTIONS).map(stake).sum::<f64>()
}

/// The lower end of a 95% interval for a value between 0 and 1. `wealth_at` tests each guess.
pub(crate) fn lower_limit(wealth_at: impl Fn(f64) -> f64) -> f64 {
    let (mut refuted, mut possible) = (0.0, 1.0);
    for _ in 0..12 {
        let guess = f64::midpoint(refuted, possible);
        *if wealth_at(guess) >= CONVINCING_ON_ONE_SIDE { &mut refuted } else { &mut possible } =
            guess;
    }
    refuted
}

/// About how many gains like these would convince. `None` if their mean is not positive.
pub(crate) fn rows_needed(gains: &[f64]) -> Option<usize> {
    let (mean, square) =
        (mean(gains.iter().copied())?, mean(gains.iter().map(|gain| gain * gain))?);
    // The best bet grows the log of the wealth by this much a row, and has a part of the stake.
    let growth = mean * mean / (2.0 * square);
    (mean > 0.0).then(|| ((CONVINCING.ln() + 2.0) / growth).ceil() as usize)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, n), value| (sum + value, n + 1.0));
    (count > 0.0).then(|| sum / count)
}
