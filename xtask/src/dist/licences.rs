//! Collects the licences of all that the archive holds, with an index.

use std::collections::BTreeSet;
use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rattler_conda_types::PrefixRecord;
use serde::Deserialize;
use xshell::{Shell, cmd};

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    license: Option<String>,
    source: Option<String>,
    manifest_path: PathBuf,
}

pub fn collect<'a>(
    sh: &Shell,
    packages: impl Iterator<Item = &'a PrefixRecord>,
    prefix: &Path,
    out: &Path,
) -> Result<()> {
    let mut index = BTreeSet::new();
    let mut add = |name: String, licence: Option<&str>, texts: Vec<PathBuf>| {
        index.insert(format!("{name}\t{}\n", licence.unwrap_or("see its folder")));
        if !texts.is_empty() {
            let folder = sh.create_dir(out.join(name))?;
            cmd!(sh, "cp --recursive --dereference {texts...} {folder}").quiet().run()?;
        }
        anyhow::Ok(())
    };
    for package in packages {
        let record = &package.repodata_record.package_record;
        let unpacked = package.extracted_package_dir.as_ref().context("a package is not cached")?;
        let mut texts = sh.read_dir(unpacked.join("info/licenses")).unwrap_or_default();
        let installed = package.files.iter().filter(|file| file.starts_with("share/licenses"));
        texts.extend(installed.map(|file| prefix.join(file)));
        let name = format!("{}-{}-{}", record.name.as_source(), record.version, record.build);
        add(format!("conda-forge/{name}"), record.license.as_deref(), texts)?;
    }
    for Crate { name, version, license, manifest_path, .. } in linked_crates(sh)? {
        let mut texts = sh.read_dir(manifest_path.parent().expect("it is in a folder"))?;
        texts.retain(|path| is_licence(path));
        add(format!("crates/{name}-{version}"), license.as_deref(), texts)?;
    }
    add("dashboard".into(), None, vec!["frontend/dist/licences.md".into()])?;
    Ok(sh.write_file(out.join("index.tsv"), String::from_iter(index))?)
}

/// Other people's crates in `dyad`.
fn linked_crates(sh: &Shell) -> Result<Vec<Crate>> {
    let tree = cmd!(sh, "cargo tree --package dyad --edges normal,no-proc-macro --prefix none");
    let (tree, platform) = (tree.read()?, format!("{ARCH}-unknown-linux-gnu"));
    let metadata = cmd!(sh, "cargo metadata --format-version 1 --filter-platform {platform}");
    let Metadata { mut packages } = serde_json::from_str(&metadata.read()?)?;
    packages.retain(|Crate { name, version, source, .. }| {
        source.is_some() && tree.contains(&format!("\n{name} v{version}"))
    });
    Ok(packages)
}

fn is_licence(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
    ["LICEN", "UNLICEN", "COPYING", "COPYRIGHT", "NOTICE"].iter().any(|word| name.starts_with(word))
}
