use std::ops::Deref;

use tch::Tensor;

/// A tensor that is never written to while it is shared.
pub(crate) struct Frozen(pub(super) Tensor);

#[expect(unsafe_code, reason = "tch leaves `Sync` out because a shallow clone can be written to")]
// SAFETY: libtorch allows concurrent reads, and this crate writes only to tensors that it owns.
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
