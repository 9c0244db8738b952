use crate::Result;

/// Something that a service works with, and that can be away.
pub trait Dependency: Clone + Send + Sync + 'static {
    /// Its label in metrics.
    fn name(&self) -> &'static str;

    /// Must not wait behind other work.
    fn check(&self) -> impl Future<Output = Result<()>> + Send;
}
