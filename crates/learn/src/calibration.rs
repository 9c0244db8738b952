//! How well probabilities match accuracy, and the cut-offs that follow from them.

use dyad_domain::report::{CalibrationBin, PrecisionPoint};

const BINS: usize = 15;
const CURVE_POINTS: usize = 200;
/// The share of in-scope states that abstain, and how far labels of "none fits" may raise it.
const FALSE_ABSTENTIONS: f64 = 0.035;
const MOST_FALSE_ABSTENTIONS: f64 = 0.25;
const ROWS_FOR_ABSTENTION: usize = 100;
/// The accuracy that `auto` gives up to spare the language model, and the most that it gives up to
/// ask it about no more than its share of the states.
const AUTO_ALLOWANCES: [f64; 2] = [0.0005, 0.004];
const LANGUAGE_SHARE: f64 = 0.12;
/// No probability reaches this.
pub const NEVER: f64 = 2.0;

/// The bins of equal width that have rows. Each answer is its probability and whether it was right.
pub fn bins(answers: impl IntoIterator<Item = (f64, bool)>) -> Vec<CalibrationBin> {
    let mut sums = [(0, 0.0, 0.0); BINS];
    for (probability, right) in answers {
        let bin = &mut sums[((probability * BINS as f64) as usize).min(BINS - 1)];
        *bin = (bin.0 + 1, bin.1 + probability, bin.2 + f64::from(right));
    }
    let bins =
        sums.into_iter().filter(|sum| sum.0 > 0).map(|(rows, probability, right)| CalibrationBin {
            rows,
            probability: probability / rows as f64,
            accuracy: right / rows as f64,
        });
    bins.collect()
}

/// The expected calibration error: the gap between probability and accuracy, weighted by rows.
pub fn error(bins: &[CalibrationBin]) -> f64 {
    let gaps = bins.iter().map(|bin| bin.rows as f64 * (bin.probability - bin.accuracy).abs());
    gaps.sum::<f64>() / bins.iter().map(|bin| bin.rows).sum::<usize>().max(1) as f64
}

/// `answers` are the top probability and the chance of being right, for those of `rows` that do not
/// abstain anyway.
pub fn precision_curve(mut answers: Vec<[f64; 2]>, rows: usize) -> Vec<PrecisionPoint> {
    answers.sort_by(|a, b| b[0].total_cmp(&a[0]));
    let (step, mut right) = (answers.len().div_ceil(CURVE_POINTS), 0.0);
    let mut curve = Vec::new();
    for (count, [threshold, chance]) in (1..).zip(&answers) {
        right += chance;
        let last = count == answers.len();
        // No cut-off can part equal probabilities.
        if last || count >= step * (curve.len() + 1) && answers[count][0] < *threshold {
            curve.push(PrecisionPoint {
                threshold: if last { 0.0 } else { *threshold },
                // One more answer, half wrong, so that a few lucky rows promise no perfection.
                precision: (right + 0.5) / (count + 1) as f64,
                coverage: count as f64 / rows as f64,
            });
        }
    }
    curve
}

/// The fit below which to abstain: low enough to spare most states that are in scope, or higher
/// where that makes fewer mistakes on the two kinds together.
pub fn least_fit(mut in_scope: Vec<f32>, mut out_of_scope: Vec<f32>) -> Option<f32> {
    in_scope.sort_by(f32::total_cmp);
    out_of_scope.sort_by(f32::total_cmp);
    let mistakes = |abstaining: &usize| {
        let caught = out_of_scope.partition_point(|fit| *fit < in_scope[*abstaining]);
        abstaining + out_of_scope.len() - caught
    };
    let [fewest, most] = [FALSE_ABSTENTIONS, MOST_FALSE_ABSTENTIONS]
        .map(|share| (share * in_scope.len() as f64) as usize);
    let best = (fewest..most).min_by_key(mistakes)?;
    (in_scope.len() >= ROWS_FOR_ABSTENTION).then(|| in_scope[best])
}

/// The lowest top probability at which the sentence block may answer alone. Each state has that
/// probability, and the accuracy that is expected to be lost by not asking the language model.
pub fn settled_from(mut states: Vec<[f64; 2]>) -> f64 {
    states.sort_by(|a, b| b[0].total_cmp(&a[0]));
    let [readily, at_most] = AUTO_ALLOWANCES.map(|share| {
        let mut allowance = share * states.len() as f64;
        let affordable = states.iter().take_while(|[_, loss]| {
            allowance -= loss;
            allowance >= 0.0
        });
        affordable.count()
    });
    match (((1.0 - LANGUAGE_SHARE) * states.len() as f64) as usize).clamp(readily, at_most) {
        0 => NEVER,
        count if count == states.len() => 0.0,
        count => states[count - 1][0],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_precision_gives_up_coverage() {
        let answers =
            (0..1000).map(|n| [1.0 - f64::from(n) / 2e3, f64::from(n < 600 || n % 2 == 0)]);
        let curve = precision_curve(answers.collect(), 1000);
        let coverage = |target| PrecisionPoint::reaching(&curve, target).coverage;
        assert_eq!([0.7, 0.9, 0.9999].map(coverage), [1.0, 0.745, 0.0]);
    }

    #[test]
    fn many_strange_states_raise_the_cut_off() {
        let in_scope = || (0..200).map(|n| n as f32).collect();
        assert_eq!(least_fit(in_scope(), Vec::new()), Some(7.0));
        assert_eq!(least_fit(in_scope(), vec![19.5; 50]), Some(20.0));
        assert!(least_fit(in_scope(), vec![150.5; 900]) < Some(50.0));
        assert_eq!(least_fit(vec![1.0; 20], Vec::new()), None);
    }

    #[test]
    fn auto_asks_only_where_the_language_model_matters() {
        let states = |loss: fn(f64) -> f64| {
            (1..=100).map(|n| f64::from(n) / 100.0).map(move |p| [p, loss(p)])
        };
        assert_eq!(settled_from(states(|p| f64::from(p < 0.4)).collect()), 0.4);
        assert_eq!(settled_from(states(|_| 0.002).collect()), 0.13);
        assert_eq!(settled_from(states(|_| 0.0).collect()), 0.0);
        assert_eq!(settled_from(states(|_| 0.5).collect()), NEVER);
    }
}
