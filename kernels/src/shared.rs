#![expect(unsafe_code, reason = "threads write to different parts of one buffer")]

use std::marker::PhantomData;

/// A buffer that several threads work on at once, each on its own values.
pub(crate) struct Shared<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the callers of `read` and `write` keep their values apart.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T: Copy> Shared<'a, T> {
    pub(crate) fn new(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr(), length: values.len(), borrow: PhantomData }
    }

    /// A new buffer. It is not zeroed first, which one core would do while the others wait.
    ///
    /// # Safety
    /// `fill` must write every value, and read none before that.
    pub(crate) unsafe fn filled(length: usize, fill: impl FnOnce(&Self)) -> Vec<T> {
        let mut values = Vec::with_capacity(length);
        fill(&Self { start: values.as_mut_ptr(), length, borrow: PhantomData });
        // SAFETY: all are written, by the contract.
        unsafe { values.set_len(length) };
        values
    }

    /// # Safety
    /// No other thread may touch the same values.
    #[inline(always)]
    pub(crate) unsafe fn write(&self, at: usize, values: &[T]) {
        assert!(at + values.len() <= self.length);
        // SAFETY: the values are in bounds by the assertion, and ours alone by the contract.
        unsafe { self.start.add(at).copy_from_nonoverlapping(values.as_ptr(), values.len()) }
    }

    /// # Safety
    /// No other thread may write to the same values.
    #[inline(always)]
    pub(crate) unsafe fn read(&self, at: usize, values: &mut [T]) {
        assert!(at + values.len() <= self.length);
        // SAFETY: as in `write`.
        unsafe { self.start.add(at).copy_to_nonoverlapping(values.as_mut_ptr(), values.len()) }
    }
}
