//! Compiles the kernels for the host, and the bridge to libtorch.

use std::path::PathBuf;

#[path = "../../crates/model/build.rs"]
mod link_libtorch;

fn main() {
    link_libtorch::main();
    println!("cargo::rerun-if-changed=csrc");
    let libtorch = PathBuf::from(std::env::var_os("LIBTORCH").expect("LIBTORCH is set"));
    cc::Build::new()
        .cpp(true)
        .std("c++20")
        .opt_level(1)
        .flag("-fno-strict-aliasing")
        .flag("-isystem")
        .flag(libtorch.join("include"))
        .files(["csrc/host.cpp", "csrc/torch.cpp"])
        .compile("dyad_cuda");
}
