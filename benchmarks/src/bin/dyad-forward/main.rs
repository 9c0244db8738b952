//! Runs one part of a model and times it. `check_models.py` compares it with `transformers`.
//!
//! Each line of standard input is a [`Request`], and gets a line with a [`Reply`].

mod decoder;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use dyad_model::checkpoint::Checkpoint;
use dyad_model::networks::Pool;
use dyad_model::{ChatTemplate, Matrix, RuntimeOptions, Tokenizer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    part: Part,
    folder: PathBuf,
    #[command(flatten)]
    runtime: RuntimeOptions,
    /// Say in each reply how often the pass waited for the card
    #[arg(long)]
    count_synchronisations: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Decoder,
    Encoder,
    Tokenizer,
    /// Prints the tokens around a conversation's messages, and reads nothing
    Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    /// For a decoder, the cached tokens before each sequence.
    prefixes: Vec<Vec<u32>>,
    sequences: Vec<Vec<u32>>,
    /// For an encoder, the sum of each sequence's states in place of them all.
    pooled: bool,
    /// For a decoder, how many tokens to write after each sequence, in place of giving its state.
    generate: Option<usize>,
    /// The tokens that end what is written without a schema.
    stops: Vec<u32>,
    /// For each sequence, the JSON Schema of what is written.
    schemas: Vec<Value>,
    /// For a tokenizer, tenants' texts.
    texts: Vec<String>,
}

#[derive(Default, Serialize)]
struct Reply {
    states: Vec<Vec<f32>>,
    tokens: Vec<Vec<u32>>,
    /// What was written under each schema, where it is complete.
    texts: Vec<Option<String>>,
    /// The forward passes alone, without the prefixes.
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    synchronisations: Option<u64>,
}

impl From<Matrix> for Reply {
    fn from(states: Matrix) -> Self {
        Self { states: states.rows().map(Vec::from).collect(), ..Self::default() }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let runtime = options.runtime.select()?;
    let checkpoint = match options.part {
        Part::Decoder | Part::Encoder => Checkpoint::open(&options.folder)?,
        Part::Tokenizer | Part::Template => Checkpoint::without_weights(&options.folder),
    };
    // Kernels hand work to the other threads of their pool, so start inside it as the server does.
    rayon::scope(|_| match options.part {
        Part::Encoder => {
            let encoder = runtime.load_encoder(&checkpoint)?;
            answer_each(|request| {
                let batch: Vec<_> = request.sequences.iter().map(Vec::as_slice).collect();
                options.timed(|| match request.pooled {
                    true => encoder.pooled(&batch, Pool::Sum),
                    false => encoder.token_states(&batch),
                })
            })
        }
        Part::Decoder => {
            decoder::serve(&*runtime.load_decoder(&checkpoint)?, &checkpoint, &options)
        }
        Part::Tokenizer => {
            let tokenizer = Tokenizer::load(&checkpoint)?;
            answer_each(|request| {
                let tokens = request.texts.iter().map(|text| tokenizer.plain(text));
                Ok(Reply { tokens: tokens.collect::<Result<_>>()?, ..Reply::default() })
            })
        }
        Part::Template => print(&ChatTemplate::load(&checkpoint, &Tokenizer::load(&checkpoint)?)?),
    })
}

impl Options {
    fn timed<T: Into<Reply>>(&self, forward: impl FnOnce() -> Result<T>) -> Result<Reply> {
        let waits = || self.count_synchronisations.then(dyad_cuda::synchronisations).transpose();
        let (before, start) = (waits()?, Instant::now());
        let (outcome, seconds) = (forward()?, start.elapsed().as_secs_f64());
        let synchronisations = waits()?.zip(before).map(|(now, then)| now - then);
        Ok(Reply { seconds, synchronisations, ..outcome.into() })
    }
}

fn answer_each(mut run: impl FnMut(Request) -> Result<Reply>) -> Result<()> {
    io::stdin().lines().try_for_each(|line| print(&run(serde_json::from_str(&line?)?)?))
}

fn print(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}
