use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dyad_domain::DEFAULT_BACKBONE;

use crate::{Backbone, Device, LANGUAGE_FILES, Precision, Runtime, SENTENCE_FILES, hub};

const DEFAULT_SENTENCE_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[derive(Clone, clap::Args)]
pub struct BackboneOptions {
    /// The language model: a Hugging Face repository or a folder (Llama, Qwen or Gemma 4)
    #[arg(long, env = "DYAD_MODEL", default_value = "HuggingFaceTB/SmolLM2-1.7B-Instruct")]
    model: String,
    /// The sentence encoder: a Hugging Face repository or a folder (BERT or XLM-RoBERTa)
    #[arg(long, env = "DYAD_SENTENCE_MODEL", default_value = DEFAULT_SENTENCE_MODEL)]
    sentence_model: String,
    #[command(flatten)]
    pub runtime: RuntimeOptions,
}

#[derive(Clone, Copy, clap::Args)]
pub struct RuntimeOptions {
    #[arg(long, env = "DYAD_DEVICE", default_value = "auto")]
    pub device: Device,
    #[arg(long, env = "DYAD_PRECISION", default_value = "auto")]
    precision: Precision,
    /// Whether to use Dyad's own CUDA kernels. Run the GPU check first (docs/gpu.md)
    #[arg(long, env = "DYAD_CUDA_KERNELS", value_name = "BOOL")]
    cuda_kernels: Option<bool>,
}

impl RuntimeOptions {
    pub fn select(self) -> Result<Runtime> {
        let runtime = Runtime::select(self.device, self.precision)?;
        if self.cuda_kernels == Some(true) { runtime.with_kernels() } else { Ok(runtime) }
    }
}

/// Where a backbone comes from. It is written `NAME=MODEL[+SENTENCE_MODEL[+ALIGNMENT]]`.
#[derive(Clone, Debug, PartialEq)]
pub struct BackboneSource {
    pub name: String,
    pub model: String,
    pub sentence_model: String,
    /// `auto`, `none` or a file.
    pub alignment: String,
}

impl FromStr for BackboneSource {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let form = "it must be NAME=MODEL, NAME=MODEL+SENTENCE_MODEL, or that and +ALIGNMENT";
        let (name, models) = text.split_once('=').context(form)?;
        let mut parts = models.splitn(3, '+').map(str::trim);
        let [model, sentence_model, alignment] = ["", DEFAULT_SENTENCE_MODEL, "auto"]
            .map(|usual| parts.next().unwrap_or(usual).to_owned());
        let name = name.trim().to_owned();
        ensure!(
            [&name, &model, &sentence_model, &alignment].iter().all(|part| !part.is_empty()),
            form
        );
        Ok(Self { name, model, sentence_model, alignment })
    }
}

impl BackboneSource {
    /// Downloads the models if need be, and loads what none of `others` has.
    pub async fn load(&self, runtime: Runtime, others: Vec<Arc<Backbone>>) -> Result<Backbone> {
        let sentence = hub::fetch(&self.sentence_model, SENTENCE_FILES).await?;
        let language = hub::fetch(&self.model, LANGUAGE_FILES).await?;
        tracing::info!("loading {} and {} as {runtime}", self.model, self.sentence_model);
        let alignment = self.alignment.clone();
        let load = move || {
            Backbone::load(
                [&language, &sentence],
                runtime,
                &alignment,
                others.iter().map(|own| &**own),
            )
        };
        tokio::task::spawn_blocking(load).await?
    }
}

impl BackboneOptions {
    pub fn source(&self, alignment: &str) -> BackboneSource {
        let (model, sentence_model) = (self.model.clone(), self.sentence_model.clone());
        let (name, alignment) = (DEFAULT_BACKBONE.into(), alignment.into());
        BackboneSource { name, model, sentence_model, alignment }
    }
}
