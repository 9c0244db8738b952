//! Takes from the installed packages only the files that Dyad runs.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::tools::neutral_prefix;

const PROGRAMS: [&str; 7] =
    ["initdb", "pg_dump", "pg_isready", "pg_restore", "postgres", "psql", "redis-server"];

/// What `initdb` and Postgres read.
const POSTGRES_FILES: [&str; 17] = [
    "lib/dict_snowball.so",
    "lib/plpgsql.so",
    "share/extension/plpgsql--1.0.sql",
    "share/extension/plpgsql.control",
    "share/information_schema.sql",
    "share/pg_hba.conf.sample",
    "share/pg_ident.conf.sample",
    "share/postgres.bki",
    "share/postgresql.conf.sample",
    "share/snowball_create.sql",
    "share/sql_features.txt",
    "share/system_constraints.sql",
    "share/system_functions.sql",
    "share/system_views.sql",
    "share/timezonesets",
    "share/tsearch_data",
    "share/zoneinfo",
];

/// MKL loads its kernels by name, for the CPU that it finds. `def` and `cmpt` run on any.
const MKL_KERNELS: [&str; 5] = ["def", "cmpt", "avx2", "avx512", "avx10"];

/// The files that `dyad` and its children need, relative to `prefix`.
pub fn select(sh: &Shell, prefix: &Path, dyad: &Path) -> Result<BTreeSet<PathBuf>> {
    let prefix = prefix.canonicalize()?;
    let programs = PROGRAMS.map(|name| prefix.join("bin").join(name));
    let mut files = BTreeSet::from(programs.clone());
    let linked = cmd!(sh, "ldd {dyad} {programs...}").env("LD_LIBRARY_PATH", prefix.join("lib"));
    for line in linked.read()?.lines() {
        ensure!(!line.contains("not found"), "{}; is LIBTORCH set to another build?", line.trim());
        if let Some((library, _)) = line.split_once("=> ").and_then(|(_, at)| at.rsplit_once(" ("))
        {
            files.insert(Path::new(library).canonicalize()?);
        }
    }
    for entry in POSTGRES_FILES.iter().flat_map(|path| WalkDir::new(prefix.join(path))) {
        files.extend(Some(entry?.into_path()).filter(|path| !path.is_dir() || path.is_symlink()));
    }
    for library in sh.read_dir(prefix.join("lib"))? {
        let is_alias = library.canonicalize().is_ok_and(|target| files.contains(&target));
        let cpu = mkl_name(&library).map(|name| name.trim_start_matches("vml_"));
        if is_alias || cpu.is_some_and(|cpu| MKL_KERNELS.contains(&cpu)) {
            files.insert(library);
        }
    }
    // The others are the system's C library.
    Ok(files.iter().filter_map(|file| Some(file.strip_prefix(&prefix).ok()?.into())).collect())
}

pub fn copy(sh: &Shell, prefix: &Path, files: &BTreeSet<PathBuf>, runtime: &Path) -> Result<()> {
    for file in files {
        let (from, to) = (prefix.join(file), runtime.join(file));
        sh.create_dir(to.parent().expect("it is in a folder"))?;
        if let Ok(target) = from.read_link() {
            symlink(target, to)?;
        } else if file.starts_with("share") || mkl_name(file).is_some() {
            // Intel's licence forbids changing MKL.
            sh.copy_file(from, to)?;
        } else {
            cmd!(sh, "strip --strip-unneeded -o {to} {from}").quiet().run()?;
        }
    }
    relocate_time_zones(&runtime.join("bin/postgres"))
}

fn mkl_name(library: &Path) -> Option<&str> {
    library.file_prefix()?.to_str()?.strip_prefix("libmkl_")
}

/// Postgres finds all its files from its own path but the time zones, without which it knows no
/// UTC. This makes it look in its data folder, where `dyad-datastores` puts a link to them.
fn relocate_time_zones(postgres: &Path) -> Result<()> {
    let (mut program, path) =
        (fs::read(postgres)?, format!("\0{}/share/zoneinfo\0", neutral_prefix()));
    let at = program.windows(path.len()).position(|bytes| bytes == path.as_bytes());
    let (at, relative) = (at.context("Postgres names no folder of time zones")?, b"\0zoneinfo\0");
    program[at..][..relative.len()].copy_from_slice(relative);
    Ok(fs::write(postgres, program)?)
}
