//! A model folder in the Hugging Face layout.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use dyad_domain::Digest;
use dyad_kernels::Matrix;
use half::f16;
use half::slice::HalfFloatSliceExt;
use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(crate) const SHARD_INDEX_FILE: &str = "model.safetensors.index.json";

/// The shards that the folder's index names, or else the one usual file.
pub(crate) fn weight_files(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let index = folder.join(SHARD_INDEX_FILE);
    if !index.exists() {
        return Ok(["model.safetensors".into()].into());
    }
    Ok(read_json::<Index>(&index)?.weight_map.into_values().collect())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("cannot use {}", path.display()))
}

pub struct Checkpoint {
    folder: PathBuf,
    files: Vec<Arc<Mmap>>,
    weights: HashMap<String, Weight>,
}

impl Checkpoint {
    pub fn without_weights(folder: &Path) -> Self {
        Self { folder: folder.into(), files: Vec::new(), weights: HashMap::new() }
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let mut checkpoint = Self::without_weights(folder);
        for path in weight_files(folder)?.iter().map(|name| folder.join(name)) {
            checkpoint.add(&path).with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(checkpoint)
    }

    /// Of its weights' files.
    pub fn bytes(&self) -> usize {
        self.files.iter().map(|file| file.len()).sum()
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        #[expect(unsafe_code, reason = "maps a file")]
        // SAFETY: model files are not rewritten while they load, and no mapping outlives loading.
        let file = Arc::new(unsafe { Mmap::map(&File::open(path)?)? });
        let (header_length, metadata) = SafeTensors::read_metadata(&file)?;
        let start = size_of::<u64>() + header_length;
        for (name, info) in metadata.tensors() {
            let range = start + info.data_offsets.0..start + info.data_offsets.1;
            let (shape, dtype) = (info.shape.clone(), info.dtype);
            self.weights.insert(name, Weight { shape, dtype, storage: file.clone(), range });
        }
        self.files.push(file);
        Ok(())
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        read_json(&self.folder.join(name))
    }

    pub(crate) fn optional_json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.folder.join(name).exists().then(|| self.json(name)).transpose()
    }

    /// The model's `config.json`, if it is of one of the given types.
    pub(crate) fn config<T: DeserializeOwned>(&self, types: &[&str]) -> Result<T> {
        #[derive(Deserialize)]
        struct Family {
            model_type: String,
        }
        let Family { model_type } = self.json("config.json")?;
        ensure!(
            types.contains(&model_type.as_str()),
            "the model's type is `{model_type}`, and only these are supported: {}",
            types.join(", ")
        );
        self.json("config.json")
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn weight(&self, name: &str, shape: &[usize]) -> Result<Weight> {
        let Some(weight) = self.weights.get(name) else { bail!("the checkpoint has no `{name}`") };
        ensure!(weight.shape == shape, "`{name}` has shape {:?}, not {shape:?}", weight.shape);
        let dtype = weight.dtype;
        ensure!(
            matches!(dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16),
            "`{name}` is {dtype:?}, not a float"
        );
        Ok(weight.clone())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.weights.contains_key(name)
    }

    /// Hashes the weights and whichever of the `settings` files exist.
    pub(crate) fn digest(&self, settings: &[&str]) -> Result<Digest> {
        let mut hasher = blake3::Hasher::new();
        for file in &self.files {
            hasher.update_rayon(file);
        }
        for path in settings.iter().map(|name| self.folder.join(name)).filter(|path| path.exists())
        {
            hasher.update_mmap(path)?;
        }
        Ok(Digest::from(hasher.finalize()))
    }
}

/// A vector or matrix of floats, in the precision that it was saved in.
#[derive(Clone)]
pub struct Weight {
    shape: Vec<usize>,
    dtype: Dtype,
    storage: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl From<Matrix> for Weight {
    fn from(matrix: Matrix) -> Self {
        let bytes: Vec<u8> = bytemuck::cast_slice(matrix.values()).into();
        let (shape, range) = (vec![matrix.height(), matrix.width()], 0..bytes.len());
        Self { shape, dtype: Dtype::F32, storage: Arc::new(bytes), range }
    }
}

impl From<Vec<f32>> for Weight {
    fn from(values: Vec<f32>) -> Self {
        Matrix::new(values.len(), values).into()
    }
}

impl Weight {
    pub(crate) fn height(&self) -> usize {
        self.shape.iter().rev().skip(1).product()
    }

    pub(crate) fn width(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    pub(crate) fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &(*self.storage).as_ref()[self.range.clone()]
    }

    /// A copy that does not keep the whole file mapped.
    pub(crate) fn detached(self) -> Self {
        Self { storage: Arc::new(self.bytes().to_vec()), range: 0..self.range.len(), ..self }
    }

    /// A matrix of the given rows.
    pub(crate) fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let length = self.range.len() / self.height();
        let rows =
            Vec::from_iter(rows.into_iter().map(|row| &self.bytes()[row * length..][..length]));
        let (shape, range) = (vec![rows.len(), self.width()], 0..rows.len() * length);
        Self { shape, dtype: self.dtype, storage: Arc::new(rows.concat()), range }
    }

    pub(crate) fn read_row(&self, index: usize, out: &mut [f32]) {
        let length = self.range.len() / self.height();
        let bytes = &self.bytes()[index * length..][..length];
        // Safetensors does not promise aligned data, so the bytes are copied, not cast.
        match self.dtype {
            Dtype::BF16 => {
                for (out, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                    *out = f32::from_bits(u32::from(u16::from_le_bytes(*bytes)) << 16);
                }
            }
            Dtype::F16 => bytemuck::pod_collect_to_vec::<_, f16>(bytes).convert_to_f32_slice(out),
            _ => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
        }
    }

    pub(crate) fn row(&self, index: usize) -> Vec<f32> {
        let mut row = vec![0.0; self.width()];
        self.read_row(index, &mut row);
        row
    }
}
