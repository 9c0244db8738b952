//! Trains on made-up rows, so that the GPU check can compare devices without a database.

use anyhow::Result;
use dyad_domain::calls::Untrained;
use dyad_domain::{ActionSpec, DefinitionSpec, Digest, Floats, JobSettings};
use dyad_kernels::{Matrix, add_scaled, normalise};
use dyad_model::SentenceEncoder;
use dyad_store::Origin;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tch::Device;

use super::{Place, Task, train};
use crate::monitor::Monitor;
use crate::row::{FOLDS, Row, Signal, Text};

/// No row names the last.
const ACTIONS: usize = 5;
const ROWS: usize = 200;
const LANGUAGE_WIDTH: usize = 32;

pub struct Rehearsal {
    /// The sentence block's, after each step.
    pub losses: Vec<f64>,
    /// Each row's held-out probability of its right action, from both blocks.
    pub probabilities: Vec<f64>,
}

fn right_action(row: usize) -> usize {
    row % (ACTIONS - 1)
}

fn unit_rows(random: &mut StdRng, height: usize, width: usize) -> Matrix {
    let values = (0..height * width).map(|_| random.random_range(-1.0..1.0));
    let mut rows = Matrix::new(width, values.collect());
    rows.rows_mut().for_each(normalise);
    rows
}

/// Labels, rewards and strays, some of them with candidates. A state lies near its action's centre.
fn rows(random: &mut StdRng, width: usize) -> Vec<Row> {
    let [sentences, hidden] = [width, LANGUAGE_WIDTH].map(|width| {
        let (centres, mut states) =
            (unit_rows(random, ACTIONS, width), unit_rows(random, ROWS, width));
        for (at, state) in states.rows_mut().enumerate() {
            add_scaled(state, centres.row(right_action(at)), 0.5);
            normalise(state);
        }
        states
    });
    let row = |at: usize| Row {
        text: Text::Given(String::new()),
        has_text: false,
        state: Digest::of(&at),
        state_bytes: 0,
        signal: match at % 3 {
            _ if at % 49 == 48 => Signal::NoneFits,
            0 => Signal::Reward(0, f64::from(right_action(at) == 0)),
            _ => Signal::Label(right_action(at)),
        },
        allowed: at.is_multiple_of(7).then(|| (0..=right_action(at).max(1)).collect()),
        fold: Some(at % FOLDS),
        origin: Origin::Example,
        answer: None,
        draw: None,
        settled: true,
        created_at: Default::default(),
        sentence: sentences.row(at).into(),
        lexical: Vec::new(),
        language: Some(hidden.row(at).into()),
    };
    (0..ROWS).map(row).collect()
}

/// Runs all of a job's training on `device`. The rows are the same every time.
pub fn rehearse(
    encoder: &SentenceEncoder,
    device: Device,
    settings: JobSettings,
) -> Result<Rehearsal> {
    let action = |at| ActionSpec { name: format!("desk {at}"), ..Default::default() };
    let spec = DefinitionSpec { actions: (0..ACTIONS).map(action).collect(), ..Default::default() };
    let (definition, mut random) = (&spec.resolve(None, &[])?, StdRng::seed_from_u64(0));
    let [sentence, language] = [encoder.width(), LANGUAGE_WIDTH]
        .map(|width| Floats(unit_rows(&mut random, ACTIONS, width).into_values()));
    let start = &Untrained {
        features: encoder.digest,
        sentence_model: encoder.digest,
        sentence,
        language,
        language_bias: vec![0.0; ACTIONS],
        sentence_share: 1.0,
        prompt: Default::default(),
        language_block: encoder.digest,
        quick_reading_tokens: usize::MAX,
    };
    let (rows, place, monitor) =
        (&rows(&mut random, encoder.width()), Place(device), &Monitor::default());
    let candidate = train(&Task { definition, rows, start, settings, encoder, place, monitor })?;
    let (held_out, rules) = (&candidate.held_out, &candidate.adapter.settings.calibration);
    let probabilities = rows.iter().enumerate().filter_map(|(at, row)| {
        let language = &held_out.language[at].as_ref()?.tuned;
        let answer = rules.standard(held_out.sentence.row(at), language, row.allowed());
        Some(answer.probability(right_action(at)))
    });
    Ok(Rehearsal { probabilities: probabilities.collect(), losses: candidate.curves.losses })
}
