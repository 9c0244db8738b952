//! Runs one network on token ids and times it. `check_models.py` compares it with `transformers`.
//!
//! Each line of standard input is a [`Request`], and gets a line with a [`Reply`].

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use dyad_model::checkpoint::Checkpoint;
use dyad_model::networks::{Continuation, Pool};
use dyad_model::{Matrix, RuntimeOptions};
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Options {
    network: Network,
    folder: PathBuf,
    #[command(flatten)]
    runtime: RuntimeOptions,
    /// Say in each reply how often the pass waited for the card
    #[arg(long)]
    count_synchronisations: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Network {
    Decoder,
    Encoder,
}

#[derive(Deserialize)]
struct Request {
    /// For a decoder, the cached tokens before each sequence.
    #[serde(default)]
    prefixes: Vec<Vec<u32>>,
    sequences: Vec<Vec<u32>>,
    /// For an encoder, the sum of each sequence's states in place of them all.
    #[serde(default)]
    pooled: bool,
}

#[derive(Serialize)]
struct Reply {
    states: Vec<Vec<f32>>,
    /// The forward pass alone, without the prefixes.
    seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    synchronisations: Option<u64>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let runtime = options.runtime.select()?;
    let checkpoint = Checkpoint::open(&options.folder)?;
    // Kernels hand work to the other threads of their pool, so start inside it as the server does.
    rayon::scope(|_| match options.network {
        Network::Encoder => {
            let encoder = runtime.load_encoder(&checkpoint)?;
            answer_each(|request| {
                let batch: Vec<_> = request.sequences.iter().map(Vec::as_slice).collect();
                options.timed(|| match request.pooled {
                    true => encoder.pooled(&batch, Pool::Sum),
                    false => encoder.token_states(&batch),
                })
            })
        }
        Network::Decoder => {
            let decoder = runtime.load_decoder(&checkpoint)?;
            let (mut cached_tokens, mut cached) = (Vec::new(), Vec::new());
            answer_each(|request| {
                if request.prefixes != cached_tokens {
                    cached = request
                        .prefixes
                        .iter()
                        .map(|tokens| {
                            // In two steps, as for a state that several questions share.
                            let (first, rest) = tokens.split_at(tokens.len() / 2);
                            let first = decoder.prefill(None, first, &|| true)?;
                            decoder.prefill(Some(&first), rest, &|| true)
                        })
                        .collect::<Result<_>>()?;
                    cached_tokens = request.prefixes;
                }
                let pairs = cached.iter().cycle().zip(&request.sequences);
                let batch: Vec<_> =
                    pairs.map(|(prefix, tokens)| Continuation { prefix, tokens }).collect();
                options.timed(|| decoder.last_states(&batch, &|| true))
            })
        }
    })
}

impl Options {
    fn timed(&self, forward: impl FnOnce() -> Result<Matrix>) -> Result<Reply> {
        let waits = || self.count_synchronisations.then(dyad_cuda::synchronisations).transpose();
        let (before, start) = (waits()?, Instant::now());
        let (states, seconds) = (forward()?, start.elapsed().as_secs_f64());
        let synchronisations = waits()?.zip(before).map(|(now, then)| now - then);
        Ok(Reply { states: states.rows().map(Vec::from).collect(), seconds, synchronisations })
    }
}

fn answer_each(mut run: impl FnMut(Request) -> Result<Reply>) -> Result<()> {
    for line in io::stdin().lines() {
        let reply = serde_json::to_string(&run(serde_json::from_str(&line?)?)?)?;
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}
