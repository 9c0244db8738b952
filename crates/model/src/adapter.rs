//! What a tenant has learned, and its file: safetensors, with the rest as JSON in the metadata.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use dyad_domain::{ActionId, Digest};
use dyad_kernels::Matrix;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::{Calibration, Pooling};

/// Raise this with any change that an older release could not read.
const FORMAT: u32 = 1;
const METADATA_KEY: &str = "dyad";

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
    pub pooling: Pooling<Matrix>,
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

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    settings: T,
}

impl Adapter {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let whole = [
            ("rows", &self.rows),
            ("starts", &self.starts),
            ("centroids", &self.centroids),
            ("language_rows", &self.language_rows),
            ("query", &self.pooling.query),
            ("projector", &self.projector),
            ("probes", &self.probes),
        ];
        let updates = self.pooling.low_rank.iter().enumerate().flat_map(|(index, [down, up])| {
            [(format!("low_rank.{index}.down"), down), (format!("low_rank.{index}.up"), up)]
        });
        let matrices = whole.into_iter().map(|(name, matrix)| (name.into(), matrix)).chain(updates);
        let views = matrices.map(|(name, matrix): (String, &Matrix)| {
            let (shape, bytes) = ([matrix.height(), matrix.width()], matrix.values());
            Ok((name, TensorView::new(Dtype::F32, shape.into(), bytemuck::cast_slice(bytes))?))
        });
        let json = serde_json::to_string(&Versioned { format: FORMAT, settings: &self.settings })?;
        let metadata = HashMap::from([(METADATA_KEY.into(), json)]);
        Ok(safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(metadata))?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let json = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
        let json = json.context("the file is not an adapter")?;
        let format = serde_json::from_str::<Versioned<()>>(json)?.format;
        ensure!(format == FORMAT, "the adapter has format {format}; upgrade Dyad to read it");

        let tensors = SafeTensors::deserialize(bytes)?;
        let matrix = |name: &str| {
            let tensor = tensors.tensor(name)?;
            let width = *tensor.shape().last().context("a tensor has no shape")?;
            anyhow::Ok(Matrix::new(width, bytemuck::pod_collect_to_vec(tensor.data())))
        };
        let update = |index| ["down", "up"].map(|part| matrix(&format!("low_rank.{index}.{part}")));
        let low_rank = (0..).map(update).map_while(|[down, up]| Some([down.ok()?, up.ok()?]));
        Ok(Self {
            settings: serde_json::from_str(json)?,
            rows: matrix("rows")?,
            starts: matrix("starts")?,
            centroids: matrix("centroids")?,
            language_rows: matrix("language_rows")?,
            pooling: Pooling { query: matrix("query")?, low_rank: low_rank.collect() },
            projector: matrix("projector")?,
            probes: matrix("probes")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_asks_for_an_upgrade() {
        let metadata = HashMap::from([(METADATA_KEY.into(), r#"{"format": 2, "new": []}"#.into())]);
        let tensor = TensorView::new(Dtype::F32, vec![1], &[0; 4]).unwrap();
        let file = safetensors::serialize([("rows", tensor)], Some(metadata)).unwrap();
        assert!(Adapter::from_bytes(&file).is_err_and(|why| why.to_string().contains("upgrade")));
    }
}
