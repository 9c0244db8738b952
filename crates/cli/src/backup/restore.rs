//! The database comes last and in one transaction, so nothing can be served from half a backup.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dyad_store::Blobs;
use tempfile::NamedTempFile;

use super::archive::Reader;
use super::{BLOBS, CREDENTIALS, DUMP, Options, run_on};
use crate::output::print;
use crate::stores::{Children, StoreOptions};

/// What a folder may hold and still be empty. A new volume has the second.
const HARMLESS: [&str; 2] = ["lock", "lost+found"];

pub(crate) async fn run(options: Options) -> Result<()> {
    options.check_blobs_are_named()?;
    let Options { archive: path, stores } = options;
    let restore = async {
        let mut archive = Reader::open(&path)?;
        match stores.database_url {
            Some(_) => fill(&mut archive, &stores, &std::env::temp_dir()).await?,
            None => fill_folder(&mut archive, stores).await?,
        }
        anyhow::Ok(archive.manifest.created_at)
    };
    let made = restore.await.with_context(|| format!("cannot restore {}", path.display()))?;
    print(format!("Restored the backup of {}.\n", made.format("%F %T UTC")))
}

/// Builds it all in a folder inside, because the data folder itself may be a mount point.
async fn fill_folder(archive: &mut Reader, mut stores: StoreOptions) -> Result<()> {
    let (_lock, folder) = (stores.data.lock()?, stores.data.path().to_owned());
    for entry in fs::read_dir(&folder)? {
        let name = entry?.file_name();
        let is_harmless = HARMLESS.iter().any(|harmless| name == *harmless);
        ensure!(is_harmless, "{} is not empty; give a new --data-dir", folder.display());
    }
    stores.data = stores.data.draft();
    let draft = stores.data.path();
    let filled = async {
        let _lock = stores.data.lock()?;
        if archive.manifest.files.contains_key(CREDENTIALS) {
            let mut file = NamedTempFile::new_in(draft)?;
            archive.extract(CREDENTIALS, &mut file)?;
            file.persist(stores.data.credentials_path())?.sync_all()?;
        }
        fill(archive, &stores, draft).await?;
        let parts =
            [stores.data.credentials_path(), stores.data.blobs_path(), stores.data.postgres_path()];
        for part in parts.iter().filter(|part| part.exists()) {
            fs::rename(part, folder.join(part.strip_prefix(draft)?))?;
        }
        anyhow::Ok(File::open(&folder)?.sync_all()?)
    };
    let outcome = filled.await;
    outcome.and(fs::remove_dir_all(draft).map_err(Into::into))
}

async fn fill(archive: &mut Reader, stores: &StoreOptions, scratch: &Path) -> Result<()> {
    Children::during(async |children| {
        let database = stores.start_database(children).await?;
        database.inspect().await?.prepare_restore().await?;
        put_blobs(archive, &stores.blobs()?).await?;
        let dump = archive.unpack(DUMP, scratch)?;
        run_on(&database, "pg_restore", |command| {
            command.args(["--single-transaction", "--no-comments"]).stdin(dump);
        })
        .await
    })
    .await
}

async fn put_blobs(archive: &mut Reader, blobs: &Blobs) -> Result<()> {
    for name in archive.manifest.files.clone().keys() {
        if let Some((tenant, _)) = name.strip_prefix(BLOBS).and_then(|name| name.split_once('/')) {
            let tenant = tenant.parse().ok().with_context(|| format!("{name} has no tenant"))?;
            let mut bytes = Vec::new();
            archive.extract(name, &mut bytes)?;
            blobs.put(tenant, bytes).await?;
        }
    }
    Ok(())
}
