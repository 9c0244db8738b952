//! JSON, JSON Lines and YAML. Each record is a row, and each key is a column.

mod shapes;
mod yaml;

use dyad_domain::limits::FILE_COLUMNS;
use dyad_domain::{Error, Result};
use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;
pub(crate) use shapes::EXAMPLE_LISTS;

use crate::columns::{Content, Wanted};
use crate::format::line_breaks;
use crate::table::{CellKind, Layout, Place, Rows, Table};
use crate::{Format, malformed, too_large};

/// Values stay unparsed, which saves memory and tells where in the text they are.
pub(crate) type Object<'a> = IndexMap<String, &'a RawValue>;

/// What a document says beside its records.
#[derive(Default)]
pub(crate) struct Envelope {
    /// Of a whole environment's definition: all but its actions, as a JSON object.
    pub(crate) settings: Option<String>,
    /// The records are one page of a longer list.
    pub(crate) partial: bool,
}

pub(crate) fn read(text: &str, format: Format, wanted: &Wanted) -> Result<Table> {
    let converted = (format == Format::Yaml).then(|| yaml::to_json(text)).transpose()?;
    let text = converted.as_deref().unwrap_or(text);
    let mut records = Records {
        text,
        wanted,
        rows: Rows::new(wanted.most_rows),
        columns: IndexSet::new(),
        envelope: Envelope::default(),
        counted: (0, 1),
    };
    // A stream of values, so blank lines and records that span lines are fine too.
    let (mut values, mut end) = (0, 0);
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| not_json(text, end, &error))?;
        end = records.offset(value) + value.get().len();
        records.unpack(value, 0)?;
        values += 1;
    }
    let format = Some(if values > 1 { Format::Jsonl } else { format });
    let layout = Layout { format, columns: Vec::from_iter(records.columns), ..Layout::default() };
    Ok(Table { layout, rows: records.rows.rows, envelope: records.envelope, fault: None })
}

fn not_json(text: &str, start: usize, error: &serde_json::Error) -> Error {
    let rest = text[start..].trim_start();
    let line = 1 + line_breaks(&text[..text.len() - rest.len()]);
    let faulty_line =
        text.split('\n').take(error.line().saturating_sub(1)).map(|line| line.len() + 1);
    let read = text.get(..faulty_line.sum::<usize>() + error.column()).unwrap_or_default();
    if let Some(before) =
        read.strip_suffix([']', '}']).and_then(|read| read.trim_end().strip_suffix(','))
    {
        let line = 1 + line_breaks(before);
        return malformed(format!("Line {line} has a comma after the last item. Remove it."));
    }
    malformed(match rest.chars().next() {
        Some('/' | '#') => format!("Line {line} has a comment, which JSON does not allow."),
        Some(',') => format!("Line {line} has a comma after a whole record. Remove it."),
        _ => format!("What begins in line {line} is not valid JSON: {error}."),
    })
}

pub(crate) fn object(value: &RawValue) -> Option<Object<'_>> {
    value.get().starts_with('{').then(|| serde_json::from_str(value.get()).ok())?
}

struct Records<'a> {
    text: &'a str,
    wanted: &'a Wanted<'a>,
    rows: Rows,
    columns: IndexSet<String>,
    envelope: Envelope,
    /// An offset and its line, from which counting goes on.
    counted: (usize, usize),
}

impl Records<'_> {
    fn offset(&self, value: &RawValue) -> usize {
        value.get().as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn line(&mut self, value: &RawValue) -> usize {
        let (offset, (from, line)) = (self.offset(value), self.counted);
        let line = match self.text.get(from..offset) {
            Some(between) => line + line_breaks(between),
            None => line - line_breaks(&self.text[offset..from]),
        };
        self.counted = (offset, line);
        line
    }

    fn refuse(&mut self, value: &RawValue, why: impl std::fmt::Display) -> Error {
        Place::Line(self.line(value)).refuse(why)
    }

    /// The fields of a record. Text alone is a state, or an action's name.
    fn fields<'v>(&mut self, record: &'v RawValue) -> Result<Object<'v>> {
        let key = if self.wanted.content == Content::Examples { "state" } else { "name" };
        if !record.get().starts_with(['{', '[', 'n']) {
            return Ok([(key.into(), record)].into());
        }
        let why = format!("each record must be an object, such as {{\"{key}\": \"…\"}}.");
        object(record).ok_or_else(|| self.refuse(record, why))
    }

    fn add(&mut self, record: &RawValue, fields: Object) -> Result<()> {
        let line = self.line(record);
        self.rows.start(line)?;
        let index = self.rows.rows.len() - 1;
        for (key, value) in fields {
            let (column, _) = self.columns.insert_full(key);
            if column >= FILE_COLUMNS {
                return Err(too_large(format!(
                    "The records have over {FILE_COLUMNS} different keys."
                )));
            }
            if !value.get().starts_with('"') {
                self.rows.add(index, column, CellKind::Json, value.get())?;
                continue;
            }
            let text: String = serde_json::from_str(value.get())
                .map_err(|_| Place::Line(line).refuse("a `\\u` escape is half of a character."))?;
            if !text.trim().is_empty() {
                self.rows.add(index, column, CellKind::Text, &text)?;
            }
        }
        Ok(())
    }
}
