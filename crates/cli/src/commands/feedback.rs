//! `dyad feedback`: says what came of a decision.

use anyhow::Result;
use dyad_domain::Feedback;
use serde_json::json;

use crate::client::ClientOptions;

#[derive(clap::Args)]
#[command(
    override_usage = "dyad feedback [OPTIONS] <DECISION> <ACTION|--none-fits|--reward <REWARD>>"
)]
#[command(group = clap::ArgGroup::new("outcome").required(true).multiple(true))]
pub(crate) struct Options {
    /// The decision's id
    decision: String,
    /// The action that was right
    #[arg(group = "outcome")]
    action: Option<String>,
    /// No action was right
    #[arg(long, group = "outcome", conflicts_with = "action")]
    none_fits: bool,
    /// What the answer earned: from 0 to 1, unless the environment has a `reward_range`
    #[arg(long, group = "outcome", allow_negative_numbers = true)]
    reward: Option<serde_json::Number>,
    #[command(flatten)]
    client: ClientOptions,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let mut body = json!({"decision_id": options.decision, "reward": options.reward});
    if options.none_fits || options.action.is_some() {
        body["correct_action"] = json!(options.action);
    }
    let client = options.client.connect()?;
    let feedback: Feedback = client.call(client.post_once("feedback").json(&body)).await?;
    client.report(&feedback, format!("Stored for `{}`.", feedback.environment))
}
