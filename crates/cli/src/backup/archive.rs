//! A backup is a zip file, whose manifest names every other file in it with its checksum.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const FORMAT: u32 = 1;
const MANIFEST: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    format: u32,
    /// The version that made it.
    dyad: String,
    pub(super) schema: i64,
    pub(super) created_at: DateTime<Utc>,
    /// Each with its BLAKE3 hash.
    pub(super) files: BTreeMap<String, String>,
}

pub(super) struct Writer {
    zip: ZipWriter<NamedTempFile>,
    files: BTreeMap<String, String>,
}

impl Writer {
    /// `draft` has mode 0600, and is deleted unless it is finished.
    pub(super) fn new(draft: NamedTempFile) -> Self {
        Self { zip: ZipWriter::new(draft), files: BTreeMap::new() }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    pub(super) fn add(&mut self, name: &str, content: impl Read) -> Result<()> {
        // The dump is compressed already, and weights do not compress.
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        self.zip.start_file(name, options.large_file(true).unix_permissions(0o600))?;
        self.files.insert(name.into(), copy(content, &mut self.zip)?);
        Ok(())
    }

    pub(super) fn finish(mut self, schema: i64, path: &Path) -> Result<()> {
        let (dyad, files) = (env!("CARGO_PKG_VERSION").into(), self.files.clone());
        let manifest = Manifest { format: FORMAT, dyad, schema, created_at: Utc::now(), files };
        self.add(MANIFEST, &serde_json::to_vec_pretty(&manifest)?[..])?;
        let draft = self.zip.finish()?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(path)?;
        Ok(())
    }
}

pub(super) struct Reader {
    zip: ZipArchive<File>,
    pub(super) manifest: Manifest,
}

impl Reader {
    /// Checks all of it, so that nothing is restored from a damaged one.
    pub(super) fn open(path: &Path) -> Result<Self> {
        const DAMAGED: &str = "it is damaged, or is not a backup of Dyad";
        let mut zip = ZipArchive::new(File::open(path)?).context(DAMAGED)?;
        let mut read = || anyhow::Ok(serde_json::from_reader(zip.by_name(MANIFEST)?)?);
        let manifest: serde_json::Value = read().context(DAMAGED)?;
        let format = manifest["format"].as_u64().context(DAMAGED)?;
        ensure!(
            format <= FORMAT.into(),
            "its format is {format}, and this Dyad reads up to {FORMAT}; use the newer Dyad"
        );
        let manifest: Manifest = serde_json::from_value(manifest).context(DAMAGED)?;
        dyad_store::check_schema_is_known(manifest.schema)?;
        let mut reader = Self { zip, manifest };
        for name in reader.manifest.files.clone().keys() {
            reader.extract(name, io::sink()).context(DAMAGED)?;
        }
        Ok(reader)
    }

    pub(super) fn extract(&mut self, name: &str, target: impl Write) -> Result<()> {
        let hash = copy(self.zip.by_name(name)?, target).with_context(|| name.to_owned())?;
        ensure!(self.manifest.files.get(name) == Some(&hash), "{name} has the wrong checksum");
        Ok(())
    }

    /// As a file with no name in `folder`, ready to be read.
    pub(super) fn unpack(&mut self, name: &str, folder: &Path) -> Result<File> {
        let mut file = tempfile::tempfile_in(folder)?;
        self.extract(name, &mut file)?;
        file.rewind()?;
        Ok(file)
    }
}

/// Returns the hash of what it copied.
fn copy(mut source: impl Read, mut target: impl Write) -> io::Result<String> {
    let (mut hasher, mut buffer) = (blake3::Hasher::new(), vec![0; 1 << 16]);
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return Ok(hasher.finalize().to_string());
        }
        hasher.update(&buffer[..length]);
        target.write_all(&buffer[..length])?;
    }
}
