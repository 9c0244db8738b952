//! Decides where states are multiplied by `Z`.

use dyad_domain::{Result, TenantId};
use dyad_model::Query;

use crate::compute;
use crate::engine::Engine;

/// Work that has queries in it.
pub(super) trait Queries: Send + 'static {
    fn queries(&mut self) -> impl Iterator<Item = &mut Query>;
}

impl<T: Queries> Queries for Vec<T> {
    fn queries(&mut self) -> impl Iterator<Item = &mut Query> {
        self.iter_mut().flat_map(T::queries)
    }
}

/// Runs `ask` and then `finish`. With a device, the queries get their products there in between,
/// in a batch with other calls'. Without one, the two run as one piece of work.
pub(super) async fn multiply<Q: Queries, T: Send + 'static>(
    engine: &Engine,
    tenant: TenantId,
    heavy: bool,
    ask: impl FnOnce() -> Q + Send + 'static,
    finish: impl FnOnce(Q) -> Result<T> + Send + 'static,
) -> Result<T> {
    let Some(lane) = &engine.products else {
        return compute(tenant, heavy, || finish(ask())).await;
    };
    let mut asked = compute(tenant, heavy, || Ok(ask())).await?;
    let queries = Vec::from_iter(asked.queries().map(|query| query.clone()));
    let products = lane.run(tenant, queries).await?;
    asked.queries().zip(products).for_each(|(query, products)| query.set_products(products));
    compute(tenant, heavy, || finish(asked)).await
}
