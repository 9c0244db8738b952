//! The gated delta rule: by the kernels, or in chunks of tokens as matrix products. See
//! [`dyad_kernels::delta_rule`].

use anyhow::Result;
use dyad_cuda::{Kernels, Sequence};
use dyad_kernels::{DeltaHeads, DeltaRule};
use tch::{Kind, Tensor};

use super::plan::Plan;
use super::{Frozen, Torch};

const CHUNK: i64 = 64;

/// The heads' memories, and then the convolution's last inputs. It is in `f32` whatever the
/// precision, because every token adds its rounding to the memory.
pub(crate) struct DeltaState(Frozen);

struct Parts {
    /// `[value head, dimension of the key, dimension of the value]`
    memory: Tensor,
    recent: Tensor,
}

impl DeltaState {
    pub(super) fn bytes(&self) -> usize {
        self.0.numel() * size_of::<f32>()
    }

    fn parts(&self, heads: DeltaHeads) -> Result<Parts> {
        let memory = [heads.values, heads.key_size, heads.value_size].map(|size| size as i64);
        let recent = [heads.taps - 1, heads.channels()].map(|size| size as i64);
        let parts =
            self.0.f_split_with_sizes([memory.iter().product(), recent.iter().product()], 0)?;
        Ok(Parts { memory: parts[0].f_view(memory)?, recent: parts[1].f_view(recent)? })
    }
}

impl Torch {
    pub(super) fn recur(
        &self,
        x: &Tensor,
        rule: &DeltaRule<Frozen>,
        prefixes: &[&DeltaState],
        plan: &Plan,
        keeps: bool,
    ) -> Result<(Frozen, Vec<DeltaState>)> {
        let DeltaRule { heads, conv1d, a_log, dt_bias } = rule;
        let Some(kernels) = self.kernels.filter(|_| Kernels::scans(*heads)) else {
            return in_chunks(x, rule, prefixes, plan, keeps);
        };
        let room = || Tensor::f_empty([heads.state_size() as i64], (Kind::Float, self.device));
        let states = plan.packing.sequences.iter().filter(|_| keeps).map(|_| room().map(Frozen));
        let states = states.collect::<Result<Vec<_>, _>>()?;
        let sequences = plan.sequences(|at| &prefixes[at].0).enumerate();
        let sequences =
            sequences.map(|(at, own)| Sequence { after: states.get(at).map(|own| &own.0), ..own });
        let rule =
            DeltaRule { heads: *heads, conv1d: &conv1d.0, a_log: &a_log.0, dt_bias: &dt_bias.0 };
        let read = kernels.delta_rule(x, rule, &Vec::from_iter(sequences))?;
        Ok((Frozen(read), states.into_iter().map(DeltaState).collect()))
    }
}

fn in_chunks(
    x: &Tensor,
    rule: &DeltaRule<Frozen>,
    prefixes: &[&DeltaState],
    plan: &Plan,
    keeps: bool,
) -> Result<(Frozen, Vec<DeltaState>)> {
    let (heads, lengths, float) = (rule.heads, &plan.lengths[0], (Kind::Float, x.device()));
    let [count, key_size, value_size, channels, lag] =
        [heads.values, heads.key_size, heads.value_size, heads.channels(), heads.taps - 1]
            .map(|number| number as i64);
    let empty = DeltaState(Frozen(Tensor::f_zeros([heads.state_size() as i64], float)?));
    let before =
        plan.packing.sequences.iter().map(|own| own.prefix.map_or(&empty, |at| prefixes[at]));
    let before = before.map(|state| state.parts(heads)).collect::<Result<Vec<_>>>()?;
    let parts = x.f_to_kind(Kind::Float)?.f_split_with_sizes([channels, count, count], 1)?;

    // Each sequence's inputs after its prefix's last ones, so that one convolution serves all.
    let own = parts[0].f_split_with_sizes(lengths, 0)?;
    let inputs = before.iter().zip(&own).flat_map(|(before, own)| [&before.recent, own]);
    let inputs = Tensor::f_cat(&Vec::from_iter(inputs), 0)?;
    let starts =
        lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + lag + length)));
    let spans = Vec::from_iter(starts.zip(lengths.iter().copied()));
    let mixed = convolve(&inputs, rule)?;
    let mixed = spans.iter().map(|&(start, length)| mixed.f_narrow(0, start, length));
    let mixed = Tensor::f_cat(&mixed.collect::<Result<Vec<_>, _>>()?, 0)?;

    let sequences = tokens(&mixed, &parts[1], &parts[2], rule)?.f_split_with_sizes(lengths, 0)?;
    let mut memories = Vec::from_iter(before.iter().map(|before| before.memory.shallow_clone()));
    let mut reads = Vec::from_iter(lengths.iter().map(|_| Vec::new()));
    for start in (0..lengths.iter().copied().fold(0, i64::max)).step_by(CHUNK as usize) {
        let going = Vec::from_iter((0..lengths.len()).filter(|&at| lengths[at] > start));
        let chunks = going.iter().map(|&at| sequences[at].f_slice(0, start, start + CHUNK, 1));
        // A token of zeros leaves the memory as it is.
        let chunks =
            Tensor::f_pad_sequence(&chunks.collect::<Result<Vec<_>, _>>()?, true, 0.0, "right")?;
        let memory = Tensor::f_stack(&Vec::from_iter(going.iter().map(|&at| &memories[at])), 0)?;
        let [read, memory] = advance(&chunks.f_transpose(1, 2)?, &memory, [key_size, value_size])?;
        let results = read.f_transpose(1, 2)?.f_unbind(0)?.into_iter().zip(memory.f_unbind(0)?);
        for (&at, (read, memory)) in going.iter().zip(results) {
            reads[at].push(read.f_slice(0, 0, lengths[at] - start, 1)?);
            memories[at] = memory;
        }
    }

    let states = spans.iter().zip(memories).filter(|_| keeps).map(|((start, length), memory)| {
        let recent = inputs.f_narrow(0, start + length, lag)?;
        let parts = [memory.f_flatten(0, -1)?, recent.f_flatten(0, -1)?];
        Ok(DeltaState(Frozen(Tensor::f_cat(&parts, 0)?)))
    });
    let read = Tensor::f_cat(&Vec::from_iter(reads.iter().flatten()), 0)?;
    Ok((Frozen(read.f_flatten(1, 2)?.f_to_kind(x.f_kind()?)?), states.collect::<Result<_>>()?))
}

