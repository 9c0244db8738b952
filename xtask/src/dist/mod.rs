//! Builds the archive: `bin/dyad`, and beside it all that `dyad up` needs but the models.

mod licences;
mod runtime;

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

#[derive(clap::Args)]
pub struct Options {
    /// The level of zstd's compression, from 1 to 19
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u8).range(1..=19))]
    pub level: u8,
}

/// Fills `dist/dyad/` in the build folder, and returns the archive of it that lies beside it.
pub fn build(sh: &Shell, dyad: &Path, options: &Options) -> Result<PathBuf> {
    let root = sh.current_dir();
    let out = dyad.ancestors().nth(2).expect("it is in the build folder").join("dist");
    sh.remove_path(&out)?;
    let (bundle, prefix) = (sh.create_dir(out.join("dyad"))?, out.join("prefix"));

    let binary = sh.create_dir(bundle.join("bin"))?.join("dyad");
    let patchelf = tools::PATCHELF.install(&root)?.join("bin/patchelf");
    cmd!(sh, "strip -o {binary} {dyad}").quiet().run()?;
    cmd!(sh, "{patchelf} --set-rpath '$ORIGIN/../runtime/lib' {binary}").quiet().run()?;

    let packages = tools::RUNTIME.install_neutral_copy(&root, &prefix)?;
    let files = runtime::select(sh, &prefix, &binary)?;
    runtime::copy(sh, &prefix, &files, &bundle.join("runtime"))?;
    let used = packages.iter().filter(|package| package.files.iter().any(|f| files.contains(f)));
    licences::collect(sh, used, &prefix, &bundle.join("licences"))?;
    sh.copy_file("LICENSE", &bundle)?;
    sh.remove_path(prefix)?;

    let version = cmd!(sh, "{binary} --version").read()?.replace(' ', "-");
    let archive = out.join(format!("{version}-linux-{}.tar.zst", std::env::consts::ARCH));
    // MKL's kernels for different CPUs have much in common, which a long window finds.
    let zstd = format!("zstd -{} --long -T0", options.level);
    let path = format!("{}/bin:{}", tools::RUNTIME.install(&root)?.display(), sh.var("PATH")?);
    let tar = cmd!(sh, "tar --create --file {archive} --use-compress-program {zstd}");
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go-w,a+rX"])
        .arg("--directory")
        .args([out.as_path(), Path::new("dyad")])
        .env("PATH", path)
        .quiet()
        .run()?;
    Ok(archive)
}
