//! Checks the packages and `deploy/`, through the tests in `tests/deploy/`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::{dist, tools};

/// `dyad` is among the built binaries. `arguments` are for pytest.
pub fn check(sh: &Shell, dyad: &Path, arguments: &[String]) -> Result<()> {
    let root = sh.current_dir();
    let archive = dist::build(sh, dyad, &dist::Options { level: 1 })?;
    let programs = [
        dyad.parent().expect("it is in a folder").into(),
        tools::DEPLOY.install(&root)?.join("bin"),
        tools::PYTHON.install(&root)?.join("bin"),
        tools::RUNTIME.install(&root)?.join("bin"),
        tools::S3.install(&root)?.join("bin"),
        promtool(sh)?,
    ];
    let path = sh.var("PATH")?;
    let path = std::env::join_paths(programs.into_iter().chain(std::env::split_paths(&path)))?;
    pytest(sh, "tests/deploy", &archive)?.args(arguments).env("PATH", path).run()?;
    // It is large, and too loosely packed to ship.
    Ok(sh.remove_path(archive.parent().expect("it is in a folder"))?)
}

/// Installs the last commit as a user would, and tries it once its sources and build are gone.
pub fn check_install(sh: &Shell) -> Result<()> {
    let folder = sh.current_dir().join("target/install-check");
    sh.remove_path(&folder)?;
    let (home, clone) = (sh.create_dir(folder.join("cargo"))?, folder.join("dyad.git"));
    let usual_home = PathBuf::from(sh.var("CARGO_HOME")?);
    // Only the downloaded crates and the settings for finding them are shared.
    let shared = ["registry", "config.toml"].map(|name| usual_home.join(name));
    cmd!(sh, "ln --symbolic {shared...} {home}").quiet().run()?;
    cmd!(sh, "git clone --quiet --bare . {clone}").run()?;
    cmd!(sh, "cargo install --locked --git file://{clone} dyad-installer --root {folder}")
        .env("CARGO_HOME", &home)
        .env_remove("CARGO_TARGET_DIR")
        .run()?;
    sh.remove_path(home)?;
    sh.remove_path(clone)?;
    pytest(sh, "tests/deploy/test_package.py", &folder.join("bin/dyad"))?.run()?;
    Ok(sh.remove_path(folder)?)
}

fn pytest<'a>(sh: &'a Shell, tests: impl AsRef<OsStr>, package: &Path) -> Result<Cmd<'a>> {
    let python = tools::PYTHON.install(&sh.current_dir())?.join("bin/python");
    cmd!(sh, "{python} -m pip install --quiet -r tests/deploy/requirements.txt").run()?;
    Ok(cmd!(sh, "{python} -m pytest {tests} --package={package}"))
}

/// The folder for `promtool`. conda-forge lacks it, so unless it is on the path it is taken out of
/// Debian's package, which would start a server if it were installed.
fn promtool(sh: &Shell) -> Result<PathBuf> {
    let folder = sh.current_dir().join(".tools/promtool");
    let on_path = cmd!(sh, "promtool --version").quiet().ignore_stdout().run().is_ok();
    if !on_path && !sh.path_exists(folder.join("usr/bin/promtool")) {
        let _inside = sh.push_dir(sh.create_dir(&folder)?);
        let script = "apt-get update --quiet=2
            apt-get download promtool 2>/dev/null || apt-get download prometheus &&
            dpkg-deb --fsys-tarfile *.deb | tar --extract ./usr/bin/promtool && rm *.deb";
        let unpacked = cmd!(sh, "sh -c {script}").quiet().run();
        unpacked.context("the alert rules' tests need `promtool` on the path; install it")?;
    }
    Ok(folder.join("usr/bin"))
}
