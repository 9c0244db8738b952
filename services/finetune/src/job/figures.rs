//! The report's figures on held-out labels.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use dyad_domain::report::{ActionFigures, BlockFigures, Confusion, LabelFigures};
use dyad_domain::{Definition, Distribution};
use dyad_learn::{calibration, mean};

use super::incumbent::Answer;
use crate::row::Row;
use crate::train::Candidate;

const LISTED_CONFUSIONS: usize = 50;

/// Each held-out row that has a label, with its index and that label.
fn labelled(rows: &[Row]) -> impl Iterator<Item = (usize, &Row, usize)> {
    rows.iter()
        .enumerate()
        .filter_map(|(at, row)| Some((at, row, row.fold.and(row.signal.label())?)))
}

pub(super) fn labels(
    definition: &Definition,
    candidate: &Candidate,
    rows: &[Row],
    before: &[Option<Answer>],
) -> Option<LabelFigures> {
    /// Of one action's rows.
    #[derive(Default)]
    struct Counts {
        labelled: usize,
        answered: usize,
        right: usize,
        right_before: usize,
    }
    let mut counts = BTreeMap::<usize, Counts>::new();
    let (mut answers, mut confusions) = (Vec::new(), BTreeMap::<_, usize>::new());
    for (index, row, label) in labelled(rows) {
        let (answer, probability) = candidate.auto(index, row).0.mode();
        answers.push((probability, answer == label));
        counts.entry(answer).or_default().answered += 1;
        let own = counts.entry(label).or_default();
        own.labelled += 1;
        own.right += usize::from(answer == label);
        own.right_before += usize::from(before[index].is_some_and(|old| old.action == label));
        if answer != label {
            *confusions.entry([label, answer]).or_default() += 1;
        }
    }
    let name = |position: usize| definition.actions[position].name.clone();
    let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
    let actions = counts.into_iter().map(|(position, counts)| ActionFigures {
        action: name(position),
        rows: counts.labelled,
        recall_before: share(counts.right_before, counts.labelled),
        recall: share(counts.right, counts.labelled),
        precision: share(counts.right, counts.answered),
    });
    let mut confusions = Vec::from_iter(confusions);
    confusions.sort_by_key(|(_, rows)| Reverse(*rows));
    let confusions = confusions.into_iter().take(LISTED_CONFUSIONS).map(|(pair, rows)| {
        let [expected, answered] = pair.map(name);
        Confusion { expected, answered, rows }
    });
    let bins = calibration::bins(answers.iter().copied());
    Some(LabelFigures {
        rows: answers.len(),
        accuracy: mean(answers.iter().map(|(_, right)| f64::from(*right)))?,
        calibration_error: calibration::error(&bins),
        calibration: bins,
        actions: actions.collect(),
        confusions: confusions.collect(),
        blocks: blocks(candidate, rows),
    })
}

fn blocks(candidate: &Candidate, rows: &[Row]) -> Option<BlockFigures> {
    let (held_out, rules) = (&candidate.held_out, &candidate.adapter.settings.calibration);
    let outcomes = labelled(rows).filter_map(|(index, row, label)| {
        let (sentence, language) =
            (held_out.sentence.row(index), held_out.language[index].as_ref()?);
        let alone = |scores| Distribution::new(scores, row.allowed());
        let both = rules.standard(sentence, &language.tuned, row.allowed());
        let answers = [alone(sentence), alone(&language.untrained), alone(&language.tuned), both];
        Some(answers.map(|answer| f64::from(answer.mode().0 == label)))
    });
    let outcomes: Vec<_> = outcomes.collect();
    let accuracy = |block: usize| mean(outcomes.iter().map(|outcome| outcome[block]));
    Some(BlockFigures {
        rows: outcomes.len(),
        sentence: accuracy(0)?,
        language_untrained: accuracy(1)?,
        language: accuracy(2)?,
        both: accuracy(3)?,
    })
}
