//! What a tenant has learned.

use std::sync::Arc;

use anyhow::Result;
use dyad_domain::{ActionId, Digest};
use dyad_kernels::Matrix;
use serde::{Deserialize, Serialize};

use crate::weights_file::{self, WeightsFile};
use crate::{Calibration, Pooling};

/// Raise this with any change that an older release could not read.
const FORMAT: u32 = 1;

/// The matrices from `rows` to `language_rows` have a row for each of `settings.actions`.
pub struct Adapter {
    pub settings: AdapterSettings,
    /// The sentence block of `Z`, as the action encoder gave it.
    pub rows: Matrix,
    /// The same before training, by which an edit is noticed.
    pub starts: Matrix,
    /// The direction of the states for which each action was right.
    pub centroids: Matrix,
    pub language_rows: Matrix,
    /// With `projector`, the action encoder that makes rows for other actions.
    pub pooling: Arc<Pooling<Matrix>>,
    pub projector: Matrix,
    /// Held-out states that were decided rightly. They show how much a new action would take.
    pub probes: Matrix,
}

#[derive(Serialize, Deserialize)]
pub struct AdapterSettings {
    pub features: Digest,
    pub question: Digest,
    pub actions: Vec<ActionId>,
    /// Whether training saw enough of each action to know where it is right.
    pub proven: Vec<bool>,
    /// The actions that are [`crate::Standing::Idle`], with a row or without.
    pub idle: Vec<ActionId>,
    pub idle_share: f32,
    pub language_bias: Vec<f32>,
    /// The tokens before and after the state.
    pub prompt: [Vec<u32>; 2],
    /// The weight of an action's untrained vector in its row.
    pub start_weight: f32,
    /// The winning score of each probe.
    pub probe_scores: Vec<f32>,
    pub calibration: Calibration,
}

impl Adapter {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let matrices = [
            ("rows", &self.rows),
            ("starts", &self.starts),
            ("centroids", &self.centroids),
            ("language_rows", &self.language_rows),
            ("projector", &self.projector),
            ("probes", &self.probes),
        ];
        weights_file::write(FORMAT, &self.settings, &self.pooling, &matrices)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (file, settings) = WeightsFile::read(bytes, FORMAT)?;
        Ok(Self {
            settings,
            rows: file.matrix("rows")?,
            starts: file.matrix("starts")?,
            centroids: file.matrix("centroids")?,
            language_rows: file.matrix("language_rows")?,
            pooling: Arc::new(file.pooling()?),
            projector: file.matrix("projector")?,
            probes: file.matrix("probes")?,
        })
    }
}
