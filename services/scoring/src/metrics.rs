use std::sync::LazyLock;

use prometheus::{
    HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, exponential_buckets,
    register_histogram_vec, register_int_counter, register_int_counter_vec, register_int_gauge,
    register_int_gauge_vec,
};

pub(crate) struct Metrics {
    pub(crate) decisions: IntCounterVec,
    pub(crate) actions_encoded: IntCounter,
    pub(crate) tokens_written: IntCounter,
    pub(crate) batch_tokens: HistogramVec,
    pub(crate) batch_seconds: HistogramVec,
    pub(crate) queue_seconds: HistogramVec,
    pub(crate) queue_tokens: IntGaugeVec,
    pub(crate) cache_entries: IntGaugeVec,
    pub(crate) episode_bytes: IntGauge,
    cache_lookups: IntCounterVec,
}

pub(crate) static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::register().expect("new metrics"));

impl Metrics {
    fn register() -> prometheus::Result<Self> {
        let by_lane = |name: &str, help: &str, first: f64| {
            register_histogram_vec!(name, help, &["lane"], exponential_buckets(first, 2.0, 16)?)
        };
        Ok(Self {
            decisions: register_int_counter_vec!(
                "dyad_states_scored_total",
                "States scored",
                &["effort"]
            )?,
            actions_encoded: register_int_counter!(
                "dyad_actions_encoded_total",
                "Actions run through the encoder"
            )?,
            tokens_written: register_int_counter!("dyad_tokens_written_total", "Tokens generated")?,
            batch_tokens: by_lane("dyad_batch_tokens", "Tokens in a batch", 1.0)?,
            batch_seconds: by_lane("dyad_batch_seconds", "Time to run a batch", 0.0005)?,
            queue_seconds: by_lane(
                "dyad_queue_seconds",
                "Time before a request's first batch",
                0.0005,
            )?,
            queue_tokens: register_int_gauge_vec!(
                "dyad_queue_tokens",
                "Tokens of the requests that are waiting or being read",
                &["lane"]
            )?,
            cache_entries: register_int_gauge_vec!(
                "dyad_cache_entries",
                "Entries in a cache",
                &["cache"]
            )?,
            episode_bytes: register_int_gauge!(
                "dyad_episode_bytes",
                "Keys and values of open episodes"
            )?,
            cache_lookups: register_int_counter_vec!(
                "dyad_cache_lookups_total",
                "Cache lookups",
                &["cache", "result"]
            )?,
        })
    }

    pub(crate) fn count_lookup(&self, cache: &str, hit: bool) {
        self.cache_lookups.with_label_values(&[cache, if hit { "hit" } else { "miss" }]).inc();
    }
}
