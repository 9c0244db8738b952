//! Installs programs and libraries from conda-forge into `.tools/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rattler::install::{IndicatifReporter, Installer};
use rattler_conda_types::{
    Channel, ChannelConfig, GenericVirtualPackage, MatchSpec, ParseStrictness, PrefixRecord, Subdir,
};
use rattler_repodata_gateway::Gateway;
use rattler_solve::resolvo::Solver;
use rattler_solve::{SolverImpl, SolverTask};
use rattler_virtual_packages::{VirtualPackage, VirtualPackageOverrides};

/// Where the packages in an archive believe they are. It is as long as the prefix that they were
/// built for, because Postgres finds its files from its own path only at that length.
pub fn neutral_prefix() -> String {
    format!("{:_<255}", "/nonexistent/")
}

pub struct Toolset {
    name: &'static str,
    packages: &'static [&'static str],
}

/// What building and running Dyad needs.
pub const RUNTIME: Toolset = Toolset {
    name: "runtime",
    packages: &["libtorch=2.13.0=cpu_*", "postgresql=17", "redis-server=8"],
};

/// Tells the archive's `dyad` where its libraries are.
pub const PATCHELF: Toolset = Toolset { name: "patchelf", packages: &["patchelf"] };

/// Renders the chart and the Compose file.
pub const DEPLOY: Toolset =
    Toolset { name: "deploy", packages: &["kubernetes-helm=4", "docker-compose=5"] };

/// What the comparisons with `transformers` and the Python SDKs need.
pub const PYTHON: Toolset = Toolset {
    name: "python",
    packages: &["python=3.12", "pytorch=2.13.0=cpu_*", "transformers=5", "ruff", "mypy", "pip"],
};

/// What the dashboard and the JavaScript SDKs need. It runs TypeScript as it is.
pub const NODE: Toolset = Toolset { name: "node", packages: &["nodejs=26"] };

/// An S3 server for the tests.
pub const S3: Toolset = Toolset { name: "s3", packages: &["seaweedfs"] };

/// Compiles the CUDA kernels.
pub const NVRTC: Toolset = Toolset { name: "nvrtc", packages: &["cuda-nvrtc=13.0"] };

impl Toolset {
    /// Does nothing if these packages are installed already. Returns their prefix.
    pub fn install(&self, root: &Path) -> Result<PathBuf> {
        let prefix = root.join(".tools").join(self.name);
        // Packages record their prefix, so a moved checkout needs them again.
        let (stamp, wanted) =
            (prefix.join(".installed"), format!("{} {:?}", prefix.display(), self.packages));
        if fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
            eprintln!(
                "Installing {} from conda-forge into {}",
                self.packages.join(", "),
                prefix.display()
            );
            if prefix.exists() {
                fs::remove_dir_all(&prefix)?;
            }
            tokio::runtime::Runtime::new()?.block_on(self.solve_and_link(&prefix))?;
            fs::write(stamp, wanted)?;
        }
        Ok(prefix)
    }

    /// Installs the very same packages into `prefix`, with no path of this machine in them.
    pub fn install_neutral_copy(&self, root: &Path, prefix: &Path) -> Result<Vec<PrefixRecord>> {
        let installed: Vec<PrefixRecord> = PrefixRecord::collect_from_prefix(&self.install(root)?)?;
        let records = Vec::from_iter(installed.into_iter().map(|package| package.repodata_record));
        let installer = Installer::new().with_alternative_target_prefix(neutral_prefix());
        tokio::runtime::Runtime::new()?.block_on(installer.install(prefix, records))?;
        Ok(PrefixRecord::collect_from_prefix(prefix)?)
    }

    async fn solve_and_link(&self, prefix: &Path) -> Result<()> {
        let specs =
            self.packages.iter().map(|spec| MatchSpec::from_str(spec, ParseStrictness::Lenient));
        let specs = specs.collect::<Result<Vec<_>, _>>()?;
        let channel =
            Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(prefix.into()))?;
        let gateway = Gateway::new();
        let query = gateway.query(
            [channel],
            [
                Subdir::current().context("conda-forge has no packages for this system")?,
                Subdir::NoArch,
            ],
            specs.clone(),
        );
        let available = query.recursive(true).await.context("cannot read conda-forge's index")?;
        let machine = VirtualPackage::detect(&VirtualPackageOverrides::from_env(), None)?;
        let virtual_packages = machine.into_iter().map(GenericVirtualPackage::from).collect();
        let solution = Solver.solve(SolverTask {
            specs,
            virtual_packages,
            ..SolverTask::from_iter(&available)
        })?;
        let installer = Installer::new().with_reporter(IndicatifReporter::builder().finish());
        installer.install(prefix, solution.records).await.context("cannot install the packages")?;
        Ok(())
    }
}
