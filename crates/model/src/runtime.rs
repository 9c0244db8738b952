//! Which device and precision the networks run in.

use std::fmt;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use dyad_kernels::Route;
use tch::{Cuda, Kind};

use crate::backend::{Int8, Torch};
use crate::checkpoint::Checkpoint;
use crate::networks::{Bert, Decoder, Encoder, SharedOut, Transformer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Device {
    /// CUDA if there is a card, else the CPU
    Auto,
    Cpu,
    Cuda,
}

impl Device {
    pub fn find(self) -> Result<tch::Device> {
        Ok(match self {
            Self::Auto | Self::Cuda if Cuda::is_available() => tch::Device::Cuda(0),
            Self::Auto | Self::Cpu => tch::Device::Cpu,
            Self::Cuda => bail!("there is no CUDA device, or this build's libtorch has no CUDA"),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Precision {
    /// int8 on the CPU, bf16 on CUDA
    Auto,
    Int8,
    Bf16,
    Fp32,
}

#[derive(Clone, Copy, Debug)]
pub enum Runtime {
    Int8(Route),
    Torch(Torch),
}

impl Runtime {
    pub fn select(device: Device, precision: Precision) -> Result<Self> {
        let device = match (device, precision) {
            (Device::Cuda, Precision::Int8) => bail!("int8 runs on the CPU only; use bf16 on CUDA"),
            (_, Precision::Int8) => tch::Device::Cpu,
            _ => device.find()?,
        };
        Ok(match precision {
            Precision::Fp32 => Self::Torch(Torch::new(device, Kind::Float)),
            Precision::Auto | Precision::Int8 if !device.is_cuda() => Self::Int8(Route::fastest()),
            _ => Self::Torch(Torch::new(device, Kind::BFloat16)),
        })
    }

    /// With Dyad's CUDA kernels. On the CPU they are emulated, which is only good for tests.
    pub fn with_kernels(self) -> Result<Self> {
        let Self::Torch(torch) = self else { bail!("`--cuda-kernels` needs bf16 or fp32") };
        torch.with_kernels().map(Self::Torch).context("cannot load the CUDA kernels")
    }

    /// For backward passes, which only libtorch's plain operations have.
    pub fn differentiable(device: tch::Device) -> Self {
        let mut torch = Torch::new(device, Kind::BFloat16);
        torch.flash = false;
        Self::Torch(torch)
    }

    pub fn torch(self) -> Option<Torch> {
        if let Self::Torch(torch) = self { Some(torch) } else { None }
    }

    pub fn is_cuda(self) -> bool {
        self.torch().is_some_and(|torch| torch.device.is_cuda())
    }

    /// Names the arithmetic in feature digests. The int8 routes agree exactly, so they share one.
    pub(crate) fn arithmetic(self) -> String {
        match self {
            Self::Int8(_) => "int8-hadamard-256-bf16-attention".into(),
            Self::Torch(torch) => format!("{:?}", torch.kind),
        }
    }

    pub fn load_decoder(self, checkpoint: &Checkpoint) -> Result<Box<dyn Decoder>> {
        Ok(match self {
            Self::Int8(route) => Box::new(Transformer::load(Int8(route), checkpoint)?),
            Self::Torch(torch) => Box::new(Transformer::load(torch, checkpoint)?),
        })
    }

    pub fn load_encoder(self, checkpoint: &Checkpoint) -> Result<Box<dyn Encoder>> {
        Ok(match self {
            Self::Int8(route) => Box::new(SharedOut(Bert::load(Int8(route), checkpoint)?)),
            Self::Torch(torch) => Box::new(Bert::load(torch, checkpoint)?),
        })
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int8(route) => write!(f, "int8 on the CPU ({route:?})"),
            Self::Torch(Torch { device, kind, .. }) => write!(f, "{kind:?} on {device:?}"),
        }
    }
}
