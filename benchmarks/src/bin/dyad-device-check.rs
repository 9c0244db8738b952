//! The parts of the GPU check that need no comparison with `transformers`. `check_models.py` runs it.

#![expect(clippy::print_stdout, reason = "it reports")]

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use dyad_domain::{ErrorKind, JobSettings, Objective};
use dyad_finetune::rehearse;
use dyad_model::{
    Block, Device, Matrix, Precision, Query, Runtime, SentenceEncoder, Torch, contained, to_matrix,
    unit_rows,
};
use rustix::process::{Resource, Rlimit, setrlimit};
use tch::kind::FLOAT_CPU;
use tch::{Kind, Tensor};

#[derive(Parser)]
enum Check {
    /// Compile the CUDA kernels for an A100 and an H100. This needs NVRTC, and no card
    Compile,
    Run {
        /// A sentence encoder
        folder: PathBuf,
        #[arg(long)]
        device: Device,
    },
}

fn main() -> Result<()> {
    let Check::Run { folder, device } = Check::parse() else {
        for architecture in ["compute_80", "sm_90"] {
            dyad_cuda::compile(architecture)?;
            println!("the CUDA kernels compile for {architecture}");
        }
        return Ok(());
    };
    let runtime = Runtime::select(device, Precision::Bf16)?;
    let torch = runtime.torch().context("bf16 runs on libtorch")?;
    let on_device = SentenceEncoder::load(&folder, runtime)?;
    let on_cpu = SentenceEncoder::load(&folder, Runtime::select(Device::Cpu, Precision::Int8)?)?;
    let mut passed = true;
    let mut report = |name: &str, check: &dyn Fn() -> Result<String>| match contained(check) {
        Ok(figures) => println!("{name}: {figures} ok"),
        Err(error) => {
            println!("{name}: FAILED: {error}");
            passed = false;
        }
    };
    if torch.device.is_cuda() {
        report("flash attention", &|| torch.flash.then(|| "in use".into()).context("not in use"));
    }
    let usual = JobSettings::default();
    for (name, settings) in [
        ("training", usual),
        ("training, clipped", JobSettings { objective: Some(Objective::Clipped), ..usual }),
        ("training, low rank", JobSettings { low_rank: true, ..usual }),
    ] {
        report(name, &|| training(&on_cpu, torch, settings));
    }
    report("out of memory", &|| out_of_memory(&on_device, torch));
    // From here on every wait for the card is counted, and a faulty kernel may spoil the context.
    report("scoring", &|| scoring(torch));
    report("scoring, fused", &|| scoring(runtime.with_kernels()?.torch().context("no libtorch")?));
    ensure!(passed, "a check failed");
    Ok(())
}

fn units(height: usize, width: usize) -> Matrix {
    to_matrix(&unit_rows(&Tensor::randn([height as i64, width as i64], FLOAT_CPU)))
}

/// Several tenants' states, interleaved, in one step.
fn scoring(torch: Torch) -> Result<String> {
    let cuda = torch.device.is_cuda();
    let shapes = [(4, 384), (77, 2048), (1, 384), (if cuda { 10_000 } else { 300 }, 384)];
    let mut blocks = Vec::new();
    for (height, width) in shapes.into_iter().cycle().take(if cuda { 32 } else { 4 }) {
        blocks.push((Block::new(units(height, width), Some(torch))?, width));
    }
    let queries = blocks.iter().cycle().take(2 * blocks.len());
    let mut queries = Vec::from_iter(
        queries.map(|(block, width)| Query::new(block, units(1, *width).into_values())),
    );
    Query::on_device(torch, &queries)?;

    let waits = || cuda.then(dyad_cuda::synchronisations).transpose();
    let (before, began) = (waits()?, Instant::now());
    let found = Query::on_device(torch, &queries)?.concat();
    let (took, waited) = (began.elapsed(), waits()?.zip(before).map(|(now, then)| now - then));
    ensure!(waited.is_none_or(|count| count == 1), "{waited:?} synchronisations, not 1");
    let expected = Vec::from_iter(queries.iter_mut().flat_map(Query::take_products));
    let close =
        found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-4);
    ensure!(close && found.len() == expected.len(), "the products are not the host's");
    Ok(format!("{} states of {} tenants in {took:.2?}", queries.len(), blocks.len()))
}

fn training(encoder: &SentenceEncoder, torch: Torch, settings: JobSettings) -> Result<String> {
    let timed = |device| {
        let began = Instant::now();
        rehearse(encoder, device, settings).map(|rehearsal| (rehearsal, began.elapsed()))
    };
    let (found, took) = timed(torch.device)?;
    let right = found.probabilities.iter().sum::<f64>() / found.probabilities.len() as f64;
    ensure!(right > 0.8, "the right action's held-out probability is only {right:.2}");
    if !torch.device.is_cuda() {
        return Ok(format!("{right:.2} on the right action in {took:.1?}"));
    }
    let (expected, cpu_took) = timed(tch::Device::Cpu)?;
    // Later steps drift apart, as rounding changes the line search.
    let mut first_step = found.losses.iter().zip(&expected.losses).take(2);
    let agree = first_step.all(|(a, b)| (a - b).abs() < 1e-3 * b.abs().max(1.0));
    ensure!(agree, "the losses are {:?}, and {:?} on the CPU", found.losses, expected.losses);
    let gaps = found.probabilities.iter().zip(&expected.probabilities).map(|(a, b)| (a - b).abs());
    let gap = gaps.sum::<f64>() / expected.probabilities.len() as f64;
    ensure!(gap < 0.03, "held-out probabilities are {gap:.3} from the CPU's");
    Ok(format!("{gap:.4} from the CPU's probabilities, in {took:.1?} against {cpu_took:.1?}"))
}

/// Fills the device, and expects a clean error and then the answers from before.
fn out_of_memory(encoder: &SentenceEncoder, torch: Torch) -> Result<String> {
    let cuda = torch.device.is_cuda();
    let windows = vec![&[500; 200][..]; 200];
    let before = encoder.embed(&windows[..2])?;
    if !cuda {
        // The filling is never written to, so it takes only addresses.
        setrlimit(Resource::As, Rlimit { current: Some(32 << 30), maximum: None })?;
    }
    let mut filling = Vec::new();
    // The host must keep enough to report the failure.
    for bytes in (if cuda { 9 } else { 22 }..=32).rev().map(|power| 1i64 << power) {
        let more = || Tensor::f_empty([bytes], (Kind::Uint8, torch.device)).ok();
        filling.extend(std::iter::from_fn(more));
    }
    let mut failures = vec![contained(|| encoder.embed(&windows)).err()];
    if cuda {
        failures.push(contained(|| Block::new(units(10_000, 384), Some(torch))).err());
        failures.push(contained(|| rehearse(encoder, torch.device, Default::default())).err());
    }
    drop(filling);
    for failure in &failures {
        let failure = failure.as_ref().context("work succeeded without memory")?;
        ensure!(failure.kind == ErrorKind::Unavailable, "another error: {failure}");
    }
    ensure!(encoder.embed(&windows[..2])? == before, "the answers have changed");
    Ok("refused, and recovered".into())
}
