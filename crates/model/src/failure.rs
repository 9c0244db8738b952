//! Keeps a failure of libtorch to the work that caused it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};
use dyad_domain::{Error, ErrorKind};

/// As libtorch's allocators, CUDA's runtime and driver, and cuBLAS put it. tch keeps only the text.
const OUT_OF_MEMORY: [&str; 4] =
    ["out of memory", "can't allocate memory", "CUDA_ERROR_OUT_OF_MEMORY", "STATUS_ALLOC_FAILED"];

pub fn is_out_of_memory(error: &anyhow::Error) -> bool {
    let text = format!("{error:#}");
    OUT_OF_MEMORY.iter().any(|sign| text.contains(sign))
}

/// Runs `work`, and turns a panic into an error too, because most of tch panics. Only a lack of
/// memory is [`ErrorKind::Unavailable`]: the work's tensors are freed, so later work may fit.
pub fn contained<T>(work: impl FnOnce() -> Result<T>) -> dyad_domain::Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(anyhow!("a panic: {}", text.or(panic.downcast_ref().copied()).unwrap_or_default()))
    });
    outcome.map_err(|cause| match is_out_of_memory(&cause) {
        true => Error {
            kind: ErrorKind::Unavailable,
            detail: "The device ran out of memory. Try again shortly, or send less.".into(),
            ..Error::internal(cause)
        },
        false => Error::internal(cause),
    })
}

#[cfg(test)]
mod tests {
    use tch::Tensor;
    use tch::kind::FLOAT_CPU;

    use super::*;

    #[test]
    fn a_failed_allocation_is_told_from_other_failures() {
        let outcomes = [
            contained(|| Ok(Tensor::f_empty([1 << 58], FLOAT_CPU)?)),
            contained(|| Ok(Tensor::empty([1 << 58], FLOAT_CPU))),
            contained(|| Ok(Tensor::empty([-1], FLOAT_CPU))),
        ];
        assert_eq!(
            outcomes.map(|outcome| outcome.unwrap_err().kind),
            [ErrorKind::Unavailable, ErrorKind::Unavailable, ErrorKind::Internal]
        );
    }
}
