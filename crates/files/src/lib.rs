//! The files that people bring to Dyad and take from it. Bytes go in and out, and there is no I/O.
//!
//! Every format is first read into a table. Examples and actions are then taken from its columns.

mod actions;
mod columns;
mod document;
mod examples;
pub mod export;
mod format;
mod guard;
mod names;
mod options;
mod table;

pub use actions::{ActionFile, rehearse};
pub use examples::{
    Example, ExampleFile, LabelCount, StateFile, StateRow, is_examples_request, read_states,
};
pub use format::Format;
pub use options::{ActionOptions, Blank, ExampleOptions, Mapping, Mode, Source};
pub use table::{Layout, Place};

use dyad_domain::{Error, ErrorKind};

fn malformed(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::Malformed, detail)
}

fn too_large(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::TooLarge, detail)
}

/// Names for a message, such as "`a`, `b` and 3 more".
fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(12).map(|name| format!("`{:.60}`", name.as_ref()));
    let shown = Vec::from_iter(shown).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
