//! Decides whether a candidate may replace the incumbent.

use dyad_domain::report::{Comparison, Estimates, Gate, OffPolicy, Verdict};

use crate::evidence::{CONVINCING, WORRYING, mean, rows_needed, wealth};
use crate::off_policy::{self, Explored};

/// With fewer rows, a candidate that predicts nothing may only lack data.
const ROWS_TO_SHOW_SKILL: usize = 200;
/// Feedback on this share of the decisions leaves little room for picking.
const NEARLY_ALL: f64 = 0.9;
/// A model may be this overconfident before its feedback looks picked from its mistakes.
const CONFIRMED_SHARE: f64 = 0.85;
/// Feedback on answers that were less sure than this share of the usual was picked for its doubt.
const TYPICAL_SHARE: f64 = 0.9;

/// What the two policies earn on one distinct state, from 0 to 1, where the log says.
#[derive(Clone, Copy)]
pub enum Pair {
    Known {
        before: f64,
        after: f64,
    },
    /// They differ, and only one's reward is known, or neither's.
    Partial {
        before: Option<f64>,
        after: Option<f64>,
    },
}

impl Pair {
    /// What is unknown counts for the incumbent.
    fn at_worst(self) -> [f64; 2] {
        match self {
            Self::Known { before, after } => [before, after],
            Self::Partial { before, after } => [before.unwrap_or(1.0), after.unwrap_or(0.0)],
        }
    }

    fn gain(self) -> f64 {
        let [before, after] = self.at_worst();
        after - before
    }
}

/// All of it is from rows that neither policy was trained on.
#[derive(Default)]
pub struct Evidence {
    /// For each row, by how much the candidate's loss beats a guess that ignores the state.
    pub skill: Vec<f64>,
    pub pairs: Vec<Pair>,
    pub explored: Vec<Explored>,
    /// Labels were left out of `pairs` by [`is_fair_sample`].
    pub picked_labels: bool,
    /// Live decisions get feedback, and the job may use a canary.
    pub canary_possible: bool,
    /// The rows are whole episodes.
    pub of_episodes: bool,
}

/// Whether feedback on some of `decisions` can stand for all of them. People often correct only
/// mistakes, or label only what was in doubt, and on those rows anything beats the incumbent.
///
/// `answers` has, where known, the probability that an answer was given and what it earned.
pub fn is_fair_sample(
    with_feedback: usize,
    decisions: usize,
    usual_probability: f64,
    answers: &[[f64; 2]],
) -> bool {
    let [expected, earned] =
        [0, 1].map(|part| mean(answers.iter().map(|answer| answer[part])).unwrap_or_default());
    // A run of mistakes is also "all the decisions from its first to its last".
    let complete = with_feedback as f64 >= NEARLY_ALL * decisions as f64 && earned > 0.0;
    let typical = expected > 0.0 && expected >= TYPICAL_SHARE * usual_probability;
    complete || typical && earned >= CONFIRMED_SHARE * expected
}

impl Evidence {
    pub fn judge(&self) -> (Gate, Option<OffPolicy>) {
        let (comparison, off_policy) = (self.comparison(), off_policy::estimate(&self.explored));
        let supported = |estimates: Estimates| (0.7..1.3).contains(&estimates.mean_weight);
        let usable = off_policy.filter(|found| supported(found.before) && supported(found.after));
        let (verdict, reason) = self.verdict(comparison, usable);
        (Gate { verdict, reason, comparison }, off_policy)
    }

    fn comparison(&self) -> Option<Comparison> {
        let gains = || self.pairs.iter().map(|pair| pair.gain());
        let side = |side: usize| mean(self.pairs.iter().map(|pair| pair.at_worst()[side]));
        Some(Comparison {
            rows: self.pairs.len(),
            before: side(0)?,
            after: side(1)?,
            wins: gains().filter(|gain| *gain > 0.0).count(),
            losses: gains().filter(|gain| *gain < 0.0).count(),
            evidence: wealth(gains(), 1.0),
        })
    }

    fn verdict(&self, labels: Option<Comparison>, log: Option<OffPolicy>) -> (Verdict, String) {
        let skill = mean(self.skill.iter().copied()).unwrap_or_default();
        if skill <= 0.0 && self.skill.len() >= ROWS_TO_SHOW_SKILL {
            let reason = "It predicts held-out feedback no better than a guess that ignores the \
                          state. Check that the feedback varies, and belongs to its states.";
            return (Verdict::Rejected, reason.into());
        }
        let exact = self.pairs.iter().all(|pair| matches!(pair, Pair::Known { .. }));
        let gains: Vec<_> = self.pairs.iter().map(|pair| pair.gain()).collect();
        let findings = findings(
            labels,
            log,
            if self.of_episodes { "held-out episodes" } else { "explored decisions" },
        );
        if exact && wealth(gains.iter().map(|gain| -gain), 1.0) >= WORRYING
            || log.is_some() && off_policy::evidence(&self.explored, -1.0) >= WORRYING
        {
            return (Verdict::Rejected, format!("It is worse.{findings}"));
        }
        // The mean of e-values is an e-value, so two chances cost no more risk than one.
        let evidence = mean(labels.map(|c| c.evidence).into_iter().chain(log.map(|l| l.evidence)));
        let shown = shows_skill(&self.skill, skill);
        if shown && evidence >= Some(CONVINCING) {
            return (Verdict::Better, format!("It is better.{findings}"));
        }
        let picked = if self.picked_labels {
            " Corrections were left out, because they seem to be mostly of mistakes or doubts."
        } else {
            ""
        };
        if shown && self.canary_possible && !(exact && gains.iter().sum::<f64>() < 0.0) {
            let rows_are = if self.of_episodes { "groups or single episodes" } else { "decisions" };
            let reason = format!(
                "The log cannot tell whether it is better, so it is tried on live traffic.\
                 {findings}{picked} A gain of 10 points usually shows within 1,000 {rows_are} with \
                 feedback."
            );
            return (Verdict::NeedsCanary, reason);
        }
        let enough = match rows_needed(&gains) {
            _ if self.of_episodes => {
                "More groups, in which some episodes do better than others,".into()
            }
            Some(rows) => format!("About {} labelled states", rows.max(2 * gains.len())),
            None if gains.is_empty() => "About 200 labelled states, picked at random,".into(),
            None => {
                "It is not ahead so far. Labels for states that the incumbent gets wrong".into()
            }
        };
        let reason = format!("Too little evidence.{findings}{picked} {enough} would be enough.");
        (Verdict::TooLittleEvidence, reason)
    }
}

/// Whether the mean is over 1.64 standard errors.
fn shows_skill(rows: &[f64], skill: f64) -> bool {
    let variance = mean(rows.iter().map(|row| (row - skill).powi(2))).unwrap_or_default();
    rows.len() > 1 && skill > 1.64 * (variance / (rows.len() - 1) as f64).sqrt()
}

fn findings(labels: Option<Comparison>, log: Option<OffPolicy>, rows_are: &str) -> String {
    let labels = labels.map(|Comparison { rows, before, after, wins, losses, .. }| {
        let [before, after] = [before, after].map(|share| 100.0 * share);
        format!(
            " On {rows} held-out states it scores {after:.1}% against {before:.1}%: it wins \
             {wins} and loses {losses}."
        )
    });
    let log = log.map(|OffPolicy { rows, before, after, .. }| {
        let [before, after] = [before, after].map(|estimates| estimates.snips.value);
        format!(" On {rows} {rows_are} its reward is about {after:.3} against {before:.3}.")
    });
    labels.into_iter().chain(log).collect()
}
