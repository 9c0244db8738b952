//! L-BFGS (Nocedal and Wright, "Numerical Optimization", algorithm 7.4). It has no learning rate to
//! tune and draws nothing at random, so the same rows give the same weights.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use tch::{Device, Kind, Tensor};

const STEPS: usize = 40;
const MEMORY: usize = 8;
const HALVINGS: usize = 12;
/// A step must gain this share of what the slope promised.
const SUFFICIENT: f64 = 1e-4;
/// It ends once a step gains less than this share of the loss.
const TOLERANCE: f64 = 2e-4;

struct Point {
    at: Tensor,
    loss: f64,
    gradient: Tensor,
}

fn dot(a: &Tensor, b: &Tensor) -> f64 {
    a.dot(b).double_value(&[])
}

/// The most probable `size` parameters under a standard normal prior, given `loss`, their negative
/// log-likelihood. Also returns the loss after each step.
pub fn minimise(size: i64, loss: impl Fn(&Tensor) -> Result<Tensor>) -> Result<(Tensor, Vec<f64>)> {
    minimise_watched((size, Device::Cpu), loss, |_| Ok(()))
}

/// The same on a device. `watch` sees the parameters of each step that has a loss in the result.
pub fn minimise_watched(
    (size, device): (i64, Device),
    loss: impl Fn(&Tensor) -> Result<Tensor>,
    mut watch: impl FnMut(&Tensor) -> Result<()>,
) -> Result<(Tensor, Vec<f64>)> {
    let evaluate = |at: Tensor| {
        let variable = at.detach().set_requires_grad(true);
        let total = loss(&variable)? + variable.dot(&variable) / 2;
        total.backward();
        anyhow::Ok(Point { at, loss: total.double_value(&[]), gradient: variable.grad() })
    };
    let mut here = evaluate(Tensor::zeros([size], (Kind::Float, device)))?;
    ensure!(here.loss.is_finite(), "the loss is not a number");
    let (mut history, mut losses) = (VecDeque::new(), vec![here.loss]);
    watch(&here.at)?;
    while losses.len() <= STEPS {
        let direction = direction(&here.gradient, &history);
        let slope = dot(&direction, &here.gradient);
        let mut next = None;
        for length in (0..HALVINGS).map(|halvings| 0.5f64.powi(halvings as i32)) {
            let there = evaluate(&here.at + &direction * length)?;
            if there.loss <= here.loss + SUFFICIENT * length * slope {
                next = Some(there);
                break;
            }
        }
        let Some(there) = next else { break };
        let (step, change) = (&there.at - &here.at, &there.gradient - &here.gradient);
        let curvature = dot(&step, &change);
        if curvature > 1e-10 {
            history.push_front((step, change, curvature));
            history.truncate(MEMORY);
        }
        let settled = losses.len() > 2 && here.loss - there.loss <= TOLERANCE * there.loss.abs();
        here = there;
        losses.push(here.loss);
        watch(&here.at)?;
        if settled {
            break;
        }
    }
    Ok((here.at, losses))
}

/// `history` has the latest steps first, each with its change of gradient and their product.
fn direction(gradient: &Tensor, history: &VecDeque<(Tensor, Tensor, f64)>) -> Tensor {
    let mut direction = -gradient;
    let Some((_, change, curvature)) = history.front() else {
        return direction / dot(gradient, gradient).sqrt().max(1.0);
    };
    let mut shares = Vec::new();
    for (step, change, curvature) in history {
        shares.push(dot(step, &direction) / curvature);
        direction -= change * shares[shares.len() - 1];
    }
    direction *= curvature / dot(change, change);
    for ((step, change, curvature), share) in history.iter().zip(shares).rev() {
        direction += step * (share - dot(change, &direction) / curvature);
    }
    direction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_mode_of_a_badly_scaled_normal() {
        let precisions = Tensor::from_slice(&[1.0f32, 30.0, 900.0]);
        let loss = |at: &Tensor| Ok(((at - 2).square() * &precisions).sum(None) / 2);
        let expected = &precisions * 2 / (&precisions + 1);
        assert!(minimise(3, loss).unwrap().0.allclose(&expected, 0.0, 0.02, false));
    }
}
