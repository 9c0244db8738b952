//! The form of adapters' and alignments' files: safetensors, with the rest as JSON in the metadata.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use dyad_kernels::Matrix;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Pooling;

const METADATA_KEY: &str = "dyad";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    settings: T,
}

pub(crate) fn write(
    format: u32,
    settings: &impl Serialize,
    pooling: &Pooling<Matrix>,
    matrices: &[(&str, &Matrix)],
) -> Result<Vec<u8>> {
    let updates = pooling.low_rank.iter().enumerate();
    let pairs = updates.map(|(index, pair)| (format!("low_rank.{index}"), pair));
    let pairs = pairs.chain(pooling.mlp.iter().map(|pair| ("mlp".into(), pair)));
    let factors = pairs.flat_map(|(name, [down, up])| {
        [(format!("{name}.down"), down), (format!("{name}.up"), up)]
    });
    let whole = matrices.iter().copied().chain([("query", &pooling.query)]);
    let views =
        whole.map(|(name, matrix)| (name.into(), matrix)).chain(factors).map(|(name, matrix)| {
            let (shape, values) = ([matrix.height(), matrix.width()], matrix.values());
            Ok((name, TensorView::new(Dtype::F32, shape.into(), bytemuck::cast_slice(values))?))
        });
    let json = serde_json::to_string(&Versioned { format, settings })?;
    let metadata = HashMap::from([(METADATA_KEY.into(), json)]);
    Ok(safetensors::serialize(views.collect::<Result<Vec<(String, _)>>>()?, Some(metadata))?)
}

pub(crate) struct WeightsFile<'a>(SafeTensors<'a>);

impl<'a> WeightsFile<'a> {
    pub(crate) fn read<T: DeserializeOwned>(bytes: &'a [u8], known: u32) -> Result<(Self, T)> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let json = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
        let json = json.context("the file is not one of Dyad's")?;
        let format = serde_json::from_str::<Versioned<()>>(json)?.format;
        ensure!(format == known, "the file has format {format}; upgrade Dyad to read it");
        Ok((Self(SafeTensors::deserialize(bytes)?), serde_json::from_str(json)?))
    }

    pub(crate) fn matrix(&self, name: &str) -> Result<Matrix> {
        let tensor = self.0.tensor(name)?;
        let width = *tensor.shape().last().context("a tensor has no shape")?;
        Ok(Matrix::new(width, bytemuck::pod_collect_to_vec(tensor.data())))
    }

    pub(crate) fn pooling(&self) -> Result<Pooling<Matrix>> {
        let pair = |name: &str| {
            let [down, up] = ["down", "up"].map(|part| self.matrix(&format!("{name}.{part}")).ok());
            Some([down?, up?])
        };
        let low_rank = (0..).map_while(|index| pair(&format!("low_rank.{index}"))).collect();
        Ok(Pooling { query: self.matrix("query")?, mlp: pair("mlp"), low_rank })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_format_asks_for_an_upgrade() {
        let pooling = Pooling { query: Matrix::zeros(1, 8), mlp: None, low_rank: Vec::new() };
        let file = write(2, &HashMap::from([("new", 1)]), &pooling, &[]).unwrap();
        let read =
            |known| WeightsFile::read::<HashMap<String, u32>>(&file, known).map(|(_, json)| json);
        assert_eq!(read(2).unwrap()["new"], 1);
        assert!(read(1).unwrap_err().to_string().contains("upgrade"));
    }
}
