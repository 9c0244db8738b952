//! A blob is written before any row names it, and deleted after none does. So the blobs that exist
//! just before a moment of the database, and those just after it, are all that it can need.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use dyad_store::{Blobs, DatabaseOptions, Inspector, Moment};
use indicatif::HumanBytes;
use tempfile::NamedTempFile;

use super::archive::Writer;
use super::{BLOBS, CREDENTIALS, DUMP, Options, run_on};
use crate::output::print;
use crate::stores::Children;

const ATTEMPTS: usize = 10;

pub(crate) async fn run(options: Options) -> Result<()> {
    let (path, stores) = (std::path::absolute(&options.archive)?, &options.stores);
    ensure!(!path.exists(), "{} exists; choose another name", path.display());
    options.check_blobs_are_named()?;
    let folder = path.parent().context("the backup needs a file's name")?;
    let write = Children::during(async |children| {
        let mut archive = Writer::new(NamedTempFile::new_in(folder)?);
        let database = stores.reach_database(children).await?;
        let mut inspector = database.inspect().await?;
        let moment = add_blobs(&mut archive, &stores.blobs()?, &mut inspector).await?;
        check_adapters(&archive, &mut inspector).await?;
        archive.add(DUMP, dump(&database, &moment, folder).await?)?;
        if stores.database_url.is_none() && stores.data.credentials_path().exists() {
            archive.add(CREDENTIALS, File::open(stores.data.credentials_path())?)?;
        }
        archive.finish(moment.schema, &path)
    });
    write.await.with_context(|| format!("cannot write {}", path.display()))?;
    File::open(folder)?.sync_all()?;
    print(format!("Wrote {} ({}).\n", path.display(), HumanBytes(path.metadata()?.len())))
}

/// Returns a moment all of whose blobs are in the archive.
async fn add_blobs(
    archive: &mut Writer,
    blobs: &Blobs,
    database: &mut Inspector,
) -> Result<Moment> {
    // Says at once if this user cannot make a backup.
    database.hold_moment().await?;
    // The long pass, so that those around the moment are short.
    add_new_blobs(archive, blobs).await?;
    for _ in 0..ATTEMPTS {
        add_new_blobs(archive, blobs).await?;
        let moment = database.hold_moment().await?;
        if add_new_blobs(archive, blobs).await? {
            return Ok(moment);
        }
    }
    bail!("new adapters keep being deleted before they can be copied; try again")
}

/// False if one was deleted before it could be read.
async fn add_new_blobs(archive: &mut Writer, blobs: &Blobs) -> Result<bool> {
    let mut whole = true;
    for (tenant, digest) in blobs.inventory().await? {
        let name = format!("{BLOBS}{tenant}/{digest}");
        if !archive.has(&name) {
            match blobs.find(tenant, digest).await? {
                Some(bytes) => archive.add(&name, &bytes[..])?,
                None => whole = false,
            }
        }
    }
    Ok(whole)
}

/// A mistyped blob store lists as empty. One lost file must not stop every later backup.
async fn check_adapters(archive: &Writer, database: &mut Inspector) -> Result<()> {
    let files = database.adapter_files().await?;
    let lost =
        files.iter().filter(|(tenant, digest)| !archive.has(&format!("{BLOBS}{tenant}/{digest}")));
    let lost = Vec::from_iter(lost);
    ensure!(
        lost.is_empty() || lost.len() < files.len(),
        "the blob store has none of the database's adapters; check --blob-url"
    );
    for (tenant, digest) in lost {
        print(format!("Warning: the blob store has lost {tenant}/{digest}\n"))?;
    }
    Ok(())
}

async fn dump(database: &DatabaseOptions, moment: &Moment, folder: &Path) -> Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    let output = file.try_clone()?;
    let left_out = moment.transient_tables.iter().flat_map(|table| ["--exclude-table-data", table]);
    run_on(database, "pg_dump", |command| {
        command.args(["--format=custom", "--snapshot", &moment.snapshot]).args(left_out);
        // The usual level takes three times as long, for a dump that is a tenth smaller.
        command.arg("--compress=1").stdout(output);
    })
    .await?;
    file.rewind()?;
    Ok(file)
}
