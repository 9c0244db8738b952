//! Attention over packed sequences, each after its prefix.

use anyhow::{Result, ensure};
use dyad_cuda::Kernels;
use dyad_kernels::Heads;
use tch::{Device, Kind, Tensor};

use super::Torch;
use super::past::Past;
use super::plan::Plan;
use crate::backend::Packing;

const LARGEST_FLASH_HEAD: usize = 256;
/// With more queries in a sequence, flash attention makes up for copying the prefixes.
const MOST_KERNEL_QUERIES: i64 = 384;

pub(super) fn keys_values(qkv: &Tensor, heads: Heads) -> Result<Tensor> {
    Ok(qkv.f_narrow(1, heads.query_width() as i64, 2 * heads.key_width() as i64)?)
}

/// In place. See [`dyad_kernels::rotate`].
pub(super) fn rotate(qkv: &mut Tensor, angles: &Tensor, heads: Heads) -> Result<()> {
    let (count, half) = ((heads.queries + heads.keys) as i64, heads.size as i64 / 2);
    let mut x = qkv.f_narrow(1, 0, count * 2 * half)?.f_view([-1, count, 2, half])?;
    let angles = angles.f_view([-1, 1, 2, half])?.f_split(1, 2)?;
    let by_sine = x.f_mul(&angles[1])?.f_unbind(2)?;
    _ = x.f_mul_(&angles[0])?;
    _ = (x.f_select(2, 0)?.f_sub_(&by_sine[1])?, x.f_select(2, 1)?.f_add_(&by_sine[0])?);
    Ok(())
}

/// Flash attention takes each sequence's keys and values in one run, so its prefix's are copied.
fn gather(own: Tensor, prefixes: &[&Past], plan: &Plan) -> Result<Tensor> {
    if prefixes.is_empty() {
        return Ok(own);
    }
    let parts = prefixes.iter().map(|prefix| prefix.rows()).chain([Ok(own)]);
    let all = Tensor::f_cat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
    let is_in_order = plan.lengths[1] == [all.size2()?.0];
    Ok(if is_in_order { all } else { all.f_index_select(0, plan.sources()?)? })
}

/// What [`dyad_cuda::flash_attention`] gives, a sequence at a time, on any device, and with a window.
fn plain_attention(inputs: [&Tensor; 3], plan: &Plan, window: Option<i64>) -> Result<Tensor> {
    let sharing = inputs[0].size3()?.1 / inputs[1].size3()?.1;
    let split = |x: &Tensor, copies, lengths: &[i64]| {
        let copied = (copies > 1).then(|| x.f_repeat_interleave_self_int(copies, 1, None));
        let by_head = copied.transpose()?.as_ref().unwrap_or(x).f_transpose(0, 1)?;
        by_head.f_unsqueeze(0)?.f_split_with_sizes(lengths, 2)
    };
    let [query_counts, key_counts] = &plan.lengths;
    let queries = split(inputs[0], 1, query_counts)?;
    let keys = split(inputs[1], sharing, key_counts)?;
    let values = split(inputs[2], sharing, key_counts)?;
    let mixed = query_counts.iter().zip(key_counts).enumerate().map(|(at, (&height, &width))| {
        // libtorch's own causal mask here begins at the first key, whatever the prefix.
        let mask = (plan.packing.causal && (width > height || window.is_some())).then(|| {
            let earlier = Tensor::f_ones([height, width], (Kind::Bool, inputs[0].device()))?
                .f_tril(width - height)?;
            match window {
                Some(window) => earlier.f_triu(width - height + 1 - window),
                None => Ok(earlier),
            }
        });
        let (causal, mask) = (plan.packing.causal && mask.is_none(), mask.transpose()?);
        let (queries, keys, values) = (&queries[at], &keys[at], &values[at]);
        Tensor::f_scaled_dot_product_attention(
            queries, keys, values, mask, 0.0, causal, None, false,
        )?
        .f_squeeze_dim(0)?
        .f_transpose(0, 1)
    });
    Ok(Tensor::f_cat(&mixed.collect::<Result<Vec<_>, _>>()?, 0)?)
}

impl Torch {
    pub(super) fn mix(
        &self,
        qkv: &Tensor,
        prefixes: &[&Past],
        heads: Heads,
        plan: &Plan,
    ) -> Result<Tensor> {
        let longest = plan.lengths.each_ref().map(|own| own.iter().copied().fold(0, i64::max));
        let window = heads.window.map(|window| window as i64).filter(|&window| window < longest[1]);
        let can_flash = self.flash && window.is_none() && heads.size <= LARGEST_FLASH_HEAD;
        if let Some(kernels) = self.kernels
            && Kernels::attends(self.kind, heads)
            && (longest[0] <= MOST_KERNEL_QUERIES || !can_flash)
        {
            let sequences = Vec::from_iter(plan.sequences(|at| prefixes[at].store()));
            return kernels.attend(qkv, &sequences, heads, plan.packing.causal);
        }
        let gathered = gather(keys_values(qkv, heads)?, prefixes, plan)?;
        let rows = [qkv.size2()?.0, gathered.size2()?.0];
        let planned = plan.lengths.each_ref().map(|lengths| lengths.iter().sum::<i64>());
        ensure!(rows == planned, "the plan is for another batch");
        let by_head = |x: &Tensor| x.f_unflatten(1, [-1, heads.size as i64]);
        let queries = by_head(&qkv.f_narrow(1, 0, heads.query_width() as i64)?)?;
        let halves = by_head(&gathered)?.f_chunk(2, 1)?;
        let inputs = [&queries, &halves[0], &halves[1]];
        let mixed = if can_flash {
            #[expect(unsafe_code, reason = "flash attention trusts its bounds")]
            // SAFETY: the bounds are the running sums of the lengths, which add up to the rows.
            unsafe {
                dyad_cuda::flash_attention(
                    inputs,
                    plan.bounds.each_ref(),
                    longest,
                    plan.packing.causal,
                )?
            }
        } else {
            plain_attention(inputs, plan, window)?
        };
        Ok(mixed.f_flatten(1, 2)?)
    }

    /// Compares this back end's attention with the plain one on the CPU, in fp32.
    pub(super) fn try_attention(&self) -> Result<()> {
        let heads = Heads { queries: 4, keys: 2, size: 64, window: None };
        let [mut first, mut second] = [true; 2].map(Packing::new);
        first.push(&[0; 9], None);
        second.prefix_lengths.push(9);
        second.push(&[0; 5], Some(0));
        second.push(&[0; 3], None);
        let noise = Tensor::f_arange(17 * 512, (Kind::Float, Device::Cpu))?.f_square()?.f_sin()?;
        let mix = |torch: Self| {
            let rows = torch.place(&noise.f_view([17, 512])?)?.f_split(9, 0)?;
            let past = torch.lengthen(&rows[0], &[], heads, &Plan::new(&first, torch.device)?)?;
            let plan = Plan::new(&second, torch.device)?;
            super::download(&torch.mix(&rows[1], &[&past[0]], heads, &plan)?)
        };
        let own = mix(*self)?;
        let plain = mix(Self::new(Device::Cpu, Kind::Float))?;
        let agree = own.iter().zip(plain).all(|(own, plain)| (own - plain).abs() < 0.05);
        ensure!(agree, "attention gave a wrong result");
        Ok(())
    }
}
