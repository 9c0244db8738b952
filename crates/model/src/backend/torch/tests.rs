//! libtorch's operations and the fused kernels, built for the host, against the CPU's kernels.

use dyad_kernels::Activation::{Geglu, Gelu, GeluTanh, Identity, Sigmoid, Silu, Swiglu};
use dyad_kernels::{DeltaHeads, DeltaRule, Heads, Matrix, Route, dot_rows};
use proptest::collection::vec;
use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tch::{Device, Kind};

use super::past::Past;
use super::{Torch, download};
use crate::backend::{Backend, HeadNorm, Int8, LayerNorm, Packing};
use crate::checkpoint::Weight;

/// Each with the error that it is allowed.
fn variants() -> impl Iterator<Item = (Torch, f32)> {
    [(Kind::Float, 1e-4), (Kind::BFloat16, 0.04)].into_iter().flat_map(|(kind, tolerance)| {
        let plain = Torch::new(Device::Cpu, kind);
        [(plain, tolerance), (plain.with_kernels().unwrap(), tolerance)]
    })
}

fn noise(seed: u64, height: usize, width: usize) -> Matrix {
    let mut random = StdRng::seed_from_u64(seed);
    Matrix::new(width, (0..height * width).map(|_| random.random_range(-1.0..1.5)).collect())
}

fn rows<B: Backend>(backend: &B, matrix: Matrix) -> B::Rows {
    let mut packing = Packing::new(false);
    packing.push(&vec![0; matrix.height()], None);
    let table = backend.table(Weight::from(matrix)).unwrap();
    backend.by_position(&table, &backend.plan(&packing).unwrap()).unwrap()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() <= tolerance * expected.abs().max(1.0),
            "{found} {expected}"
        );
    }
}

fn followed<B: Backend>(
    backend: &B,
    earlier: Option<(&B::Past, usize)>,
    qkv: Matrix,
    heads: Heads,
) -> B::Past {
    let (prefixes, prefix_lengths): (Vec<_>, _) = earlier.into_iter().unzip();
    let mut packing = Packing { prefix_lengths, ..Packing::new(true) };
    packing.push(&vec![0; qkv.height()], earlier.map(|_| 0));
    let plan = backend.plan(&packing).unwrap();
    backend.remember(&rows(backend, qkv), &prefixes, heads, &plan).unwrap().remove(0)
}

/// All of `attend`'s output, and then each way to pool it.
fn attention<B: Backend>(backend: &B, packing: &Packing, heads: Heads, seed: u64) -> Vec<f32> {
    let qkv = |seed, height| noise(seed, height, heads.query_width() + 2 * heads.key_width());
    let prefixes = packing
        .prefix_lengths
        .iter()
        .zip(seed + 2..)
        .map(|(&length, seed)| followed(backend, None, qkv(seed, length), heads));
    let (prefixes, plan) = (Vec::from_iter(prefixes), backend.plan(packing).unwrap());
    let angles = backend.table(noise(seed, 100, heads.size).into()).unwrap();
    let angles = backend.by_position(&angles, &plan).unwrap();
    let own = backend.rotate(rows(backend, qkv(seed + 1, packing.tokens.len())), &angles, heads);
    let mixed = backend.attend(&own.unwrap(), &Vec::from_iter(&prefixes), heads, &plan).unwrap();
    let pooled = [B::first_rows, B::last_rows].map(|pool| pool(backend, &mixed, &plan).unwrap());
    let all = [mixed].into_iter().chain(pooled);
    all.flat_map(|x| backend.download(x).unwrap().into_values()).collect()
}

/// The outputs for `x`, of which each sequence is read in two passes that meet at its `cut`.
fn recurrence<B: Backend>(backend: &B, heads: DeltaHeads, x: &[(Matrix, usize)]) -> Vec<Vec<f32>> {
    let vector = |seed, width| backend.vector(&noise(seed, 1, width).into()).unwrap();
    let conv1d = vector(1, heads.taps * heads.channels());
    let rule = DeltaRule {
        heads,
        conv1d,
        a_log: vector(2, heads.values),
        dt_bias: vector(3, heads.values),
    };
    let (mut outputs, mut states) = (vec![Vec::new(); x.len()], Vec::new());
    for is_second in [false, true] {
        let mut packing = Packing { prefix_lengths: vec![1; states.len()], ..Packing::new(true) };
        let mut input = Matrix::zeros(0, x[0].0.width());
        for (index, (all, cut)) in x.iter().enumerate() {
            let own = if is_second { *cut..all.height() } else { 0..*cut };
            packing.push(&vec![0; own.len()], is_second.then_some(index));
            own.for_each(|row| input.push(all.row(row)));
        }
        let (input, plan) = (rows(backend, input), backend.plan(&packing).unwrap());
        let read;
        (read, states) =
            backend.delta_rule(&input, &rule, &Vec::from_iter(&states), &plan, true).unwrap();
        let read = backend.download(read).unwrap();
        for (output, sequence) in outputs.iter_mut().zip(packing.sequences) {
            output.extend(sequence.rows.flat_map(|row| read.row(row)));
        }
    }
    outputs
}

