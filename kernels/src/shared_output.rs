#![expect(unsafe_code, reason = "threads write to different columns of one matrix")]

use std::marker::PhantomData;

use crate::Matrix;

/// A matrix that several threads fill at once, each in its own rectangle.
pub(crate) struct SharedOutput<'a> {
    start: *mut f32,
    height: usize,
    width: usize,
    borrow: PhantomData<&'a mut Matrix>,
}

// SAFETY: `write` is the only access, and its callers keep their cells apart.
unsafe impl Sync for SharedOutput<'_> {}

impl<'a> SharedOutput<'a> {
    pub(crate) fn new(matrix: &'a mut Matrix) -> Self {
        let (height, width) = (matrix.height(), matrix.width());
        Self { start: matrix.values_mut().as_mut_ptr(), height, width, borrow: PhantomData }
    }

    /// # Safety
    /// No other thread may write to the same cells.
    #[inline(always)]
    pub(crate) unsafe fn write(&self, row: usize, column: usize, values: &[f32]) {
        assert!(row < self.height && column + values.len() <= self.width);
        // SAFETY: the cells are in bounds by the assertion, and ours alone by the contract.
        unsafe {
            let target = self.start.add(row * self.width + column);
            target.copy_from_nonoverlapping(values.as_ptr(), values.len());
        }
    }
}
