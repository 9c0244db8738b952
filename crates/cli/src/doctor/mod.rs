//! `dyad doctor`: whether this machine and these settings can run Dyad.

mod checks;

use anyhow::{Result, ensure};
use dyad_scoring::ModelOptions;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::output::print;
use crate::stores::{Children, StoreOptions};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Checks to leave out, such as `models`, which downloads and loads them
    #[arg(long, value_delimiter = ',')]
    skip: Vec<String>,
    #[command(flatten)]
    stores: StoreOptions,
    #[command(flatten)]
    models: ModelOptions,
}

/// It says what it found, or what is wrong and how to mend that.
type Check<'a> = (&'static str, LocalBoxFuture<'a, Result<String>>);

pub(crate) async fn run(options: Options) -> Result<()> {
    let Options { skip, stores, models } = &options;
    Children::during(async |children| {
        let is_new = stores.database_url.is_none() && !stores.data.postgres_path().exists();
        let database = if is_new { None } else { Some(stores.reach_database(children).await) };
        let database = database.as_ref();
        let list: Vec<Check> = vec![
            ("settings", async { checks::settings() }.boxed_local()),
            ("postgres", checks::postgres(database).boxed_local()),
            ("schema", checks::inspect(database, async |it| it.check_schema().await).boxed_local()),
            ("role", checks::inspect(database, async |it| it.check_role().await).boxed_local()),
            ("redis", checks::redis(stores).boxed_local()),
            ("blobs", checks::blobs(stores).boxed_local()),
            ("disk", async { checks::disk(stores) }.boxed_local()),
            ("device", async { checks::device(models) }.boxed_local()),
            ("models", checks::models(models).boxed_local()),
        ];
        report(list, skip).await
    })
    .await
}

async fn report(list: Vec<Check<'_>>, skip: &[String]) -> Result<()> {
    let names = Vec::from_iter(list.iter().map(|(name, _)| *name));
    for name in skip {
        ensure!(names.contains(&&**name), "there is no check `{name}`; use {}", names.join(", "));
    }
    let mut failed = Vec::new();
    for (name, check) in list.into_iter().filter(|(name, _)| !skip.iter().any(|it| it == name)) {
        match check.await {
            Ok(found) => print(format!("ok      {name:9}{found}\n"))?,
            Err(error) => {
                print(format!("FAILED  {name:9}{error:#}\n"))?;
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "these checks failed: {}", failed.join(", "));
    Ok(())
}
