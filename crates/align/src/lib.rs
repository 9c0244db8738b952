//! `dyad align`: the paper's alignment stage. Both networks stay frozen. It fits how the terms of
//! an untrained logit are weighed, and trains the projector, by cross-entropy on many small tasks.
//! Every figure is from tasks whose actions and states it never trained on.

mod projector;
mod reading;
mod tasks;
mod weights;

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use dyad_model::{
    ActionEncoder, Alignment, AlignmentSettings, Backbone, BackboneOptions, Descriptions, Layout,
    Terms, to_matrix,
};
use indicatif::ProgressIterator;
use projector::{PoolingKind, Training};
use reading::{Read, Reader};
use tasks::Task;
use tch::Tensor;
use weights::{Figures, as_tensor};

#[derive(clap::Args)]
pub struct Options {
    /// Files with a task on each line, and folders with `actions.json` and `train.jsonl`
    #[arg(required = true)]
    tasks: Vec<PathBuf>,
    /// The file to write, for `--alignment`
    #[arg(long)]
    out: PathBuf,
    /// The frozen network that reads each action for the projector
    #[arg(long, default_value = "sentence")]
    action_encoder: ActionEncoder,
    #[arg(long, default_value = "mean")]
    pooling: PoolingKind,
    #[arg(long, default_value = "natural")]
    descriptions: Descriptions,
    /// Also report the other poolings and formats
    #[arg(long)]
    ablations: bool,
    /// Keep the language model's outputs in this folder, for the next run
    #[arg(long)]
    cache: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Models")]
    backbone: BackboneOptions,
}

/// Writes the alignment, and returns its figures as a Markdown table.
pub async fn run(options: Options) -> Result<String> {
    let mut tasks = Vec::new();
    for path in &options.tasks {
        tasks.extend(if path.is_dir() {
            vec![tasks::public(path)?]
        } else {
            tasks::written(path)?
        });
    }
    let folder = std::path::absolute(&options.out)?.with_file_name("");
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let runtime = options.backbone.runtime.select()?;
    let backbone = options.backbone.source("none").load(runtime, Vec::new()).await?;
    // Kernels hand work to the other threads of their pool, so this starts inside it.
    tokio::task::spawn_blocking(move || rayon::scope(|_| align(&options, &backbone, &tasks)))
        .await?
}

fn align(options: &Options, backbone: &Backbone, tasks: &[Task]) -> Result<String> {
    tracing::info!("reading {} tasks", tasks.len());
    let (mut reader, mut read) = (Reader::new(backbone, options.cache.as_deref())?, Vec::new());
    for task in tasks.iter().progress() {
        read.extend(reader.read(task)?);
    }
    let of_layout =
        |layout: Layout| Vec::from_iter(read.iter().filter(|task| task.layout == layout));
    let large = of_layout(Layout::Keywords);
    ensure!(
        [false, true].iter().all(|side| large.iter().any(|task| task.validates == *side)),
        "there are too few tasks with more than 10 actions to train on some and validate on others"
    );
    let mut report = Report::new();
    for layout in Layout::ALL {
        report.add(
            &format!("{layout:?}, unaligned"),
            &of_layout(layout),
            layout.usual_weights(),
            None,
        )?;
    }

    let trained =
        Vec::from_iter(large.iter().filter(|task| !task.validates).map(|task| &task.hidden));
    let centre = Tensor::cat(&trained, 0).mean_dim(0, true, None);
    for task in &large {
        let mut words = task.terms.select(2, Terms::from_array([0, 1, 2, 3, 4, 5, 6, 7]).words);
        words -= centre.matmul(&task.words.tr());
    }
    let mut weights = Layout::ALL.map(Layout::usual_weights);
    for (layout, weights) in Layout::ALL.into_iter().zip(&mut weights) {
        let tasks = of_layout(layout);
        let training = Vec::from_iter(tasks.iter().copied().filter(|task| !task.validates));
        report.add(
            &format!("{layout:?}, weighted and centred"),
            &tasks,
            weights::fit(layout, &training)?,
            None,
        )?;
        // So few numbers cannot overfit, so the ones that are kept have seen every task.
        *weights = weights::fit(layout, &tasks)?;
    }

    let of_large = weights[Layout::Keywords as usize];
    let before = Vec::from_iter(large.iter().map(|task| task.terms.matmul(&as_tensor(of_large))));
    let mut project = |variant: (PoolingKind, Descriptions)| {
        tracing::info!("training the projector: {variant:?}");
        let training = Training::new((backbone, options.action_encoder), &large, &centre, variant)?;
        let projection = training.train(&before)?;
        let name = format!("Keywords, projector: {:?}, {:?}", variant.0, variant.1);
        report.add(&name, &large, of_large, Some(training.logits(&projection)?))?;
        anyhow::Ok(projection)
    };
    let chosen = (options.pooling, options.descriptions);
    let projection = project(chosen)?;
    let alignment = Alignment {
        settings: AlignmentSettings {
            backbone: backbone.digest,
            encoder: options.action_encoder,
            descriptions: chosen.1,
            weights,
        },
        centre: to_matrix(&centre),
        pooling: Arc::new(projection.pooling.map(to_matrix)),
        projector: to_matrix(&projection.projector),
    };
    let written = fs::write(&options.out, alignment.to_bytes()?);
    written.with_context(|| format!("cannot write {}", options.out.display()))?;

    for &descriptions in Descriptions::value_variants().iter().filter(|_| options.ablations) {
        for &pooling in
            PoolingKind::value_variants().iter().filter(|&&own| (own, descriptions) != chosen)
        {
            project((pooling, descriptions))?;
        }
    }
    Ok(report.0)
}

struct Report(String);

impl Report {
    fn new() -> Self {
        Self(
            "| Model | Rows | Accuracy | Loss | Language block alone |\n|---|---|---|---|---|\n"
                .into(),
        )
    }

    /// `projected` is what the projector adds to each task's logits.
    fn add(
        &mut self,
        name: &str,
        tasks: &[&Read],
        weights: Terms<f32>,
        projected: Option<Vec<Tensor>>,
    ) -> Result<()> {
        let [both, alone] =
            [weights, Terms { sentence: 0.0, lexical: 0.0, ..weights }].map(|weights| {
                let logits = tasks.iter().enumerate().map(|(index, task)| {
                    let logits = task.terms.matmul(&as_tensor(weights));
                    projected.iter().fold(logits, |logits, projected| logits + &projected[index])
                });
                Figures::of(tasks, logits)
            });
        let rows: usize =
            tasks.iter().filter(|task| task.validates).map(|task| task.labels.numel()).sum();
        if rows > 0 {
            let [accuracy, alone] = [both, alone].map(|figures| 100.0 * figures.accuracy);
            writeln!(
                self.0,
                "| {name} | {rows} | {accuracy:.1} | {:.3} | {alone:.1} |",
                both.loss
            )?;
        }
        Ok(())
    }
}
