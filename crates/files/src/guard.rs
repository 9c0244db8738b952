//! Keeps a cell's text from being run as a formula, or trimmed, on its way through a spreadsheet.
//!
//! Such text gets an apostrophe before it, and one after it if it ends in a space or an apostrophe.
//! Whether text is at risk does not depend on the apostrophes around it, so this can be undone.

use std::borrow::Cow;

const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

fn at_risk(text: &str) -> bool {
    let core = text.trim_matches('\'');
    core.starts_with(FORMULA_STARTS) || core.trim() != core
}

pub(crate) fn protect(text: &str) -> Cow<'_, str> {
    if !at_risk(text) {
        return text.into();
    }
    let closed = text.ends_with(|c: char| c == '\'' || c.is_whitespace());
    format!("'{text}{}", if closed { "'" } else { "" }).into()
}

/// The text that a cell stands for, without stray spaces.
pub(crate) fn restore(cell: &str) -> &str {
    let cell = cell.trim();
    match cell.strip_prefix('\'') {
        Some(text) if at_risk(text) => text.strip_suffix('\'').unwrap_or(text),
        _ => cell,
    }
}
