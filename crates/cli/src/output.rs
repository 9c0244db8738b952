//! Results go to standard output, and progress to standard error.

use std::fmt;
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// The reader has had enough, as with `dyad … | head`.
#[derive(Debug)]
pub(crate) struct ClosedPipe;

impl fmt::Display for ClosedPipe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

/// Unlike `print!`, this does not panic when the reader has gone.
pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(bytes.as_ref()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => bail!(ClosedPipe),
        written => written.context("cannot write to standard output"),
    }
}

/// It shows only on a terminal, and goes when it is dropped.
pub(crate) fn progress_bar(total: usize, what: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(total as u64).with_style(style).with_message(what);
    Ok(bar.with_finish(ProgressFinish::AndClear))
}
