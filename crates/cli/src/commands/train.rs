//! `dyad train`: runs a job, and tells what the gate found.

use anyhow::{Result, bail};
use dyad_domain::report::Verdict;
use dyad_domain::{EnvironmentName, Job, JobStatus, Promote};
use serde_json::json;

use super::word;
use crate::client::{Client, ClientOptions, POLL_INTERVAL};
use crate::output::progress_bar;

/// 1 is a failure, and 2 is a mistake in the arguments.
const NOT_PROMOTED: u8 = 3;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if the adapter was promoted (with `--promote never`, if the \
                        gate passed), 3 if it was not, and 1 if the job failed.")]
pub(crate) struct Options {
    environment: EnvironmentName,
    /// `auto` promotes if the gate passes
    #[arg(long, default_value = "auto", value_parser = ["auto", "always", "never"])]
    promote: String,
    /// For rewards. The default is chosen from the data
    #[arg(long, value_parser = ["cross_entropy", "likelihood", "graded", "clipped"])]
    objective: Option<String>,
    /// Leave the language block out, which is quicker
    #[arg(long)]
    no_language: bool,
    /// Also train low-rank updates of the action encoder's backbone
    #[arg(long)]
    low_rank: bool,
    /// For an agent. The default is `gigpo`
    #[arg(long, value_parser = ["grpo", "gigpo"])]
    advantage: Option<String>,
    /// For an agent: also train a low-rank update of the language model
    #[arg(long)]
    joint: bool,
    /// The share of live traffic for a canary. With 0 the gate starts none
    #[arg(long, value_name = "SHARE")]
    canary_share: Option<f64>,
    /// Start the job and return
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    client: ClientOptions,
}

/// Returns the exit status.
pub(crate) async fn run(options: Options) -> Result<u8> {
    let (client, name) = (options.client.connect()?, options.environment);
    let mut settings = json!({
        "promote": options.promote, "objective": options.objective, "language": !options.no_language,
        "low_rank": options.low_rank, "advantage": options.advantage, "joint": options.joint,
    });
    if let Some(share) = options.canary_share {
        settings["canary_share"] = share.into();
    }
    client.await_ready(&name).await?;
    let job: Job =
        client.call(client.post_once(&format!("environments/{name}/jobs")).json(&settings)).await?;
    if options.no_wait {
        return client.report(&job, format!("Started {}.", job.id)).map(|()| 0);
    }
    let job = watch(&client, job).await?;
    client.report(&job, describe(&job))?;
    let Some(report) = job.report.filter(|_| job.status == JobStatus::Succeeded) else {
        bail!("{}", job.error.as_deref().unwrap_or("the job was cancelled"));
    };
    let passed = job.settings.promote == Promote::Never && report.gate.verdict == Verdict::Better;
    Ok(if job.promoted || passed { 0 } else { NOT_PROMOTED })
}

async fn watch(client: &Client, mut job: Job) -> Result<Job> {
    let bar = progress_bar(0, "queued")?;
    while job.finished_at.is_none() {
        if let Some(progress) = job.progress {
            if bar.message() != word(progress.stage) {
                bar.reset_eta();
                bar.set_message(word(progress.stage));
            }
            bar.set_length(progress.total as u64);
            bar.set_position(progress.done as u64);
        }
        bar.tick();
        tokio::time::sleep(POLL_INTERVAL).await;
        job = client.get(&format!("jobs/{}", job.id)).await?;
    }
    Ok(job)
}

fn describe(job: &Job) -> String {
    let mut lines = vec![("Job", format!("{} {}", job.id, word(job.status)))];
    if let Some(report) = &job.report {
        let (training, gate) = (&report.training, &report.gate);
        let learned = match &report.episodes {
            Some(played) => format!("{} episodes in {} groups", training.rewards, played.groups),
            None => format!("{} labels and {} rewards", training.labels, training.rewards),
        };
        lines.push(("Learned", learned));
        lines.extend(gate.comparison.map(|held_out| {
            let [before, after] = [held_out.before, held_out.after].map(|share| 100.0 * share);
            (
                "Held out",
                format!("{before:.1}% before and {after:.1}% after, on {} rows", held_out.rows),
            )
        }));
        lines.push(("Verdict", gate.reason.clone()));
    }
    let fate = if job.promoted { "is promoted" } else { "is not promoted" };
    lines.extend(job.adapter.map(|adapter| ("Adapter", format!("{adapter} {fate}"))));
    lines.extend(
        job.follow_up.map(|next| ("Follow-up", format!("{next} goes on with the language block"))),
    );
    Vec::from_iter(lines.iter().map(|(label, text)| format!("{label:<11}{text}"))).join("\n")
}
