//! Which device and precision the networks run in.

use std::fmt;

use anyhow::{Result, bail};
use clap::ValueEnum;
use dyad_kernels::Route;
use tch::{Cuda, Kind};

use crate::backend::{Int8, Torch};
use crate::checkpoint::Checkpoint;
use crate::networks::{Bert, Decoder, Encoder, Llama};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Device {
    /// CUDA if there is a card, else the CPU
    Auto,
    Cpu,
    Cuda,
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
    Torch(tch::Device, Kind),
}

impl Runtime {
    pub fn select(device: Device, precision: Precision) -> Result<Self> {
        let device = match (device, precision) {
            (Device::Cuda, Precision::Int8) => bail!("int8 runs on the CPU only; use bf16 on CUDA"),
            (Device::Cpu, _) | (Device::Auto, Precision::Int8) => tch::Device::Cpu,
            _ if Cuda::is_available() => tch::Device::Cuda(0),
            (Device::Auto, _) => tch::Device::Cpu,
            (Device::Cuda, _) => {
                bail!("there is no CUDA device, or this build's libtorch has no CUDA")
            }
        };
        Ok(match precision {
            Precision::Fp32 => Self::Torch(device, Kind::Float),
            Precision::Auto | Precision::Int8 if !device.is_cuda() => Self::Int8(Route::fastest()),
            _ => Self::Torch(device, Kind::BFloat16),
        })
    }

    pub fn is_cuda(self) -> bool {
        matches!(self, Self::Torch(tch::Device::Cuda(_), _))
    }

    /// Names the arithmetic in feature digests. The int8 routes agree exactly, so they share one.
    pub(crate) fn arithmetic(self) -> String {
        match self {
            Self::Int8(_) => "int8-hadamard-256-bf16-attention".into(),
            Self::Torch(_, kind) => format!("{kind:?}"),
        }
    }

    pub fn load_decoder(self, checkpoint: &Checkpoint) -> Result<Box<dyn Decoder>> {
        Ok(match self {
            Self::Int8(route) => Box::new(Llama::load(Int8(route), checkpoint)?),
            Self::Torch(device, kind) => {
                Box::new(Llama::load(Torch::new(device, kind), checkpoint)?)
            }
        })
    }

    pub fn load_encoder(self, checkpoint: &Checkpoint) -> Result<Box<dyn Encoder>> {
        Ok(match self {
            Self::Int8(route) => Box::new(Bert::load(Int8(route), checkpoint)?),
            Self::Torch(device, kind) => {
                Box::new(Bert::load(Torch::new(device, kind), checkpoint)?)
            }
        })
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int8(route) => write!(f, "int8 on the CPU ({route:?})"),
            Self::Torch(device, kind) => write!(f, "{kind:?} on {device:?}"),
        }
    }
}