fn normalised<B: Backend>(backend: &B, x: &Matrix) -> Vec<f32> {
    let [weight, bias] =
        [1, 2].map(|seed| backend.vector(&noise(seed, 1, x.width()).into()).unwrap());
    let rms = backend.rms_norm(&rows(backend, x.clone()), &weight, 0.1).unwrap();
    let layer =
        backend.layer_norm(rows(backend, x.clone()), &LayerNorm { weight, bias, epsilon: 0.1 });
    let norm = HeadNorm {
        gains: backend.vector(&noise(3, 1, x.width() / 2).into()).unwrap(),
        size: 16,
        epsilon: 0.1,
    };
    let heads = backend.rms_norm_heads(rows(backend, x.clone()), &norm);
    [rms, layer.unwrap(), heads.unwrap()]
        .map(|x| backend.download(x).unwrap().into_values())
        .concat()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, max_shrink_iters: 20, failure_persistence: None, ..Default::default() })]

    #[test]
    fn attention_after_prefixes(
        seed in 0..1000u64,
        (keys, sharing, steps) in (1..4usize, 1..4usize, prop::sample::select(&[1, 2, 3, 4, 8][..])),
        prefix_lengths in vec(1..80usize, 0..3),
        sequences in vec((1..20usize, 0..3usize), 1..5),
        causal: bool,
        window in prop::option::of(1..50usize),
    ) {
        let heads = Heads { queries: keys * sharing, keys, size: steps * Heads::SIZE_STEP, window: window.filter(|_| causal) };
        let mut packing = Packing { prefix_lengths, ..Packing::new(causal) };
        for (length, prefix) in sequences {
            packing.push(&vec![0; length], (prefix < packing.prefix_lengths.len()).then_some(prefix));
        }
        // The reference rounds keys and values to bf16.
        let expected = attention(&Int8(Route::fastest()), &packing, heads, seed);
        let plain = attention(&Torch::new(Device::Cpu, Kind::Float), &packing, heads, seed);
        assert_close(&plain, &expected, 0.03);
        for (torch, tolerance) in variants() {
            assert_close(&attention(&torch, &packing, heads, seed), &plain, tolerance * 2.0);
        }
    }

    /// The two back ends share no arithmetic: one goes token by token, and the other in chunks.
    #[test]
    fn the_delta_rule_after_prefixes(
        (keys, sharing, taps) in (1..3usize, 1..3usize, 1..5usize),
        lengths in vec((1..90usize, prop_oneof![1..3usize, 1..150usize]), 1..4),
    ) {
        let heads = DeltaHeads { keys, values: keys * sharing, key_size: 32, value_size: 48, taps };
        let width = heads.channels() + 2 * heads.values;
        let x = lengths.into_iter().zip(9..).map(|((cut, rest), seed)| {
            let mut x = noise(seed, cut + rest, width);
            // So that a head remembers for longer than a chunk.
            x.rows_mut().for_each(|row| row[width - 1] -= 5.0);
            (x, cut)
        });
        let (x, int8) = (Vec::from_iter(x), Int8(Route::fastest()));
        let expected = recurrence(&int8, heads, &x);
        for (torch, tolerance) in variants() {
            assert_close(&recurrence(&torch, heads, &x).concat(), &expected.concat(), tolerance);
        }
        let alone_and_cut_elsewhere = recurrence(&int8, heads, &[(x[0].0.clone(), 1)]);
        prop_assert_eq!(&alone_and_cut_elsewhere[0], &expected[0]);
    }

    #[test]
    fn normalisation(seed: u64, height in 1..4usize, steps in 1..100usize) {
        let x = noise(seed, height, 32 * steps);
        let expected = normalised(&Int8(Route::fastest()), &x);
        variants().for_each(|(torch, tolerance)| assert_close(&normalised(&torch, &x), &expected, tolerance));
    }

    #[test]
    fn gating_onto_a_residual(seed: u64, height in 1..9usize, packs in 1..80usize) {
        let (x, total) = (noise(seed, height, 2), noise(1, height, 8 * packs));
        let [gate, up] = [2, 3].map(|seed| noise(seed, 8 * packs, 2));
        let gated = x.rows().flat_map(|x| dot_rows(&gate, x).into_iter().zip(dot_rows(&up, x)));
        let gated = gated.map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up);
        let expected = Vec::from_iter(gated.zip(total.values()).map(|(gated, total)| gated + total));
        for (torch, tolerance) in variants() {
            let weights = [gate.clone().into(), up.clone().into()];
            let layer = torch.linear(&weights, &[], Swiglu).unwrap();
            let found = torch.project_onto(rows(&torch, total.clone()), &rows(&torch, x.clone()), &layer);
            assert_close(&download(&found.unwrap()).unwrap(), &expected, tolerance * 2.0);
        }
    }

    #[test]
    fn linear_layers(
        (height, inputs, outputs) in (1..70usize, prop_oneof![1..9usize, Just(141)], 1..12usize),
        activation in prop::sample::select(&[Identity, Gelu, GeluTanh, Sigmoid, Silu, Swiglu, Geglu][..]),
        biased: bool,
        adds: bool,
    ) {
        let (inputs, width) = (8 * inputs, if activation.is_gated() { 16 * outputs } else { 7 * outputs });
        let weight = noise(1, width, inputs).values().iter().map(|own| (own - 0.25) / (inputs as f32).sqrt()).collect();
        let (weight, bias) = ([Matrix::new(inputs, weight).into()], [noise(2, 1, width).into()]);
        let run = |torch: Torch| {
            let layer = torch.linear(&weight, &bias[..usize::from(biased)], activation).unwrap();
            let x = rows(&torch, noise(3, height, inputs));
            let total = rows(&torch, noise(4, height, width >> usize::from(activation.is_gated())));
            download(&if adds { torch.project_onto(total, &x, &layer) } else { torch.project(&x, &layer) }.unwrap()).unwrap()
        };
        let expected = run(Torch::new(Device::Cpu, Kind::Float));
        variants().for_each(|(torch, tolerance)| assert_close(&run(torch), &expected, tolerance));
    }

    /// A sequence that goes on from the same place as another must not write over it.
    #[test]
    fn prefixes_branch(steps in vec((0..3usize, prop_oneof![3 => Just(1), 1 => 2..70usize]), 1..12)) {
        let heads = Heads { queries: 1, keys: 1, size: 32, window: None };
        for (torch, tolerance) in variants() {
            let mut all: Vec<(Past, Vec<f32>)> = Vec::new();
            for (&(back, length), seed) in steps.iter().zip(0..) {
                let (earlier, qkv) = (all.iter().nth_back(back), noise(seed, length, 96));
                let before = earlier.iter().flat_map(|(_, values)| values);
                let values = before.chain(qkv.rows().flat_map(|row| &row[32..])).copied().collect();
                let earlier = earlier.map(|(past, values)| (past, values.len() / 64));
                all.push((followed(&torch, earlier, qkv, heads), values));
            }
            for (past, values) in all {
                assert_close(&download(&past.rows().unwrap()).unwrap(), &values, tolerance);
            }
        }
    }

    #[test]
    fn segmented_products(shapes in vec((0..30usize, 1..100usize), 4), picks in vec(0..4usize, 1..12)) {
        let matrices = Vec::from_iter(shapes.into_iter().zip(0..).map(|((height, width), seed)| noise(seed, height, width)));
        let vectors = Vec::from_iter(picks.iter().zip(9..).map(|(&at, seed)| noise(seed, 1, matrices[at].width())));
        for (torch, _) in variants() {
            let kept = Vec::from_iter(matrices.iter().map(|matrix| torch.keep(matrix).unwrap()));
            let pairs = picks.iter().zip(&vectors).map(|(&at, vector)| (&*kept[at], vector.values()));
            let found = torch.products(&Vec::from_iter(pairs)).unwrap();
            for (index, &at) in picks.iter().enumerate() {
                assert_close(&found[index], &dot_rows(&matrices[at], vectors[index].values()), 1e-4);
            }
        }
    }
}

