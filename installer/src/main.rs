//! `cargo install` keeps only programs, so this one carries Dyad's archive. It unpacks that into
//! the user's data folder the first time, and then becomes the `dyad` inside it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

static ARCHIVE: &[u8] = include_bytes!(env!("ARCHIVE"));
const NAME: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("ARCHIVE_DIGEST"));

fn main() -> Result<()> {
    let data = dirs::data_local_dir().context("set HOME or XDG_DATA_HOME")?;
    let folder = data.join("dyad").join(NAME);
    if !folder.exists() {
        unpack(&folder).with_context(|| {
            format!("cannot unpack into {}; XDG_DATA_HOME chooses another place", folder.display())
        })?;
    }
    let failure = Command::new(folder.join("bin/dyad")).args(std::env::args_os().skip(1)).exec();
    Err(failure)
        .with_context(|| format!("cannot run Dyad; delete {} to renew it", folder.display()))
}

/// The folder appears whole or not at all, however many runs start at once or are interrupted.
fn unpack(folder: &Path) -> Result<()> {
    let versions = folder.parent().expect("it is in the data folder");
    fs::create_dir_all(versions)?;
    let lock = File::open(versions)?;
    lock.lock()?;
    if folder.exists() {
        return Ok(());
    }
    eprintln!("Unpacking Dyad into {}", folder.display());
    let draft = versions.join("unpacking");
    if draft.exists() {
        fs::remove_dir_all(&draft)?;
    }
    tar::Archive::new(zstd::Decoder::new(ARCHIVE)?).unpack(&draft)?;
    fs::rename(draft.join("dyad"), folder)?;
    Ok(fs::remove_dir(draft)?)
}
