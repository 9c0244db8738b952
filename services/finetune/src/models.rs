//! The networks of scoring's backbones, loaded when a job first needs one.

use std::sync::Arc;

use dyad_domain::{Error, ErrorKind, Result, ServedBackbone};
use dyad_model::checkpoint::Checkpoint;
use dyad_model::{
    Backbone, BackboneSource, Device, LANGUAGE_FILES, Precision, Runtime, SENTENCE_FILES,
    SentenceEncoder, hub,
};
use moka::future::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::train::Place;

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

/// A joint job has a copy of the language model to itself, so they take turns.
pub(crate) struct LanguageModels {
    largest_mib: u32,
    turn: Arc<Semaphore>,
}

impl LanguageModels {
    pub(crate) fn new(largest_mib: u32) -> Self {
        Self { largest_mib, turn: Arc::new(Semaphore::new(1)) }
    }

    pub(crate) async fn load(
        &self,
        served: &ServedBackbone,
        place: Place,
    ) -> Result<(Backbone, OwnedSemaphorePermit)> {
        let ServedBackbone { name, model, sentence_model, .. } = served.clone();
        let size = async { Checkpoint::open(&hub::fetch(&model, LANGUAGE_FILES).await?) };
        let (mib, largest) = (size.await.map_err(not_loaded)?.bytes() >> 20, self.largest_mib);
        if mib > largest as usize {
            let detail = format!(
                "`joint` would load {mib} MiB of weights, and this deployment allows {largest}. Its \
                 operator can raise `--joint-model-mib`."
            );
            return Err(Error::invalid("joint", detail));
        }
        let turn = self.turn.clone().acquire_owned().await.map_err(Error::internal)?;
        let source = BackboneSource { name, model, sentence_model, alignment: "none".into() };
        let backbone =
            source.load(Runtime::differentiable(place.0), Vec::new()).await.map_err(not_loaded)?;
        if backbone.decoder().update_shape().is_none() {
            return Err(Error::invalid(
                "joint",
                "`joint` cannot train a model whose layers share their keys.",
            ));
        }
        Ok((backbone, turn))
    }
}

fn not_loaded(cause: impl Into<Arc<anyhow::Error>>) -> Error {
    let detail = "Fine-tuning cannot load a model that scoring has. The cause is in its log.";
    Error { cause: Some(cause.into()), ..Error::new(ErrorKind::Internal, detail) }
}
