//! A file that a command reads.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use dyad_domain::Error;
use dyad_files::Source;

/// Parameters that a message may name, and that are flags here.
const FLAGS: &str = "sheet header_row encoding state action blank add_actions name description \
                     examples parameters mode";

pub(crate) struct InputFile {
    pub(crate) bytes: Vec<u8>,
    pub(crate) source: Source,
    /// For messages.
    pub(crate) name: String,
}

impl InputFile {
    /// `-` is standard input.
    pub(crate) fn read(path: &Path, source: Source) -> Result<Self> {
        if path == "-" {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
            return Ok(Self { bytes, source, name: "standard input".into() });
        }
        let name = path.display().to_string();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
        let file_name = path.file_name().map(|name| name.to_string_lossy().into());
        Ok(Self { bytes, source: Source { file_name, ..source }, name })
    }

    pub(crate) fn refuse(&self, error: Error) -> anyhow::Error {
        anyhow::anyhow!("{}: {}", self.name, mention_flag(&error))
    }
}

/// The error's text, with the flag that stands for the parameter at fault.
fn mention_flag(error: &Error) -> String {
    match error.field.as_deref().filter(|field| FLAGS.split(' ').any(|flag| flag == *field)) {
        Some(field) => format!("{error} See --{}.", field.replace('_', "-")),
        None => error.to_string(),
    }
}
