use std::fmt;
use std::time::Duration;

use dyad_domain::{Decision, Effort};
use dyad_learn::calibration;
use serde::Serialize;

pub(super) struct Outcome {
    /// `None` for a row that no action fits.
    right: Option<bool>,
    probability: f64,
    abstained: bool,
    used_language_model: bool,
    latency: Duration,
}

impl Outcome {
    /// Judges the most probable action, so that exploration does not count against the model.
    pub(super) fn new(label: Option<&str>, decision: &Decision, latency: Duration) -> Self {
        let (best, &probability) =
            decision.probabilities.first().unwrap_or((&decision.action, &0.0));
        let used_language_model = decision.effort != Effort::Fast;
        Self {
            right: label.map(|label| label == best),
            probability,
            abstained: decision.abstain,
            used_language_model,
            latency,
        }
    }
}

/// Shares are between 0 and 1, and null where there was no row to measure them on.
#[derive(Serialize)]
pub(super) struct Report {
    rows: usize,
    out_of_scope_rows: usize,
    accuracy: Option<f64>,
    /// Wilson's 95% interval.
    accuracy_interval: Option<[f64; 2]>,
    calibration_error: Option<f64>,
    abstained_in_scope: Option<f64>,
    abstained_out_of_scope: Option<f64>,
    language_model_share: Option<f64>,
    latency_ms: Latency,
    decisions_per_second: f64,
}

#[derive(Serialize)]
struct Latency {
    p50: f64,
    p90: f64,
    p99: f64,
}

impl Report {
    /// There must be at least one outcome.
    pub(super) fn new(outcomes: &[Outcome], elapsed: Duration) -> Self {
        let (in_scope, out_of_scope): (Vec<_>, Vec<_>) =
            outcomes.iter().partition(|outcome| outcome.right.is_some());
        let accuracy = share(&in_scope, |outcome| outcome.right == Some(true));
        let mut latencies: Vec<_> = outcomes.iter().map(|outcome| outcome.latency).collect();
        latencies.sort();
        let percentile = |percent: usize| {
            latencies[(latencies.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
        };
        Self {
            rows: outcomes.len(),
            out_of_scope_rows: out_of_scope.len(),
            accuracy,
            accuracy_interval: accuracy
                .map(|accuracy| wilson_interval(accuracy, in_scope.len() as f64)),
            calibration_error: accuracy.map(|_| calibration_error(&in_scope)),
            abstained_in_scope: share(&in_scope, |outcome| outcome.abstained),
            abstained_out_of_scope: share(&out_of_scope, |outcome| outcome.abstained),
            language_model_share: share(&Vec::from_iter(outcomes), |outcome| {
                outcome.used_language_model
            }),
            latency_ms: Latency { p50: percentile(50), p90: percentile(90), p99: percentile(99) },
            decisions_per_second: outcomes.len() as f64 / elapsed.as_secs_f64(),
        }
    }
}

fn share(outcomes: &[&Outcome], counts: impl Fn(&Outcome) -> bool) -> Option<f64> {
    let count = outcomes.iter().filter(|outcome| counts(outcome)).count();
    (!outcomes.is_empty()).then(|| count as f64 / outcomes.len() as f64)
}

fn wilson_interval(share: f64, count: f64) -> [f64; 2] {
    let pull = 1.96f64.powi(2) / count;
    let radius = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt();
    [-radius, radius].map(|offset| ((share + pull / 2.0 + offset) / (1.0 + pull)).clamp(0.0, 1.0))
}

fn calibration_error(outcomes: &[&Outcome]) -> f64 {
    let answers = outcomes.iter().map(|outcome| (outcome.probability, outcome.right == Some(true)));
    calibration::error(&calibration::bins(answers))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Rows               {} ({} out of scope)", self.rows, self.out_of_scope_rows)?;
        if let (Some(accuracy), Some([low, high]), Some(error)) =
            (self.accuracy, self.accuracy_interval, self.calibration_error)
        {
            let [accuracy, low, high] = [accuracy, low, high].map(|share| 100.0 * share);
            writeln!(f, "Accuracy           {accuracy:.1}% (95% interval {low:.1} to {high:.1})")?;
            writeln!(f, "Calibration error  {error:.3}")?;
        }
        for (label, share, of) in [
            ("Abstained", self.abstained_in_scope, "in-scope rows"),
            ("Abstained", self.abstained_out_of_scope, "out-of-scope rows"),
            ("Language model", self.language_model_share, "decisions"),
        ] {
            share
                .map(|share| writeln!(f, "{label:<19}{:.1}% of {of}", 100.0 * share))
                .transpose()?;
        }
        let Latency { p50, p90, p99 } = self.latency_ms;
        writeln!(f, "Latency            p50 {p50:.1} ms, p90 {p90:.1} ms, p99 {p99:.1} ms")?;
        write!(f, "Throughput         {:.1} decisions a second", self.decisions_per_second)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_a_worked_example() {
        let rows = [
            (Some(true), 0.9),
            (Some(false), 0.9),
            (Some(true), 0.5),
            (Some(true), 1.0),
            (None, 0.3),
        ];
        let outcomes = rows.into_iter().zip(1..).map(|((right, probability), ms)| Outcome {
            right,
            probability,
            abstained: probability < 0.6,
            used_language_model: false,
            latency: Duration::from_millis(ms),
        });
        let report = Report::new(&outcomes.collect::<Vec<_>>(), Duration::from_secs(1));
        assert_eq!((report.accuracy, report.abstained_in_scope), (Some(0.75), Some(0.25)));
        assert_eq!(report.abstained_out_of_scope, Some(1.0));
        assert!((report.calibration_error.unwrap() - (0.8 + 0.5) / 4.0).abs() < 1e-12);
        assert_eq!((report.latency_ms.p50, report.latency_ms.p99), (3.0, 5.0));
        let [low, high] = report.accuracy_interval.unwrap();
        assert!((low - 0.3006).abs() < 1e-4 && (high - 0.9544).abs() < 1e-4);
    }
}
