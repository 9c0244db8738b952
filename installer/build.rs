//! Runs `cargo xtask dist`, for the program to embed the archive.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

fn main() -> Result<()> {
    let sh = Shell::new()?;
    // An archive that is built already, which spares lints the build.
    println!("cargo::rerun-if-env-changed=INSTALLER_ARCHIVE");
    let archive = match sh.var_os("INSTALLER_ARCHIVE") {
        Some(path) => path.into(),
        None => build_archive(&sh)?,
    };
    let mut digest = DefaultHasher::new();
    digest.write(&fs::read(&archive)?);
    println!("cargo::rustc-env=ARCHIVE={}", archive.display());
    println!("cargo::rustc-env=ARCHIVE_DIGEST={:016x}", digest.finish());
    Ok(())
}

/// Works in a copy of the repository, because cargo keeps its checkout and removes `OUT_DIR`.
fn build_archive(sh: &Shell) -> Result<PathBuf> {
    let out = PathBuf::from(sh.var("OUT_DIR")?);
    let (source, target) = (out.join("source"), out.join("target"));
    sh.remove_path(&source)?;
    cmd!(sh, "git -C .. checkout-index --all --prefix={source}/").run()?;

    let mut dist = Command::new(sh.var("CARGO")?);
    dist.args(["xtask", "dist"]).current_dir(&source);
    // The user's own build folder would be locked by the cargo that waits for this script.
    dist.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &target);
    dist.env("CARGO_INCREMENTAL", "0").env_remove("LIBTORCH").env_remove("DYAD_TOOLS");
    // Cargo shows nothing of a build script until it has failed, and this one takes many minutes.
    if let Ok(terminal) = File::options().write(true).open("/dev/tty") {
        dist.stderr(terminal);
    }
    ensure!(dist.status()?.success(), "`cargo xtask dist` failed");
    let is_archive = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "zst");
    sh.read_dir(target.join("dist"))?.into_iter().find(is_archive).context("it left no archive")
}