/// A row for each place that the taps fit in.
fn convolve(inputs: &Tensor, rule: &DeltaRule<Frozen>) -> Result<Tensor> {
    let taps = rule.conv1d.f_view([rule.heads.taps as i64, -1])?.f_unbind(0)?;
    let height = inputs.size2()?.0 + 1 - taps.len() as i64;
    let mut sum = inputs.f_narrow(0, 0, height)?.f_mul(&taps[0])?;
    for (start, tap) in (1..).zip(&taps[1..]) {
        _ = sum.f_addcmul_(&inputs.f_narrow(0, start, height)?, tap)?;
    }
    Ok(sum.f_silu()?)
}

/// For each token and value head: the query, key, value, strength and logarithm of the decay.
fn tokens(mixed: &Tensor, b: &Tensor, a: &Tensor, rule: &DeltaRule<Frozen>) -> Result<Tensor> {
    let heads = rule.heads;
    let widths = [heads.key_width(), heads.key_width(), heads.value_width()];
    let parts = mixed.f_split_with_sizes(widths.map(|width| width as i64), 1)?;
    let unit = |x: &Tensor| {
        let x = x.f_unflatten(1, [heads.keys as i64, -1])?;
        let squares = x.f_square()?.f_sum_dim_intlist(2, true, None)?;
        x.f_mul(&squares.f_add_scalar(f64::from(DeltaHeads::EPSILON))?.f_rsqrt()?)?
            .f_repeat_interleave_self_int((heads.values / heads.keys) as i64, 1, None)
    };
    let rate = rule.a_log.f_to_kind(Kind::Float)?.f_exp()?.f_neg()?;
    let all = [
        unit(&parts[0])?.f_div_scalar((heads.key_size as f64).sqrt())?,
        unit(&parts[1])?,
        parts[2].f_unflatten(1, [heads.values as i64, -1])?,
        b.f_sigmoid()?.f_unsqueeze(2)?,
        a.f_add(&rule.dt_bias)?.f_softplus()?.f_mul(&rate)?.f_unsqueeze(2)?,
    ];
    Ok(Tensor::f_cat(&all, 2)?)
}

/// What a chunk's queries read, and the memory after it. Both begin `[sequence, head]`.
///
/// The change that a token writes depends linearly on those of the tokens before it, so all of a
/// chunk's are the solution of one triangular system.
fn advance(
    chunk: &Tensor,
    memory: &Tensor,
    [key_size, value_size]: [i64; 2],
) -> Result<[Tensor; 2]> {
    let parts = chunk.f_split_with_sizes([key_size, key_size, value_size, 1, 1], 3)?;
    let (queries, keys, values, strengths) = (&parts[0], &parts[1], &parts[2], &parts[3]);
    let logs = parts[4].f_cumsum(2, None)?;
    // How much is left at each token of the memory, and of what each earlier token wrote.
    let left = logs.f_exp()?;
    let fading = logs.f_sub(&logs.f_transpose(2, 3)?)?.f_tril(0)?.f_exp()?.f_tril(0)?;
    let on_changes = |x: &Tensor| x.f_matmul(&keys.f_transpose(2, 3)?)?.f_mul(&fading);
    let on_memory = |x: &Tensor| x.f_matmul(memory)?.f_mul(&left);

    let wanted = values.f_sub(&on_memory(keys)?)?.f_mul(strengths)?;
    let (upper, from_left, unit_diagonal) = (false, true, true);
    let changes = on_changes(keys)?.f_mul(strengths)?.f_linalg_solve_triangular(
        &wanted,
        upper,
        from_left,
        unit_diagonal,
    )?;
    let read = on_memory(queries)?.f_add(&on_changes(queries)?.f_matmul(&changes)?)?;
    let at_end = |x: &Tensor| x.f_narrow(2, -1, 1);
    let written = keys.f_transpose(2, 3)?.f_mul(&at_end(&fading)?)?.f_matmul(&changes)?;
    Ok([read, memory.f_mul(&at_end(&left)?)?.f_add(&written)?])
}
