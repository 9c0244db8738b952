//! Links a binary so that it finds libtorch, and CUDA if that libtorch has it.

use std::path::Path;

pub fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    let Some(libtorch) = std::env::var_os("LIBTORCH") else { return };
    let libraries = Path::new(&libtorch).join("lib");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", libraries.display());
    if libraries.join("libtorch_cuda.so").exists() {
        // Nothing refers to the library by name: it registers its kernels when it is loaded.
        println!("cargo::rustc-link-arg=-Wl,--no-as-needed,-ltorch_cuda,--allow-shlib-undefined");
        // PyTorch's wheels keep NVRTC beside them. The older kind of path also serves what it loads.
        for package in ["cu13", "cuda_nvrtc"] {
            let nvrtc = libraries.join("../../nvidia").join(package).join("lib");
            println!("cargo::rustc-link-arg=-Wl,--disable-new-dtags,-rpath,{}", nvrtc.display());
        }
    }
}
