//! The lanes that run the two networks.

use std::sync::Arc;

use anyhow::Result;
use dyad_domain::TenantId;
use dyad_domain::calls::Purpose;
use dyad_model::{
    ActionEncoder, ActionTokens, ActionWindow, Backbone, Matrix, Pooling, Query, SentenceEncoder,
    Tensor, to_matrix, to_tensor,
};

use crate::ModelOptions;
use crate::lane::{Item, Lane, LaneSettings};
use crate::reader::{Reader, Reading};
use crate::room::Room;
use crate::writer::Writer;

/// Leaves the lane about two fifths of a core that `fast` decisions also want.
const YIELDING: i32 = 2;

/// For tenants that have much waiting. It leaves a tenant with little most of the cores.
const BULK: i32 = 12;

/// Work for training takes a tenth of a core, or less, that small decisions also want.
const SPARE_TIME: i32 = 15;

/// In a batch of products, this many rows count as a token.
const ROWS_PER_TOKEN: usize = 4_096;

/// An action for a trained action encoder.
pub(crate) struct NewAction {
    pub(crate) front: Front,
    pub(crate) window: ActionWindow,
}

/// What turns an action into a vector.
#[derive(Clone)]
pub(crate) struct Front {
    pub(crate) encoder: ActionEncoder,
    pub(crate) pooling: Arc<Pooling<Matrix>>,
    pub(crate) output: Output,
}

/// [`SentenceEncoder::shifts`] or [`SentenceEncoder::pooled`].
pub(crate) type Output = fn(&SentenceEncoder, &ActionTokens, &Pooling<Tensor>) -> Result<Tensor>;

impl Item for NewAction {
    fn tokens(&self) -> usize {
        self.window.tokens.len()
    }
}

impl Item for Query {
    fn tokens(&self) -> usize {
        1 + self.rows() / ROWS_PER_TOKEN
    }
}

impl Item for Vec<u32> {
    fn tokens(&self) -> usize {
        self.len()
    }
}

pub(crate) struct Engine {
    pub(crate) backbone: Arc<Backbone>,
    pub(crate) reader: Arc<Reader>,
    /// About a second of the language model's work, or less.
    pub(crate) quick_reading_tokens: usize,
    short_readings: Lane<Reading>,
    /// For a tenant with more waiting than [`Self::short_readings`] takes.
    bulk_readings: Lane<Reading>,
    /// A reading cannot be split, and a long one would hold up every other for many seconds.
    long_readings: Lane<Reading>,
    spare_readings: Lane<Reading>,
    pub(crate) actions: Lane<Vec<u32>>,
    pub(crate) new_actions: Lane<NewAction>,
    spare_states: Lane<Vec<u32>>,
    short_states: Lane<Vec<u32>>,
    long_states: Lane<Vec<u32>>,
    /// Multiplies states by the matrices on libtorch's device. In int8, the caller's thread does.
    pub(crate) products: Option<Lane<Query>>,
    pub(crate) writer: Writer,
    batch_tokens: usize,
    pub(crate) language_room: Room,
    pub(crate) sentence_room: Room,
}

impl Engine {
    pub(crate) fn start(backbone: Arc<Backbone>, options: &ModelOptions) -> Result<Self> {
        let runtime = backbone.runtime;
        let batch_tokens = if runtime.is_cuda() { 2048 } else { 384 };
        let settings = |name, niceness| LaneSettings { name, batch_tokens, niceness };
        let sentence_lane = |name, niceness| {
            let backbone = backbone.clone();
            Lane::start(settings(name, niceness), move |windows: &[Vec<u32>], _| {
                backbone.sentence.embed(&windows.iter().map(Vec::as_slice).collect::<Vec<_>>())
            })
        };
        let reader = Arc::new(Reader::new(backbone.clone(), options, batch_tokens)?);
        let language_lane = |name, niceness| {
            let reader = reader.clone();
            Lane::start(settings(name, niceness), move |batch, wanted| reader.read(batch, wanted))
        };
        let products = runtime.torch().map(|torch| {
            Lane::start(settings("products", 0), move |batch, _| Query::on_device(torch, batch))
        });
        let shared = backbone.clone();
        Ok(Self {
            products: products.transpose()?,
            quick_reading_tokens: if runtime.is_cuda() { usize::MAX } else { 256 },
            short_readings: language_lane("language", YIELDING)?,
            bulk_readings: language_lane("language_bulk", BULK)?,
            long_readings: language_lane("language_long", BULK)?,
            spare_readings: language_lane("language_spare", SPARE_TIME)?,
            spare_states: sentence_lane("spare", SPARE_TIME)?,
            new_actions: Lane::start(settings("new_actions", BULK), move |batch, _| {
                encode_actions(&shared, batch)
            })?,
            actions: sentence_lane("actions", BULK)?,
            short_states: sentence_lane("short", 0)?,
            long_states: sentence_lane("long", BULK)?,
            writer: Writer::start(
                backbone.clone(),
                reader.clone(),
                settings("writing", BULK),
                options.queue_tokens,
            )?,
            batch_tokens,
            language_room: Room::new(options.queue_tokens),
            sentence_room: Room::new(options.queue_tokens),
            reader,
            backbone,
        })
    }

    /// The language model's last hidden states for each of one request's readings.
    pub(crate) async fn read(
        &self,
        readings: Vec<Reading>,
        purpose: Purpose,
    ) -> dyad_domain::Result<Vec<Vec<f32>>> {
        let Some(tenant) = readings.first().map(|first| first.tenant) else {
            return Ok(Vec::new());
        };
        if purpose != Purpose::Decide {
            return self.spare_readings.run(tenant, readings).await;
        }
        let size = |reading: &Reading| {
            reading.tokens().max(self.reader.cold_tokens(tenant, &reading.prompts[0]))
        };
        let tokens = readings.iter().map(size).sum();
        let place = self.language_room.reserve(tenant, tokens)?;
        let lane = if place.ahead + tokens <= self.batch_tokens / 3 {
            &self.short_readings
        } else if readings.iter().all(|reading| size(reading) <= self.batch_tokens) {
            &self.bulk_readings
        } else {
            &self.long_readings
        };
        lane.run(tenant, readings).await
    }

    /// The sentence vectors of one request's windows.
    pub(crate) async fn embed_states(
        &self,
        tenant: TenantId,
        windows: Vec<Vec<u32>>,
        purpose: Purpose,
    ) -> dyad_domain::Result<Vec<Vec<f32>>> {
        if purpose != Purpose::Decide {
            return self.spare_states.run(tenant, windows).await;
        }
        let tokens = windows.iter().map(Vec::len).sum();
        let place = self.sentence_room.reserve(tenant, tokens)?;
        let short = place.ahead + tokens <= self.batch_tokens;
        if short { &self.short_states } else { &self.long_states }.run(tenant, windows).await
    }
}

fn encode_actions(backbone: &Backbone, batch: &[NewAction]) -> Result<Vec<Vec<f32>>> {
    let mut rows = Vec::new();
    for actions in batch.chunk_by(|a, b| Arc::ptr_eq(&a.front.pooling, &b.front.pooling)) {
        let Front { encoder, pooling, output } = &actions[0].front;
        let windows = actions.iter().map(|action| action.window.clone()).collect();
        let tokens = backbone.read_actions(*encoder, windows)?;
        let encoded = output(&backbone.sentence, &tokens, &pooling.map(to_tensor))?;
        rows.extend(to_matrix(&encoded).rows().map(Vec::from));
    }
    Ok(rows)
}
