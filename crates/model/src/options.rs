use anyhow::Result;

use crate::{Backbone, Device, LANGUAGE_FILES, Precision, Runtime, SENTENCE_FILES, hub};

pub const DEFAULT_SENTENCE_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[derive(Clone, clap::Args)]
pub struct BackboneOptions {
    /// The language model: a Hugging Face repository or a folder (Llama, Qwen or Gemma 4)
    #[arg(long, env = "DYAD_MODEL", default_value = "HuggingFaceTB/SmolLM2-1.7B-Instruct")]
    model: String,
    /// The sentence encoder: a Hugging Face repository or a folder (BERT or XLM-RoBERTa)
    #[arg(long, env = "DYAD_SENTENCE_MODEL", default_value = DEFAULT_SENTENCE_MODEL)]
    pub sentence_model: String,
    #[command(flatten)]
    pub runtime: RuntimeOptions,
}

#[derive(Clone, Copy, clap::Args)]
pub struct RuntimeOptions {
    #[arg(long, env = "DYAD_DEVICE", default_value = "auto")]
    pub device: Device,
    #[arg(long, env = "DYAD_PRECISION", default_value = "auto")]
    precision: Precision,
    /// Use Dyad's own fused CUDA kernels. Run the GPU check first (docs/gpu.md)
    #[arg(long, env = "DYAD_CUDA_KERNELS")]
    cuda_kernels: bool,
}

impl RuntimeOptions {
    pub fn select(self) -> Result<Runtime> {
        let runtime = Runtime::select(self.device, self.precision)?;
        if self.cuda_kernels { runtime.with_kernels() } else { Ok(runtime) }
    }
}

impl BackboneOptions {
    /// Downloads the models if need be, and loads them. `alignment` is `auto`, `none` or a file.
    pub async fn load(&self, alignment: String) -> Result<(Backbone, Runtime)> {
        let runtime = self.runtime.select()?;
        let sentence = hub::fetch(&self.sentence_model, SENTENCE_FILES).await?;
        let language = hub::fetch(&self.model, LANGUAGE_FILES).await?;
        tracing::info!("loading {} and {} as {runtime}", self.model, self.sentence_model);
        let load = move || Backbone::load(&language, &sentence, runtime, &alignment);
        Ok((tokio::task::spawn_blocking(load).await??, runtime))
    }
}
