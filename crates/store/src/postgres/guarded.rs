//! A connection whose queries end when the [link](super::link) breaks.

use std::ops::DerefMut;
use std::task::Poll;

use futures::future::BoxFuture;
use futures::stream::{BoxStream, poll_fn};
use futures::{FutureExt, StreamExt};
use sqlx::postgres::{PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Describe, Either, Execute, Executor, PgConnection, Postgres, SqlStr, Transaction};

use super::link::Guard;

pub(super) struct Guarded<C> {
    pub(super) connection: C,
    pub(super) guard: Guard,
}

/// Boxed so that `&mut *tx` is an executor, as it is for sqlx's own transaction.
pub(super) type Tx = Box<Guarded<Transaction<'static, Postgres>>>;

impl Guarded<Transaction<'static, Postgres>> {
    pub(super) async fn commit(self) -> sqlx::Result<()> {
        self.guard.run(self.connection.commit()).await
    }
}

impl<C> std::fmt::Debug for Guarded<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a connection to Postgres")
    }
}

impl<'c, C: DerefMut<Target = PgConnection> + Send> Executor<'c> for &'c mut Guarded<C> {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Postgres>>(
        self,
        query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        'c: 'e,
    {
        let (mut rows, mut lost) =
            (self.connection.fetch_many(query), self.guard.lost().boxed().fuse());
        Box::pin(poll_fn(move |context| match rows.poll_next_unpin(context) {
            Poll::Pending => lost.poll_unpin(context).map(|error| Some(Err(error))),
            ready => ready,
        }))
    }

    fn fetch_optional<'e, 'q: 'e, E: 'q + Execute<'q, Postgres>>(
        self,
        query: E,
    ) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        'c: 'e,
    {
        self.guard.run(self.connection.fetch_optional(query)).boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'c: 'e,
    {
        self.guard.run(self.connection.prepare_with(sql, parameters)).boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<Describe<Postgres>>>
    where
        'c: 'e,
    {
        self.guard.run(self.connection.describe(sql)).boxed()
    }
}
