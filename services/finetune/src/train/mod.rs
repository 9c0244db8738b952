//! Trains an adapter from stored vectors.
//!
//! Rows are cut into five folds, and each fold is scored by a model trained on the other four. Those
//! scores are all that calibration, the gate and the report see. The adapter itself is then trained
//! the same way on every row.

mod actions;
pub(crate) mod agent;
mod axes;
mod block;
mod calibrate;
mod front;
mod language;
mod loss;
mod place;
mod rehearsal;
mod rules;
mod sentence;

use std::cell::Cell;
use std::sync::Arc;

use actions::Actions;
use anyhow::{Result, ensure};
use dyad_domain::calls::Untrained;
use dyad_domain::{Definition, Distribution, JobSettings, Objective, Stage};
use dyad_kernels::Matrix;
use dyad_model::{Adapter, AdapterSettings, SentenceEncoder, Standing};
use loss::{Criterion, SURE_REWARDS};
pub(crate) use place::Place;
pub use rehearsal::{Rehearsal, rehearse};
use rules::HeldOut;

use crate::monitor::Monitor;
use crate::row::Row;

/// About how many fits a block takes, for the progress bar.
const USUAL_FITS: usize = 11;

pub(crate) struct Task<'a> {
    pub(crate) definition: &'a Definition,
    pub(crate) rows: &'a [Row],
    pub(crate) start: &'a Untrained,
    pub(crate) settings: JobSettings,
    pub(crate) encoder: &'a SentenceEncoder,
    pub(crate) place: Place,
    pub(crate) monitor: &'a Monitor,
}

pub(crate) struct Candidate {
    pub(crate) adapter: Adapter,
    pub(crate) held_out: HeldOut,
    pub(crate) objective: Objective,
    pub(crate) curves: block::Curves,
    /// What a wrong action earns on average, and the right one.
    ends: [f64; 2],
    /// How well each row's held-out answer fits it.
    fits: Vec<f32>,
}

impl Candidate {
    /// A row's held-out answer at `effort: auto`, and whether it had the reading, if it wanted one.
    pub(crate) fn auto(&self, index: usize, row: &Row) -> (Distribution, bool) {
        self.held_out.auto(&self.adapter.settings.calibration, index, row)
    }

    pub(crate) fn abstains(&self, index: usize) -> bool {
        Some(self.fits[index]) < self.adapter.settings.calibration.least_fit
    }

    pub(crate) fn expected_reward(&self, probability: f64) -> f64 {
        self.ends[0] + (self.ends[1] - self.ends[0]) * probability
    }
}

pub(crate) fn train(task: &Task) -> Result<Candidate> {
    let (fits, usual) = (Cell::new(0), USUAL_FITS * (1 + usize::from(task.settings.language)));
    let fitted = || {
        fits.update(|fits| fits + 1);
        task.monitor.report(Stage::Training, fits.get(), usual.max(fits.get() + 1));
    };
    let actions = Actions::new(task)?;
    let sentence = sentence::train(task, &actions, &fitted)?;
    let language = language::train(task, &actions, &sentence, &fitted)?;
    let learned = sentence.rows.values().iter().chain(language.rows.values()).chain(&language.bias);
    ensure!(learned.copied().all(f32::is_finite), "training diverged");
    let mut held_out = HeldOut::new(task, sentence.scores, language.scores);
    let (calibration, ends) = held_out.fit_rules(task, &sentence.fits)?;

    let (touched, width) = (&actions.touched, task.encoder.width());
    let of_touched = |all: &Matrix| Matrix::from_rows(width, touched.iter().map(|&at| all.row(at)));
    let (probes, probe_scores): (Vec<_>, _) = sentence.probes.into_iter().unzip();
    let standings = &sentence.record.standings;
    let idle = task.definition.actions.iter().zip(standings);
    let settings = AdapterSettings {
        features: task.start.features,
        question: task.definition.question(),
        actions: touched.iter().map(|&at| task.definition.actions[at].id).collect(),
        proven: touched.iter().map(|&at| standings[at] == Standing::Proven).collect(),
        idle: idle
            .filter(|(_, own)| **own == Standing::Idle)
            .map(|(action, _)| action.id)
            .collect(),
        idle_share: sentence.record.idle_share,
        language_bias: language.bias,
        prompt: task.start.prompt.clone(),
        start_weight: sentence.start_weight,
        probe_scores,
        calibration,
    };
    let adapter = Adapter {
        settings,
        rows: sentence.rows,
        starts: of_touched(&actions.starts),
        centroids: of_touched(&sentence.record.centroids),
        language_rows: language.rows,
        pooling: Arc::new(sentence.pooling),
        projector: sentence.projector,
        probes: Matrix::from_rows(width, probes.iter().map(|&at| &task.rows[at].sentence)),
    };
    let objective = match sentence.criterion {
        _ if task.rows.iter().all(|row| row.signal.reward().is_none()) => Objective::CrossEntropy,
        Criterion::Likelihood(SURE_REWARDS) => Objective::Likelihood,
        Criterion::Likelihood(_) => Objective::Graded,
        Criterion::Clipped => Objective::Clipped,
    };
    Ok(Candidate {
        adapter,
        held_out,
        objective,
        curves: sentence.curves,
        ends,
        fits: sentence.fits,
    })
}
