//! The `csv` crate never refuses a quote: an unclosed one swallows the rows below it, and one after
//! a space is read as text. This pass finds the first and mends the second.

use dyad_domain::Error;

use super::Place;

pub(super) struct Checked {
    /// The rows before any fault, without the spaces around quoted cells. Every row ends in LF, and
    /// none is empty, because the `csv` crate would not count it.
    pub(super) text: String,
    pub(super) fault: Option<Error>,
}

pub(super) fn check(mut rest: &str, separator: char, most_rows: usize) -> Checked {
    let ends = [separator, '\r', '\n'];
    let (mut text, mut row, mut row_start) = (String::new(), 1, 0);
    while !rest.is_empty() && row <= most_rows {
        let (plain, after_plain) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        let quoted = split_quoted(rest.trim_start_matches(' '))
            .map(|(cell, after)| (cell, after.trim_start_matches(' ')));
        match quoted {
            Some((cell, after)) if after.is_empty() || after.starts_with(ends) => {
                text.push_str(cell);
                rest = after;
            }
            // Most programs that separate with tabs quote nothing, so a cell may begin with a quotation.
            Some((cell, _)) if separator == '\t' && cell.len() < plain.len() => {
                text.push_str(&format!("\"{}\"", plain.replace('"', "\"\"")));
                rest = after_plain;
            }
            _ if rest.starts_with('"') => {
                text.truncate(row_start);
                let why = "a cell begins with a quote and does not end with one. \
                           Put the whole cell in quotes, and double each quote inside it.";
                return Checked { text, fault: Some(Place::Row(row).refuse(why)) };
            }
            _ => {
                text.push_str(plain);
                rest = after_plain;
            }
        }
        if let Some(after) = rest.strip_prefix(separator) {
            text.push(separator);
            rest = after;
        } else {
            text.push_str(if text.len() == row_start { " \n" } else { "\n" });
            rest = rest.strip_prefix("\r\n").or(rest.get(1..)).unwrap_or_default();
            (row, row_start) = (row + 1, text.len());
        }
    }
    Checked { text, fault: None }
}

/// Splits after the quote that closes the one with which `text` begins.
fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let mut rest = text.strip_prefix('"')?;
    loop {
        rest = rest.split_once('"')?.1;
        match rest.strip_prefix('"') {
            Some(after_doubled) => rest = after_doubled,
            None => return Some(text.split_at(text.len() - rest.len())),
        }
    }
}
