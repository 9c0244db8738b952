//! Picks the rows on which the candidate and the incumbent can be compared fairly.

use dyad_domain::Result;
use dyad_learn::gate::{Evidence, Pair, is_fair_sample};
use dyad_learn::mean;
use dyad_learn::off_policy::{Choice, Explored};
use dyad_store::Origin;

use super::Job;
use super::incumbent::Answer;
use crate::row::{Row, Signal};
use crate::train::Candidate;

/// While `auto` asks the language model no more than this, the sentence block's answer stands in
/// for a reading that was never made.
const RARE_READINGS: f64 = 0.25;
/// This share of the rows may be left out for want of a reading without skewing the rest.
const FEW_UNRELIABLE: f64 = 0.02;
/// So many decisions show how sure the incumbent usually is.
const TYPICAL_DECISIONS: usize = 5_000;
/// One absurd label must not outweigh many ordinary ones.
const LEAST_PROBABILITY: f64 = 1e-4;

/// Which feedback on live decisions is a fair sample of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sample {
    Labels,
    /// Corrections, together with the rewards that confirm the other decisions.
    LabelsAndRewards,
    Neither,
}

fn is_live(row: &Row) -> bool {
    row.origin == Origin::Live && row.settled
}

impl Sample {
    pub(super) async fn check(job: &Job<'_>, rows: &[Row]) -> Result<Self> {
        let mut tx = job.transaction().await?;
        for sample in [Self::Labels, Self::LabelsAndRewards] {
            let rows = || rows.iter().filter(|row| is_live(row) && sample.admits(row));
            let ids = || rows().filter_map(Row::id);
            let Some(span) = ids().min().zip(ids().max()) else { return Ok(Self::Labels) };
            let count = rows().count();
            let limit = (2 * count).max(TYPICAL_DECISIONS);
            let (decisions, usual_probability) =
                tx.summarise_decisions(job.scope.environment, span.into(), limit).await?;
            let answers = rows().filter_map(|row| {
                let (answer, probability) = row.answer?;
                Some([probability, row.signal.earned_by(answer)?])
            });
            if is_fair_sample(count, decisions, usual_probability, &Vec::from_iter(answers)) {
                return Ok(sample);
            }
        }
        Ok(Self::Neither)
    }

    fn admits(self, row: &Row) -> bool {
        let labelled = row.signal.reward().is_none();
        match row.origin {
            Origin::Example => true,
            Origin::Live => self == Self::LabelsAndRewards || self == Self::Labels && labelled,
            Origin::Trial | Origin::Log => false,
        }
    }
}

/// The candidate's held-out answers at `effort: auto`.
pub(super) fn answers(candidate: &Candidate, rows: &[Row]) -> Vec<Option<Answer>> {
    let rare = candidate.held_out.language_share <= RARE_READINGS;
    let answers = rows.iter().enumerate().map(|(index, row)| {
        let (answer, complete) = row.fold.map(|_| candidate.auto(index, row))?;
        let abstains = candidate.abstains(index);
        Some(Answer { action: answer.mode().0, abstains, reliable: complete || rare })
    });
    answers.collect()
}

pub(super) fn gather(
    candidate: &Candidate,
    rows: &[Row],
    [before, after]: [&[Option<Answer>]; 2],
    sample: Sample,
) -> Evidence {
    let both = |index: usize| Some((index, [before[index]?, after[index]?]));
    let mut compared: Vec<_> =
        (0..rows.len()).filter(|&at| rows[at].settled).filter_map(both).collect();
    let reliable =
        |(_, answers): &(usize, [Answer; 2])| answers.iter().all(|answer| answer.reliable);
    // The rows that lack a reading are the hard ones, so leaving out many would skew the rest.
    // The rows before the first of them are a random sample.
    let unreliable = compared.iter().filter(|row| !reliable(row)).count();
    if unreliable as f64 > FEW_UNRELIABLE * compared.len() as f64 {
        compared.truncate(compared.iter().take_while(|row| reliable(row)).count());
    }
    compared.retain(reliable);

    let explored = compared.iter().filter_map(|&(index, answers)| {
        let (taken, propensity, reward) = rows[index].draw?;
        let (predicted, _) = candidate.auto(index, &rows[index]);
        let [before, after] = answers.map(|Answer { action, .. }| Choice {
            as_logged: f64::from(action == taken),
            predicted_reward: candidate.expected_reward(predicted.probability(action)),
        });
        Some(Explored { reward, propensity, before, after })
    });
    let explored = explored.collect();

    compared.retain(|&(at, _)| sample.admits(&rows[at]));
    compared.dedup_by_key(|(index, _)| rows[*index].state);
    // Only where some states fit no action can an abstention be right, and so be judged.
    let strange = compared.iter().any(|&(at, _)| rows[at].signal == Signal::NoneFits);
    let earned = |row: &Row, answer: Answer| match row.signal {
        Signal::NoneFits => Some(f64::from(answer.abstains)),
        Signal::Label(_) if strange && answer.abstains => Some(0.0),
        signal => signal.earned_by(answer.action),
    };
    let pairs = compared.iter().filter_map(|&(index, answers)| {
        let same = answers[0].action == answers[1].action;
        match answers.map(|answer| earned(&rows[index], answer)) {
            [Some(before), Some(after)] => Some(Pair::Known { before, after }),
            [before, after] => (!same).then_some(Pair::Partial { before, after }),
        }
    });
    Evidence {
        of_episodes: false,
        skill: skill(candidate, rows),
        pairs: pairs.collect(),
        explored,
        picked_labels: sample == Sample::Neither,
        canary_possible: false,
    }
}

/// For each held-out row, the log-likelihood of its feedback, less that under a guess which knows
/// only how common each label is and the mean reward.
fn skill(candidate: &Candidate, rows: &[Row]) -> Vec<f64> {
    let mut counts = vec![0.5; candidate.held_out.sentence.width()];
    rows.iter().filter_map(|row| row.signal.label()).for_each(|label| counts[label] += 1.0);
    let all: f64 = counts.iter().sum();
    let usual = mean(rows.iter().filter_map(|row| row.signal.reward())).unwrap_or_default();
    let log = |probability: f64| probability.max(LEAST_PROBABILITY).ln();

    let held_out = rows.iter().enumerate().filter(|(_, row)| row.fold.is_some());
    let skills = held_out.filter_map(|(index, row)| {
        let ((answer, complete), action) = (candidate.auto(index, row), row.signal.action()?);
        let probability = answer.probability(action);
        let skill = if let Some(reward) = row.signal.reward() {
            let likelihood = |guess: f64| reward * log(guess) + (1.0 - reward) * log(1.0 - guess);
            likelihood(candidate.expected_reward(probability)) - likelihood(usual)
        } else {
            let among = row.allowed().map_or(all, |set| set.iter().map(|&at| counts[at]).sum());
            log(probability) - log(counts[action] / among)
        };
        complete.then_some(skill)
    });
    skills.collect()
}
