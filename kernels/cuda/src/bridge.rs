//! Calls `csrc/torch.cpp`.

use std::ffi::{CStr, c_char, c_void};

use anyhow::{Context, Result, bail};
use tch::Tensor;

unsafe extern "C" {
    fn dyad_flash_attention(
        out: *mut c_void,
        queries: *const c_void,
        keys: *const c_void,
        values: *const c_void,
        query_bounds: *const c_void,
        key_bounds: *const c_void,
        most_queries: i64,
        most_keys: i64,
        causal: bool,
    ) -> *const c_char;
    safe fn dyad_synchronisations() -> i64;
}

/// Attention over packed sequences, in bf16 on an Ampere card or a later one. The three inputs are
/// `[rows, heads, size]`. For the queries and for the keys, `bounds` has each sequence's first row
/// and then the end, as `i32`, and `longest` the longest sequence's length. A causal sequence's last
/// query sees all its keys.
///
/// # Safety
/// The bounds must rise, stay within the rows, and agree with `longest`.
pub unsafe fn flash_attention(
    inputs: [&Tensor; 3],
    bounds: [&Tensor; 2],
    longest: [i64; 2],
    causal: bool,
) -> Result<Tensor> {
    let [queries, keys, values] = inputs.map(|tensor| tensor.as_ptr().cast());
    let [query_bounds, key_bounds] = bounds.map(|tensor| tensor.as_ptr().cast());
    // Upper limits will do, and 1 would choose another kernel, which is for decoding.
    let [most_queries, most_keys] = longest.map(|length| length.max(2));
    let mut out = Tensor::new();
    // SAFETY: each pointer is to a live `at::Tensor`, and an error is a C string that outlives this.
    unsafe {
        let error = dyad_flash_attention(
            out.as_mut_ptr().cast(),
            queries,
            keys,
            values,
            query_bounds,
            key_bounds,
            most_queries,
            most_keys,
            causal,
        );
        if !error.is_null() {
            bail!("{}", CStr::from_ptr(error).to_string_lossy());
        }
    }
    Ok(out)
}

/// How often libtorch has made this thread wait for the card since its first call of this. From
/// then on other threads print a warning when they wait, so it is for checks alone.
pub fn synchronisations() -> Result<u64> {
    dyad_synchronisations().try_into().ok().context("this libtorch cannot count synchronisations")
}

#[cfg(test)]
mod tests {
    use tch::{Device, Kind};

    use super::*;

    #[test]
    fn flash_attention_reaches_libtorch_which_has_none_for_the_cpu() {
        let x = Tensor::zeros([3, 2, 8], (Kind::BFloat16, Device::Cpu));
        let bounds = Tensor::from_slice(&[0, 3]);
        // SAFETY: one sequence has all three rows.
        let outcome = unsafe { flash_attention([&x; 3], [&bounds; 2], [3; 2], true) };
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains("_flash_attention_forward") && error.contains("'CPU'"), "{error}");
    }
}
