//! Compiles, loads and launches the kernels.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::{self, CUdevice_attribute, CUlaunchAttributeID};
use cudarc::driver::{CudaContext, CudaFunction};
use cudarc::nvrtc::{self, CompileOptions, Ptx};
use tch::{Device, Kind};

pub(crate) const THREADS: u64 = 256;
pub(crate) const LANES: u64 = 32;
const SOURCE: &str = concat!(
    include_str!("../csrc/card.cu"),
    include_str!("../csrc/common.cu"),
    include_str!("../csrc/attend.cu"),
    include_str!("../csrc/delta.cu"),
    include_str!("../csrc/products.cu"),
    include_str!("../csrc/project.cu"),
    include_str!("../csrc/rowwise.cu"),
);
/// Few, so that the tests' small shapes take the routes that large ones take on a card.
const HOST_MULTIPROCESSORS: u64 = 4;

unsafe extern "C" {
    fn dyad_launch_on_host(
        name: *const c_char,
        blocks: u32,
        threads: u32,
        words: *const c_void,
        bytes: usize,
    ) -> bool;
}

/// The kernels, ready for tensors on one device.
#[derive(Debug)]
pub struct Kernels {
    pub(crate) device: Device,
    pub(crate) multiprocessors: u64,
    card: Option<Card>,
}

#[derive(Debug)]
struct Card {
    context: Arc<CudaContext>,
    functions: HashMap<&'static str, CudaFunction>,
    /// See `await_inputs` in `csrc/card.cu`.
    overlaps_kernels: bool,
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
        let Device::Cuda(ordinal) = device else {
            return Ok(Self { device, multiprocessors: HOST_MULTIPROCESSORS, card: None });
        };
        // This is the device's primary context, which libtorch uses too.
        let context = CudaContext::new(ordinal)?;
        let (generation, _) = context.compute_capability()?;
        ensure!(generation >= 8, "they need an Ampere card or a later one");
        let overlaps_kernels = generation >= 9;
        // The driver translates either for a later card.
        let architecture = if overlaps_kernels { "compute_90" } else { "compute_80" };
        let module = context.load_module(compile(architecture)?)?;
        let functions = names().map(|name| Ok((name, module.load_function(name)?)));
        let functions = functions.collect::<Result<_>>()?;
        let count = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        let multiprocessors = context.attribute(count)?.try_into()?;
        Ok(Self {
            device,
            multiprocessors,
            card: Some(Card { context, functions, overlaps_kernels }),
        })
    }

    /// Launches whole blocks of at least so many `threads`. That is on the default stream, as libtorch
    /// does, so its allocator may free an argument at once: whatever uses that memory next waits.
    ///
    /// # Safety
    /// `words` must be the kernel's struct, and describe memory that the blocks stay within.
    pub(crate) unsafe fn launch(
        &self,
        (kernel, kind): (&str, Kind),
        threads: u64,
        words: &[u64],
    ) -> Result<()> {
        let name = format!("{kernel}_{}", if kind == Kind::Float { "f32" } else { "bf16" });
        // Kernels number their threads with 32 bits.
        let blocks = i32::try_from(threads).map(|_| threads.div_ceil(THREADS) as u32)?;
        let arguments = words.as_ptr().cast::<c_void>();
        if blocks == 0 {
            return Ok(());
        }
        let Some(card) = &self.card else {
            let (name, bytes) = (CString::new(name)?, size_of_val(words));
            // SAFETY: the caller vouches for the arguments.
            let fits = unsafe {
                dyad_launch_on_host(name.as_ptr(), blocks, THREADS as u32, arguments, bytes)
            };
            ensure!(fits, "{name:?} does not take these arguments");
            return Ok(());
        };
        let function = card.functions.get(&*name).context("no such kernel")?.cu_function();
        let mut overlap = sys::CUlaunchAttribute {
            id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: THREADS as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            hStream: null_mut(),
            attrs: &raw mut overlap,
            numAttrs: card.overlaps_kernels.into(),
        };
        card.context.bind_to_thread()?;
        let mut arguments = arguments.cast_mut();
        // SAFETY: as above. The driver copies the struct before it returns, and does not write to it.
        let outcome =
            unsafe { sys::cuLaunchKernelEx(&config, function, &mut arguments, null_mut()) };
        Ok(outcome.result()?)
    }
}
