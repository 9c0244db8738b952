use std::ops::Deref;

use tch::Tensor;

/// A tensor in which nothing that another thread may read is written to.
pub(crate) struct Frozen(pub(super) Tensor);

#[expect(unsafe_code, reason = "tch leaves `Sync` out because a shallow clone can be written to")]
// SAFETY: libtorch allows concurrent reads, and this crate writes only to rows that it alone has.
unsafe impl Sync for Frozen {}

impl From<Tensor> for Frozen {
    fn from(tensor: Tensor) -> Self {
        Self(tensor)
    }
}

impl Deref for Frozen {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}
