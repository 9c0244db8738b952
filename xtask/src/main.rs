//! Sets up, builds, runs and tests Dyad.

mod dashboard;
mod deploy;
mod dist;
mod gpu_check;
mod tools;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

// Every build covers the workspace in the release profile, so that all tasks share one set of
// compiled dependencies.
const BUILD: [&str; 2] = ["--release", "--workspace"];

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install libtorch, PostgreSQL, Redis and Node into `.tools/`, and build the dashboard
    Setup,
    /// Build `dyad` and run it with these arguments (`up` if there are none)
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Check format and lints, and run every test
    Test,
    /// Build an archive that has all that `dyad up` needs but the models
    Dist(dist::Options),
    /// Check the archive and `deploy/`, as `test` does. The arguments are for pytest
    DeployCheck {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Install the last commit from a local git URL, with a clean build, and try it
    InstallCheck,
    /// Refresh `.sqlx/` and `openapi/` after a change to a query, a migration or a route
    Generate,
    /// Measure accuracy and speed on the data sets in a folder (see docs/benchmarks.md)
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build a folder that checks the models on a machine with a GPU and PyTorch 2.11
    GpuCheck,
}

fn main() -> Result<()> {
    let task = Task::parse();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the repository");
    let sh = Shell::new()?;
    sh.change_dir(root);
    tools::RUNTIME.install(root)?;
    dashboard::build(&sh)?;
    let build_dyad = || cmd!(sh, "cargo build {BUILD...} --bin dyad").quiet().run();
    let dyad = root
        .join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
        .join("release/dyad");
    match task {
        Task::Setup => {}
        Task::Run { mut arguments } => {
            build_dyad()?;
            if arguments.is_empty() {
                arguments.push("up".into());
            }
            // In place of this process, so that signals reach it.
            return Err(Command::new(dyad).args(arguments).exec().into());
        }
        Task::Test => test(&sh, &dyad)?,
        Task::Dist(options) => {
            build_dyad()?;
            println!("{}", dist::build(&sh, &dyad, &options)?.display());
        }
        Task::DeployCheck { arguments } => {
            cmd!(sh, "cargo build {BUILD...} --bins").run()?;
            deploy::check(&sh, &dyad, &arguments)?;
        }
        Task::InstallCheck => deploy::check_install(&sh)?,
        Task::Generate => {
            prepare_queries(&sh, &root.join(".sqlx"))?;
            build_dyad()?;
            sh.write_file("openapi/dyad.json", cmd!(sh, "{dyad} openapi").read()? + "\n")?;
        }
        Task::Bench { arguments } => {
            let python = tools::PYTHON.install(root)?.join("bin/python");
            cmd!(sh, "{python} -m pip install --quiet -r benchmarks/requirements.txt").run()?;
            cmd!(sh, "cargo build {BUILD...} --bins").run()?;
            let mut bench = Command::new(python);
            bench.arg(root.join("benchmarks/decisions.py")).arg("--dyad").arg(dyad).args(arguments);
            return Err(bench.exec().into());
        }
        Task::GpuCheck => gpu_check::build(&sh)?,
    }
    Ok(())
}

fn test(sh: &Shell, dyad: &Path) -> Result<()> {
    let python = tools::PYTHON.install(&sh.current_dir())?.join("bin");
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "cargo clippy {BUILD...} --all-targets -- -D warnings").run()?;
    for package in ["xtask", "installer"] {
        cmd!(sh, "cargo fmt --manifest-path {package}/Cargo.toml --check").run()?;
        cmd!(sh, "cargo clippy --manifest-path {package}/Cargo.toml --all-targets -- -D warnings")
            .env("INSTALLER_ARCHIVE", "/dev/null")
            .run()?;
    }
    cmd!(sh, "{python}/python -m pip install --quiet -r tests/clients/requirements.txt").run()?;
    cmd!(sh, "{python}/ruff format --check benchmarks examples tests").run()?;
    cmd!(sh, "{python}/ruff check benchmarks examples tests").run()?;
    cmd!(sh, "{python}/mypy benchmarks examples").run()?;
    check_typescript(sh)?;

    cmd!(sh, "cargo build {BUILD...} --bins").run()?;
    gpu_check::compile_kernels(sh, dyad)?;
    let forward = dyad.with_file_name("dyad-forward");
    for weights in ["small", "real"] {
        cmd!(sh, "{python}/python benchmarks/check_models.py --weights {weights} --device cpu --forward {forward}").run()?;
    }
    tools::S3.install(&sh.current_dir())?;
    // The servers under test share the cores, so none may spin, and they often wait on a timer.
    let _passive = sh.push_env("OMP_WAIT_POLICY", "passive");
    let threads = (std::thread::available_parallelism()?.get() + 1).to_string();
    cmd!(sh, "cargo test {BUILD...} -- --test-threads {threads}").run()?;
    deploy::check(sh, dyad, &[])?;
    dashboard::test(sh)
}

/// Also installs the packages that `tests/sdks.rs` runs.
fn check_typescript(sh: &Shell) -> Result<()> {
    let (sh, install) = (dashboard::node_shell(sh, ".")?, dashboard::NPM_CI);
    cmd!(sh, "npm run --prefix frontend check").run()?;
    cmd!(sh, "npm {install...}").run()?;
    cmd!(sh, "node_modules/.bin/tsc --noEmit").run()?;
    Ok(cmd!(sh, "node_modules/.bin/oxlint --deny-warnings examples tests/clients").run()?)
}

/// Compiles the store against a migrated database, which makes sqlx describe each query in `folder`.
fn prepare_queries(sh: &Shell, folder: &Path) -> Result<()> {
    sh.remove_path(folder)?;
    sh.create_dir(folder)?;
    let script = r#"
        for migration in migrations/*.sql; do
            .tools/runtime/bin/psql --quiet --set ON_ERROR_STOP=1 "$DATABASE_URL" --file "$migration"
        done
        touch crates/store/src/lib.rs
        SQLX_OFFLINE=false cargo build --release --workspace --bin dyad-registry"#;
    cmd!(sh, "cargo build {BUILD...} --example with_postgres").run()?;
    Ok(cmd!(sh, "target/release/examples/with_postgres {script}")
        .env("SQLX_OFFLINE_DIR", folder)
        .quiet()
        .run()?)
}
