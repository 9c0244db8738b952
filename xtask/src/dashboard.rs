//! Builds and tests `frontend/`.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools;

pub const NPM_CI: [&str; 5] =
    ["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"];

/// A shell in `folder` that finds Node first. npm's programs are scripts that look for it on the path.
pub fn node_shell(sh: &Shell, folder: &str) -> Result<Shell> {
    let (node, shell) = (tools::NODE.install(&sh.current_dir())?.join("bin"), sh.clone());
    shell.set_var("PATH", format!("{}:{}", node.display(), sh.var("PATH")?));
    shell.change_dir(folder);
    Ok(shell)
}

/// Does nothing while the build is current, because the gateway is compiled again after each.
pub fn build(sh: &Shell) -> Result<()> {
    let sh = node_shell(sh, "frontend")?;
    let is_stale = |built: &str, sources: &[&str]| {
        // Each check writes the types again, from `openapi/`.
        let newer =
            cmd!(sh, "find {sources...} -type f ! -name schema.d.ts -newer {built} -print -quit");
        anyhow::Ok(!sh.path_exists(built) || !newer.read()?.is_empty())
    };
    if is_stale("node_modules/.package-lock.json", &["package-lock.json"])? {
        cmd!(sh, "npm {NPM_CI...}").quiet().run()?;
    }
    let sources =
        ["src", "public", "index.html", "vite.config.ts", "package-lock.json", "../openapi"];
    if is_stale("dist/index.html", &sources)? {
        // Standard output belongs to the command that `cargo xtask run` starts.
        eprintln!("Building the dashboard");
        cmd!(sh, "npm run --silent build").quiet().ignore_stdout().run()?;
    }
    Ok(())
}

pub fn test(sh: &Shell) -> Result<()> {
    let sh = node_shell(sh, "frontend")?;
    let runs = |name: &str| cmd!(sh, "{name} --version").quiet().ignore_stderr().run().is_ok();
    let browsers = ["chromium", "chromium-browser", "google-chrome"];
    if sh.var_os("DYAD_CHROMIUM").is_none() && !browsers.into_iter().any(runs) {
        let install = "apt-get update --quiet=2 && apt-get install --yes --quiet=2 chromium";
        let installed = cmd!(sh, "sh -c {install}").env("DEBIAN_FRONTEND", "noninteractive").run();
        installed.context("the dashboard's tests need `chromium` on the path; install it")?;
    }
    Ok(cmd!(sh, "npm test").run()?)
}
