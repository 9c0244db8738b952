//! How finely a kernel shares its work out.

use std::cell::Cell;

thread_local! {
    static ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the kernels that `work` calls on this thread, for a caller that has given every thread a
/// share of its own. Results that cross between cores can cost more than they took to compute.
pub fn alone<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            ALONE.set(self.0);
        }
    }
    let _restore = Restore(ALONE.replace(true));
    work()
}

/// The fewest items that are worth handing to another thread, at `cost` multiplications each.
pub(crate) fn items_per_task(cost: usize) -> usize {
    const MULTIPLICATIONS: usize = 256 * 1024;
    if ALONE.get() { usize::MAX } else { MULTIPLICATIONS.div_ceil(cost.max(1)) }
}

/// The same for rows, of whose values each costs about as much as 64 int8 multiplications.
pub(crate) fn rows_per_task(width: usize) -> usize {
    items_per_task(64 * width)
}
