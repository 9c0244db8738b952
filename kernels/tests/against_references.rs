//! Each kernel against plain `f64` arithmetic, on seeded random shapes.

use dyad_kernels::{Activation, Heads, Int8Linear, KeysValues, Matrix, Route, Sequence};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

fn random(rng: &mut StdRng, height: usize, width: usize, range: f32) -> Matrix {
    Matrix::new(width, (0..height * width).map(|_| rng.random_range(-range..range)).collect())
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

fn relative_error(actual: &[f32], expected: impl IntoIterator<Item = f64>) -> f64 {
    let expected: Vec<f64> = expected.into_iter().collect();
    assert_eq!(actual.len(), expected.len());
    let error: f64 = actual.iter().zip(&expected).map(|(&a, e)| (f64::from(a) - e).powi(2)).sum();
    (error / expected.iter().map(|e| e * e).sum::<f64>()).sqrt()
}

fn quantised(weights: &Matrix, bias: Option<&[f32]>, activation: Activation) -> Int8Linear {
    let read_row = |index, row: &mut [f32]| row.copy_from_slice(weights.row(index));
    Int8Linear::new([weights.height(), weights.width()], bias, activation, read_row)
        .expect("a supported width")
}

fn bf16(x: &f32) -> f32 {
    let step = 2f32.powi(x.abs().log2().floor() as i32 - 7);
    (x / step).round() * step
}

/// The normal distribution function, by the midpoint rule.
fn normal_below(x: f64) -> f64 {
    let step = x / 2000.0;
    let area: f64 = (0..2000).map(|i| (-((f64::from(i) + 0.5) * step).powi(2) / 2.0).exp()).sum();
    0.5 + area * step / std::f64::consts::TAU.sqrt()
}

#[test]
fn int8_keeps_small_values_beside_an_outlier() {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut weights = random(rng, 64, 1024, 1.0);
    weights.rows_mut().for_each(|row| row[7] = 0.0);
    let mut x = random(rng, 1, 1024, 1.0);
    x.values_mut()[7] = 40.0;
    let actual = Int8Linear::of_rows(&weights).unwrap().forward(&x, Route::fastest());
    assert!(relative_error(actual.values(), weights.rows().map(|w| dot(w, x.row(0)))) < 0.03);
}

#[test]
fn int8_maps_zero_to_the_bias() {
    let weights = random(&mut StdRng::seed_from_u64(1), 3, 32, 1.0);
    let layer = quantised(&weights, Some(&[1.0, 2.0, 3.0]), Activation::Identity);
    assert_eq!(layer.forward(&Matrix::zeros(1, 32), Route::fastest()).values(), [1.0, 2.0, 3.0]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn int8_is_close_and_the_same_on_every_route_and_in_every_batch(
        seed: u64, height in 1..330usize, blocks in 1..35usize, outputs in 8..100usize,
    ) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let x = random(rng, height, 32 * blocks, 3.0);
        let (weights, bias) = (random(rng, outputs, x.width(), 1.0), random(rng, 1, outputs, 1.0));
        let layer = quantised(&weights, Some(bias.values()), Activation::Identity);
        let portable = layer.forward(&x, Route::Portable);

        let expected = x.rows().flat_map(|row| {
            weights.rows().zip(bias.values()).map(move |(w, &b)| dot(row, w) + f64::from(b))
        });
        prop_assert!(relative_error(portable.values(), expected) < 0.02);
        let last = Matrix::from_rows(x.width(), [x.row(height - 1)]);
        for route in Route::available() {
            prop_assert_eq!(&layer.forward(&x, route), &portable);
            let alone = layer.forward(&last, route);
            prop_assert_eq!(alone.values(), portable.row(height - 1));
            let mut doubled = portable.clone();
            layer.add_to(&mut doubled, &x, route);
            prop_assert!(doubled.values().iter().zip(portable.values()).all(|(sum, once)| *sum == 2.0 * once));
        }
    }

    #[test]
    fn attention_matches(
        seed: u64, lengths in prop::collection::vec(1..70usize, 1..4), cached in 2..70usize,
        keys in 1..3usize, sharing in 1..4usize, spans in 1..4usize, causal: bool,
        window in prop::option::of(1..80usize),
    ) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let heads = Heads { queries: keys * sharing, keys, size: 32 * spans, window: window.filter(|_| causal) };
        let (query_width, key_width, size) = (heads.query_width(), heads.key_width(), heads.size);
        let qkv = random(rng, lengths.iter().sum(), query_width + 2 * key_width, 2.0);
        let prefix = random(rng, cached, qkv.width(), 2.0);
        let mut end = 0;
        let sequences: Vec<_> = lengths.iter().map(|length| {
            end += length;
            Sequence { rows: end - length..end, prefix: rng.random::<bool>().then_some(0) }
        }).collect();

        let mut expected = Vec::new();
        for sequence in &sequences {
            for row in sequence.rows.clone() {
                let own = sequence.rows.start..if causal { row + 1 } else { sequence.rows.end };
                let seen = prefix.rows().filter(|_| sequence.prefix.is_some()).chain(own.map(|row| qkv.row(row)));
                let seen: Vec<Vec<f32>> = seen.map(|row| row[query_width..].iter().map(bf16).collect()).collect();
                let seen = &seen[seen.len().saturating_sub(heads.window.unwrap_or(usize::MAX))..];
                for (head, query) in qkv.row(row)[..query_width].chunks(size).enumerate() {
                    let at = head / sharing * size;
                    let weights: Vec<f64> =
                        seen.iter().map(|kv| (dot(query, &kv[at..]) / (size as f64).sqrt()).exp()).collect();
                    expected.extend((0..size).map(|d| {
                        let mixed = seen.iter().zip(&weights).map(|(kv, w)| w * f64::from(kv[key_width + at + d]));
                        mixed.sum::<f64>() / weights.iter().sum::<f64>()
                    }));
                }
            }
        }
        let part = |x: &Matrix, rows: std::ops::Range<usize>| Matrix::from_rows(x.width(), rows.map(|row| x.row(row)));
        let whole = KeysValues::default().followed_by(&prefix, 0..cached, heads);
        let actual = dyad_kernels::attend(&qkv, &sequences, &[&whole], heads, causal);
        prop_assert!(relative_error(actual.values(), expected) < 1e-5);

        // Alone, and after the same prefix in a long run and then short ones.
        let (Sequence { rows, prefix: follows }, cut) = (sequences[sequences.len() - 1].clone(), rng.random_range(1..cached));
        let step = rng.random_range(1..20);
        let steps = (cut..cached).step_by(step).map(|start| start..cached.min(start + step));
        let runs = steps.fold(KeysValues::default().followed_by(&prefix, 0..cut, heads), |before, rows| before.followed_by(&prefix, rows, heads));
        prop_assert!(runs.bytes() <= 2 * whole.bytes() + 128 * key_width);
        let only = [Sequence { rows: 0..rows.len(), prefix: follows }];
        let alone = dyad_kernels::attend(&part(&qkv, rows.clone()), &only, &[&runs], heads, causal);
        prop_assert_eq!(alone, part(&actual, rows.clone()));
        if !causal {
            let own = KeysValues::default().followed_by(&qkv, rows.clone(), heads);
            let all = KeysValues::joined(follows.map(|_| &runs).into_iter().chain([&own]));
            let first = rows.start..rows.start + rows.len().div_ceil(2);
            let from_first = dyad_kernels::alone(|| dyad_kernels::attend_to(&part(&qkv, first.clone()), &all, heads));
            prop_assert_eq!(from_first, part(&actual, first));
        }
    }

    #[test]
    fn norms_and_dot_products_match(seed: u64, height in 1..5usize, width in 2..200usize) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let x = random(rng, height, width, 9.0);
        let (gain, bias) = (random(rng, 1, width, 2.0), random(rng, 1, width, 2.0));
        let (gain, bias) = (gain.values(), bias.values());
        let normalised = |centre: bool| x.rows().flat_map(move |row| {
            let mean = if centre { dot(row, &vec![1.0; width]) / width as f64 } else { 0.0 };
            let deviation = (dot(row, row) / width as f64 - mean * mean + 0.01).sqrt();
            (0..width).map(move |i| {
                let shift = if centre { f64::from(bias[i]) } else { 0.0 };
                (f64::from(row[i]) - mean) / deviation * f64::from(gain[i]) + shift
            })
        });

        prop_assert!(relative_error(dyad_kernels::rms_norm(&x, gain, 0.01).values(), normalised(false)) < 1e-5);
        let mut by_head = Matrix::from_rows(2 * width + 1, x.rows().map(|row| [row, row, &[7.0]].concat()));
        dyad_kernels::rms_norm_heads(&mut by_head, &gain.repeat(2), width, 0.01);
        prop_assert!(by_head.rows().all(|row| row[..width] == row[width..2 * width] && row[2 * width] == 7.0));
        prop_assert!(relative_error(&Vec::from_iter(by_head.rows().map(|row| &row[..width])).concat(), normalised(false)) < 1e-5);
        let mut centred = x.clone();
        dyad_kernels::layer_norm(&mut centred, gain, bias, 0.01);
        prop_assert!(relative_error(centred.values(), normalised(true)) < 1e-5);
        prop_assert!(relative_error(&dyad_kernels::dot_rows(&x, gain), x.rows().map(|row| dot(row, gain))) < 1e-4);
    }

    #[test]
    fn activations_match(seed: u64, half in 8..60usize, range in 0.1..120f32) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (x, weights, bias) = (random(rng, 1, 32, range), random(rng, 2 * half, 32, 0.3), random(rng, 1, 2 * half, 1.0));
        for route in Route::available() {
            use Activation::*;
            let [plain, gelu, gelu_tanh, sigmoid, silu, swiglu, geglu] = [Identity, Gelu, GeluTanh, Sigmoid, Silu, Swiglu, Geglu]
                .map(|activation| quantised(&weights, Some(bias.values()), activation).forward(&x, route));
            let wide: Vec<f64> = plain.values().iter().copied().map(f64::from).collect();
            let gated = (0..half).map(|i| wide[i] / (1.0 + (-wide[i]).exp()) * wide[half + i]);
            prop_assert!(relative_error(swiglu.values(), gated) < 1e-5);
            let by_tanh = |x: f64| x / 2.0 * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh());
            prop_assert!(relative_error(gelu_tanh.values(), wide.iter().map(|&x| by_tanh(x))) < 1e-5);
            prop_assert!(relative_error(geglu.values(), (0..half).map(|i| by_tanh(wide[i]) * wide[half + i])) < 1e-5);
            prop_assert!(relative_error(sigmoid.values(), wide.iter().map(|x| 1.0 / (1.0 + (-x).exp()))) < 1e-5);
            prop_assert!(relative_error(silu.values(), wide.iter().map(|x| x / (1.0 + (-x).exp()))) < 1e-5);
            prop_assert!(relative_error(gelu.values(), wide.iter().map(|&x| x * normal_below(x))) < 2e-4);
        }
    }

    #[test]
    fn rotation_turns_queries_and_keys_only(seed: u64, angle in -3.0..3f32) {
        let heads = Heads { queries: 2, keys: 1, size: 16, window: None };
        let x = random(&mut StdRng::seed_from_u64(seed), 1, 64, 1.0);
        let mut actual = x.clone();
        dyad_kernels::rotate(&mut actual, &Matrix::new(16, [[angle.cos(); 8], [angle.sin(); 8]].concat()), heads);

        let x = x.values();
        let expected = (0..64).map(|i| f64::from(match i {
            48.. => x[i],
            _ if i % 16 < 8 => x[i] * angle.cos() - x[i + 8] * angle.sin(),
            _ => x[i] * angle.cos() + x[i - 8] * angle.sin(),
        }));
        prop_assert!(relative_error(actual.values(), expected) < 1e-6);
    }
}
