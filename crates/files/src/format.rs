//! Tells a file's format, and turns its bytes into text.

use std::borrow::Cow;

use dyad_domain::{Error, ErrorKind, Result};
use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Source, malformed};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = FileFormat)]
pub enum Format {
    Csv,
    Xlsx,
    Json,
    Jsonl,
    Yaml,
}

pub(crate) fn is_workbook(bytes: &[u8]) -> Result<bool> {
    if bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        let detail = "This is an old `.xls` workbook, or one with a password. \
                      Save it as `.xlsx` without one, or as CSV.";
        return Err(Error::new(ErrorKind::Unsupported, detail));
    }
    Ok(bytes.starts_with(b"PK\x03\x04"))
}

impl Source {
    pub(crate) fn decode<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
        let label = self.encoding.as_deref().filter(|label| !label.is_empty());
        let encoding = label.map_or(Some(UTF_8), |label| Encoding::for_label(label.as_bytes()));
        let encoding = encoding.ok_or_else(|| {
            Error::invalid("encoding", "`encoding` is not known. Give one such as `windows-1252`.")
        })?;
        let (text, used, faulty) = encoding.decode(bytes);
        // UTF-16 without its mark is valid UTF-8 in which every other character is NUL.
        let fault =
            if faulty { text.find('\u{fffd}') } else { text.find('\0').filter(|at| *at < 2) };
        if let Some(at) = fault {
            let detail = format!(
                "Line {} is not {} text. Save the file as UTF-8, or give its `encoding`, \
                 such as `windows-1252` or `utf-16le`.",
                1 + line_breaks(&text[..at]),
                used.name(),
            );
            return Err(malformed(detail).at("encoding"));
        }
        if text.trim().is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "The file is empty."));
        }
        if text.trim_start().starts_with("```") {
            return Err(malformed(
                "The file is inside a Markdown code fence. Remove the ``` lines.",
            ));
        }
        Ok(text)
    }

    pub(crate) fn extension(&self) -> Option<String> {
        Some(self.file_name.as_ref()?.rsplit_once('.')?.1.to_lowercase())
    }

    /// JSON and JSON Lines are told apart as they are read.
    pub(crate) fn format_of(&self, text: &str) -> Format {
        match self.extension().as_deref() {
            Some("csv" | "tsv") => Format::Csv,
            Some("json" | "jsonl" | "ndjson") => Format::Json,
            Some("yaml" | "yml") => Format::Yaml,
            _ if looks_like_json(text.trim_start()) => Format::Json,
            _ if looks_like_yaml(text) => Format::Yaml,
            _ => Format::Csv,
        }
    }
}

/// Counts LF, CRLF and a lone CR alike, as editors do.
pub(crate) fn line_breaks(text: &str) -> usize {
    let lone = text.match_indices('\r').filter(|(at, _)| !text[at + 1..].starts_with('\n'));
    text.matches('\n').count() + lone.count()
}

fn looks_like_json(text: &str) -> bool {
    let list = text.strip_prefix('[').map(str::trim_start);
    text.starts_with('{')
        || text.starts_with("//")
        || list.is_some_and(|items| items.starts_with(['{', '[', '"', ']']))
}

/// A table may have lines such as "Exported: today" above it, but no list and no bare key.
fn looks_like_yaml(text: &str) -> bool {
    let lines = text.split(['\r', '\n']).map(str::trim);
    let lines = Vec::from_iter(lines.filter(|l| !l.is_empty() && !l.starts_with('#')).take(200));
    let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "_-\"'".contains(c));
    let is_entry = |line: &&str| line.split_once(':').is_some_and(|(key, _)| is_key(key));
    let opens_block = |line: &&str| {
        line.starts_with("- ") || *line == "---" || line.strip_suffix(':').is_some_and(is_key)
    };
    lines.first().is_some_and(|first| is_entry(first) || opens_block(first))
        && (lines.iter().any(opens_block) || lines.iter().all(is_entry))
}