#[test]
fn more_sequences_than_one_launch_takes() {
    let heads = Heads { queries: 2, keys: 1, size: 32, window: None };
    let mut packing = Packing { prefix_lengths: vec![5], ..Packing::new(true) };
    (0..70).for_each(|at| packing.push(&vec![0; 1 + at % 3], (at % 2 == 0).then_some(0)));
    let expected = attention(&Torch::new(Device::Cpu, Kind::Float), &packing, heads, 0);
    let fused = Torch::new(Device::Cpu, Kind::BFloat16).with_kernels().unwrap();
    assert_close(&attention(&fused, &packing, heads, 0), &expected, 0.08);
}

/// Flash attention reads these, and the plain one does not.
#[test]
fn bounds_count_each_sequence_with_its_prefix() {
    let mut packing = Packing { prefix_lengths: vec![4, 2], ..Packing::new(true) };
    for (length, prefix) in [(3, Some(1)), (1, None), (2, Some(0))] {
        packing.push(&vec![0; length], prefix);
    }
    let plan = Torch::new(Device::Cpu, Kind::Float).plan(&packing).unwrap();
    assert!(plan.bounds.iter().all(|own| own.kind() == Kind::Int && own.is_contiguous()));
    let bounds = plan.bounds.map(|own| Vec::<i32>::try_from(own).unwrap());
    assert_eq!(bounds, [[0, 3, 4, 6], [0, 5, 6, 12]]);
}

#[test]
fn the_trial_of_attention_allows_for_bf16_and_refuses_a_missing_operator() {
    let plain = Torch::new(Device::Cpu, Kind::BFloat16);
    plain.try_attention().unwrap();
    let error = Torch { flash: true, ..plain }.try_attention().unwrap_err();
    assert!(error.to_string().contains("_flash_attention_forward"), "{error}");
}
