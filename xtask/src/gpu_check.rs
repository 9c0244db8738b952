//! Builds `target/gpu-check/`, which runs on any machine that has PyTorch 2.11 and `transformers`.
//! Building needs no GPU.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

const TORCH: &str = "torch==2.11.0";
/// The release of tch for that PyTorch.
const TCH: &str = "0.24.0";
const PROGRAMS: [&str; 4] = ["dyad", "dyad-device-check", "dyad-forward", "dyad-load"];

/// Compiles the CUDA kernels, which needs no GPU. `dyad` is among the built binaries.
pub fn compile_kernels(sh: &Shell, dyad: &Path) -> Result<()> {
    let nvrtc = tools::NVRTC.install(&sh.current_dir())?.join("lib");
    let check = dyad.with_file_name("dyad-device-check");
    Ok(cmd!(sh, "{check} compile").env("LD_LIBRARY_PATH", nvrtc).run()?)
}

pub fn build(sh: &Shell) -> Result<()> {
    let root = sh.current_dir();
    let wheel = root.join(".tools/torch-cuda");
    if !wheel.join("torch").exists() {
        let python = tools::PYTHON.install(&root)?.join("bin/python");
        cmd!(sh, "{python} -m pip install --no-deps --no-compile --target {wheel} {TORCH}")
            .run()?;
    }

    // A workspace of links with its own lock file, so that the older tch never reaches the real one.
    let workspace = root.join("target/gpu-workspace");
    sh.create_dir(&workspace)?;
    let members =
        ["benchmarks", "crates", "frontend", "kernels", "services", "tests", ".sqlx", "migrations"];
    let members = members.map(|name| root.join(name));
    cmd!(sh, "ln -sf {members...} {workspace}").quiet().run()?;
    for file in ["Cargo.toml", "Cargo.lock"] {
        sh.copy_file(file, &workspace)?;
    }
    {
        let _inside = sh.push_dir(&workspace);
        cmd!(sh, "cargo update tch --precise {TCH}").run()?;
        let programs = PROGRAMS.map(|name| format!("--bin={name}"));
        let build = cmd!(sh, "cargo build --release --workspace {programs...} --target-dir target");
        build.env("LIBTORCH", wheel.join("torch")).run()?;
    }

    let bundle = sh.create_dir("target/gpu-check")?;
    for program in PROGRAMS {
        cmd!(sh, "strip -o {bundle}/{program} {workspace}/target/release/{program}")
            .quiet()
            .run()?;
    }
    let scripts = ["check_models.py", "check_server.py", "checks", "server.py"];
    let scripts = scripts.map(|name| root.join("benchmarks").join(name));
    cmd!(sh, "cp -r {scripts...} {bundle}").quiet().run()?;
    println!("On the machine with the GPU, run: python target/gpu-check/check_models.py");
    Ok(())
}
