use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tch::{Kind, Tensor};

use super::Place;

/// The states' mean, and a matrix that takes a state less that mean to its leading components, with
/// a length of about 1. They are found by random projection (Halko, Martinsson and Tropp, 2011).
pub(super) fn principal_axes(place: Place, hidden: &Tensor, most: i64) -> (Tensor, Tensor) {
    let (rows, width) = (hidden.size()[0], hidden.size()[1]);
    let (centre, spread) = (hidden.mean_dim(0, false, Kind::Float), hidden.std_dim(0, true, false));
    // A dimension that hardly varies is mostly rounding.
    let spread = (&spread + spread.mean(None) * 0.01 + 1e-6) * (width as f64).sqrt();
    let standard = (hidden - &centre) / &spread;

    let components = most.min(rows).min(width);
    let mut seeded = StdRng::seed_from_u64(0);
    let noise = Vec::from_iter((0..width * components).map(|_| seeded.random_range(-1.0..1f32)));
    let mut axes = place.values(noise).view([width, components]);
    for _ in 0..2 {
        let stretched = standard.tr().matmul(&standard.matmul(&axes));
        axes = place.on_host(&stretched, |x| Tensor::linalg_qr(x, "reduced")).0;
    }
    let projected = standard.matmul(&axes);
    let covariance = projected.tr().matmul(&projected) / rows;
    let (variances, rotation) = place.on_host(&covariance, |x| x.linalg_eigh("L"));
    // Half-way to whitening: the weak components count for more, and the fit needs fewer steps.
    let gains = (variances.relu() + 1e-3).pow_tensor_scalar(-0.25);
    let length = (variances.relu() * gains.square()).sum(None).sqrt().clamp_min(1e-3);
    (centre, axes.matmul(&rotation) * gains / length / spread.unsqueeze(1))
}
