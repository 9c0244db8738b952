//! The sentence encoders of scoring's backbones, loaded when a job first needs one.

use std::sync::Arc;

use dyad_domain::{Error, ErrorKind, Result, ServedBackbone};
use dyad_model::{Device, Precision, Runtime, SENTENCE_FILES, SentenceEncoder, hub};
use moka::future::Cache;

pub(crate) struct Encoders(Cache<String, Arc<SentenceEncoder>>);

impl Default for Encoders {
    fn default() -> Self {
        Self(Cache::builder().build())
    }
}

impl Encoders {
    pub(crate) async fn of(&self, backbone: &ServedBackbone) -> Result<Arc<SentenceEncoder>> {
        let load = async {
            let folder = hub::fetch(&backbone.sentence_model, SENTENCE_FILES).await?;
            let runtime = Runtime::select(Device::Cpu, Precision::Auto)?;
            let load = move || SentenceEncoder::load(&folder, runtime).map(Arc::new);
            tokio::task::spawn_blocking(load).await?
        };
        let loaded = self.0.try_get_with_by_ref(&backbone.sentence_model, load).await;
        loaded.map_err(not_loaded)
    }
}

pub(crate) fn not_loaded(cause: impl Into<Arc<anyhow::Error>>) -> Error {
    let detail = "Fine-tuning cannot load a model that scoring has. The cause is in its log.";
    Error { cause: Some(cause.into()), ..Error::new(ErrorKind::Internal, detail) }
}
