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
async fn main() -> std::process::ExitCode {
    let Command { options, log } = Command::parse();
    let run = async {
        dyad_service::start_process(&log)?;
        dyad_gateway::run(options).await
    };
    dyad_service::exit_code(run.await)
}
