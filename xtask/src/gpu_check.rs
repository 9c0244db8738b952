//! Builds `target/gpu-check/`, which runs on any machine that has PyTorch 2.11 and `transformers`.
//! Building needs no GPU.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

const TORCH: &str = "torch==2.11.0";
/// The release of tch for that PyTorch.
const TCH: &str = "0.24.0";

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
    let members = ["benchmarks", "crates", "kernels", "services"].map(|name| root.join(name));
    cmd!(sh, "ln -sf {members...} {workspace}").quiet().run()?;
    for file in ["Cargo.toml", "Cargo.lock"] {
        sh.copy_file(file, &workspace)?;
    }
    {
        let _inside = sh.push_dir(&workspace);
        cmd!(sh, "cargo update tch --precise {TCH}").run()?;
        let build = cmd!(sh, "cargo build --release --package dyad-benchmarks --target-dir target");
        build
            .env("LIBTORCH", wheel.join("torch"))
            .env("CARGO_PROFILE_RELEASE_STRIP", "true")
            .run()?;
    }

    let bundle = sh.create_dir("target/gpu-check")?;
    sh.copy_file(workspace.join("target/release/dyad-forward"), &bundle)?;
    sh.copy_file("benchmarks/check_models.py", &bundle)?;
    println!("On the machine with the GPU, run: python target/gpu-check/check_models.py");
    Ok(())
}
