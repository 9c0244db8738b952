use anyhow::Result;

use crate::{Backbone, Device, LANGUAGE_FILES, Precision, Runtime, SENTENCE_FILES, hub};

pub const DEFAULT_SENTENCE_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[derive(Clone, clap::Args)]
pub struct BackboneOptions {
    /// The language model: a Hugging Face repository or a folder (Llama family)
    #[arg(long, env = "DYAD_MODEL", default_value = "HuggingFaceTB/SmolLM2-1.7B-Instruct")]
    model: String,
    /// The sentence encoder: a Hugging Face repository or a folder (BERT family)
    #[arg(long, env = "DYAD_SENTENCE_MODEL", default_value = DEFAULT_SENTENCE_MODEL)]
    pub sentence_model: String,
    #[arg(long, env = "DYAD_DEVICE", default_value = "auto")]
    device: Device,
    #[arg(long, env = "DYAD_PRECISION", default_value = "auto")]
    precision: Precision,
}

impl BackboneOptions {
    /// Downloads the models if need be, and loads them. `alignment` is `auto`, `none` or a file.
    pub async fn load(&self, alignment: String) -> Result<(Backbone, Runtime)> {
        let runtime = Runtime::select(self.device, self.precision)?;
        let sentence = hub::fetch(&self.sentence_model, SENTENCE_FILES).await?;
        let language = hub::fetch(&self.model, LANGUAGE_FILES).await?;
        tracing::info!("loading {} and {} as {runtime}", self.model, self.sentence_model);
        let load = move || Backbone::load(&language, &sentence, runtime, &alignment);
        Ok((tokio::task::spawn_blocking(load).await??, runtime))
    }
}
