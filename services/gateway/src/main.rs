//! `dyad gateway` as a binary of its own, without libtorch.

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
struct Command {
    #[command(flatten)]
    options: dyad_gateway::Options,
    #[command(flatten)]
    log: dyad_service::LogOptions,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    dyad_service::start_process(&command.log)?;
    dyad_gateway::run(command.options).await
}
