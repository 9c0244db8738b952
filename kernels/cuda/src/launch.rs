//! Compiles, loads and launches the kernels.

#![expect(unsafe_code, reason = "launches kernels")]

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::{self, CudaContext, CudaFunction};
use cudarc::nvrtc::{self, CompileOptions, Ptx};
use tch::{Device, Kind};

pub(crate) const THREADS: u32 = 256;
const SOURCE: &str = include_str!("../csrc/kernels.cu");
/// The oldest that CUDA 13 knows. The driver translates it for the card.
const PORTABLE: &str = "compute_75";

unsafe extern "C" {
    fn dyad_launch_on_host(
        name: *const c_char,
        blocks: u32,
        threads: u32,
        words: *const c_void,
        bytes: usize,
    ) -> bool;
}

/// The fused kernels, ready for tensors on one device.
#[derive(Debug)]
pub struct Kernels {
    pub(crate) device: Device,
    card: Option<(Arc<CudaContext>, HashMap<&'static str, CudaFunction>)>,
}

fn names() -> impl Iterator<Item = &'static str> {
    SOURCE.lines().filter_map(|line| line.strip_prefix("KERNEL(")?.split(',').next())
}

/// Needs NVRTC, and no card. An architecture such as `sm_90` is also assembled.
pub fn compile(architecture: &'static str) -> Result<Ptx> {
    // SAFETY: loading NVRTC runs only its own initialisers.
    ensure!(unsafe { nvrtc::sys::is_culib_present() }, "libnvrtc is not on the library path");
    let options = CompileOptions { arch: Some(architecture), ..Default::default() };
    let ptx = nvrtc::compile_ptx_with_opts(SOURCE, options)?;
    let text = ptx.to_src();
    ensure!(names().all(|name| text.contains(&format!(".entry {name}("))), "a kernel is missing");
    Ok(ptx)
}

impl Kernels {
    pub fn load(device: Device) -> Result<Self> {
        let Device::Cuda(ordinal) = device else { return Ok(Self { device, card: None }) };
        // This is the device's primary context, which libtorch uses too.
        let context = CudaContext::new(ordinal)?;
        let module = context.load_module(compile(PORTABLE)?)?;
        let functions = names().map(|name| Ok((name, module.load_function(name)?)));
        Ok(Self { device, card: Some((context, functions.collect::<Result<_>>()?)) })
    }

    /// Launches on the default stream, as libtorch does. So its allocator may free an argument at
    /// once, because whatever uses that memory next runs after the kernel.
    ///
    /// # Safety
    /// `words` must be the kernel's struct, and describe memory that the blocks stay within.
    pub(crate) unsafe fn launch(
        &self,
        (kernel, kind): (&str, Kind),
        blocks: u64,
        words: &[u64],
    ) -> Result<()> {
        let name = format!("{kernel}_{}", if kind == Kind::Float { "f32" } else { "bf16" });
        let (blocks, arguments) = (u32::try_from(blocks)?, words.as_ptr().cast::<c_void>());
        if blocks == 0 {
            return Ok(());
        }
        let Some((context, functions)) = &self.card else {
            let (name, bytes) = (CString::new(name)?, size_of_val(words));
            // SAFETY: the caller vouches for the arguments.
            let fits =
                unsafe { dyad_launch_on_host(name.as_ptr(), blocks, THREADS, arguments, bytes) };
            ensure!(fits, "{name:?} does not take these arguments");
            return Ok(());
        };
        let function = functions.get(&*name).context("no such kernel")?.cu_function();
        let (grid, block, stream) = ((blocks, 1, 1), (THREADS, 1, 1), std::ptr::null_mut());
        context.bind_to_thread()?;
        // SAFETY: as above. The driver copies the struct before it returns, and does not write to it.
        Ok(unsafe {
            driver::result::launch_kernel(function, grid, block, 0, stream, &mut [arguments as _])
        }?)
    }
}
