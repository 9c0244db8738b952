//! An adapter applied to a definition, which may have changed since training.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use dyad_domain::Definition;
use dyad_kernels::{Matrix, add_scaled, dot, dot_rows};

use super::block::Block;
use super::{Calibration, Standing, lean_on_text, newcomer_lifts, variety};
use crate::{Adapter, Prompt, Torch, project, to_matrix, to_tensor};

/// Rows of which an action may have none, one or several. Its score is that of its best row.
pub(super) struct Rows<Values = Arc<Block>> {
    pub(super) matrix: Values,
    owners: Vec<usize>,
    bias: Vec<f32>,
}

impl Rows<Matrix> {
    fn new(width: usize) -> Self {
        Self { matrix: Matrix::zeros(0, width), owners: Vec::new(), bias: Vec::new() }
    }

    fn push(&mut self, owner: usize, row: &[f32], bias: f32) {
        self.matrix.push(row);
        self.owners.push(owner);
        self.bias.push(bias);
    }

    fn finish(self, torch: Option<Torch>) -> Result<Rows> {
        Ok(Rows { matrix: Block::new(self.matrix, torch)?, owners: self.owners, bias: self.bias })
    }

    pub(super) fn score(&self, state: &[f32], action: usize) -> Option<f32> {
        let own = self.matrix.rows().zip(&self.owners).filter(|(_, owner)| **owner == action);
        own.map(|(row, _)| dot(row, state)).reduce(f32::max)
    }
}

impl<Values> Rows<Values> {
    pub(super) fn best(&self, products: &[f32], actions: usize) -> Vec<f32> {
        let mut scores = vec![f32::NEG_INFINITY; actions];
        for ((product, &owner), bias) in products.iter().zip(&self.owners).zip(&self.bias) {
            scores[owner] = scores[owner].max(product + bias);
        }
        scores
    }
}

pub(super) struct Tuned {
    pub(super) sentence: Rows,
    /// These two have rows for proven actions only.
    pub(super) language: Rows,
    pub(super) centroids: Rows<Matrix>,
    pub(super) prompt: Arc<Prompt>,
    pub(super) calibration: Calibration,
}

impl Adapter {
    /// For each of the definition's actions, the rows that it has here: several after a merge.
    fn rows_of(&self, definition: &Definition) -> Vec<Vec<usize>> {
        let rows: HashMap<_, _> = self.settings.actions.iter().zip(0..).collect();
        let own = |id| rows.get(&id).copied();
        definition.actions.iter().map(|action| action.ids().filter_map(own).collect()).collect()
    }

    /// The positions of the actions that need the action encoder, because they have no row yet.
    /// `None` if the adapter has nothing to say: no action has one, or the question is another.
    pub fn unknown_actions(&self, definition: &Definition) -> Option<Vec<usize>> {
        let rows = self.rows_of(definition);
        let unknown: Vec<_> = (0..rows.len()).filter(|&at| rows[at].is_empty()).collect();
        (unknown.len() < rows.len() && self.settings.question == definition.question())
            .then_some(unknown)
    }
}

impl Tuned {
    /// `starts` has each action's untrained vector, and `shifts` a row for each unknown action.
    pub(super) fn new(
        adapter: &Adapter,
        definition: &Definition,
        starts: &Matrix,
        shifts: &Matrix,
        torch: Option<Torch>,
    ) -> Result<Self> {
        let (settings, rows) = (&adapter.settings, adapter.rows_of(definition));
        let unknown = (0..rows.len()).filter(|&at| rows[at].is_empty()).map(|at| starts.row(at));
        let unknown = to_tensor(&Matrix::from_rows(starts.width(), unknown));
        let projected = project(&unknown, &to_tensor(shifts), &to_tensor(&adapter.projector));
        let encoded = to_matrix(&(unknown * f64::from(settings.start_weight) + projected));

        let [mut sentence, mut centroids, mut newcomers] = [starts.width(); 3].map(Rows::new);
        let mut language = Rows::new(adapter.language_rows.width());
        let (mut encoded, mut standings) = (encoded.rows(), Vec::new());
        let idle = HashSet::<_>::from_iter(&settings.idle);
        for (position, rows) in rows.iter().enumerate() {
            let proven = rows.iter().any(|&row| settings.proven[row]);
            standings.push(match definition.actions[position].ids().any(|id| idle.contains(&id)) {
                _ if proven => Standing::Proven,
                true => Standing::Idle,
                false => Standing::New,
            });
            let target = if proven { &mut sentence } else { &mut newcomers };
            if let Some(row) = rows.is_empty().then(|| encoded.next()).flatten() {
                target.push(position, row, 0.0);
            }
            for &row in rows {
                target.push(position, adapter.rows.row(row), 0.0);
                // An edit adds what the new text says, and takes nothing learned away.
                if adapter.starts.row(row) != starts.row(position) {
                    let mut edited = adapter.rows.row(row).to_vec();
                    add_scaled(&mut edited, starts.row(position), settings.start_weight);
                    add_scaled(&mut edited, adapter.starts.row(row), -settings.start_weight);
                    target.push(position, &edited, 0.0);
                }
                if settings.proven[row] {
                    let bias = settings.language_bias[row];
                    language.push(position, adapter.language_rows.row(row), bias);
                    centroids.push(position, adapter.centroids.row(row), 0.0);
                }
            }
        }

        for (row, &position) in newcomers.matrix.rows_mut().zip(&newcomers.owners) {
            lean_on_text(row, starts.row(position));
        }
        let probes = settings.probe_scores.iter().zip(adapter.probes.rows());
        let probes = probes.map(|(&winning, probe)| {
            (winning, newcomers.best(&dot_rows(&newcomers.matrix, probe), rows.len()))
        });
        let lifts =
            newcomer_lifts(&standings, settings.idle_share, variety(adapter.probes.rows()), probes);
        for (row, &position) in newcomers.matrix.rows().zip(&newcomers.owners) {
            sentence.push(position, row, lifts[position]);
        }
        let [prefix, suffix] = settings.prompt.clone();
        let (prompt, calibration) =
            (Arc::new(Prompt::new(prefix, suffix)), settings.calibration.clone());
        Ok(Self {
            sentence: sentence.finish(torch)?,
            language: language.finish(torch)?,
            centroids,
            prompt,
            calibration,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.sentence.matrix.bytes()
            + self.language.matrix.bytes()
            + size_of_val(self.centroids.matrix.values())
    }
}
