//! The minimum of a smooth convex function, by limited-memory BFGS (Liu and Nocedal 1989).

use std::collections::VecDeque;

use super::vector::{add_scaled, dot};

const MEMORY: usize = 12;
const MOST_STEPS: usize = 300;

/// `evaluate` gives the value and the gradient. The search stops when the gradient is shorter than `tolerance`.
pub(in crate::learn) fn minimize(
    mut point: Vec<f64>,
    tolerance: f64,
    evaluate: impl Fn(&[f64]) -> (f64, Vec<f64>),
) -> Vec<f64> {
    let (mut value, mut gradient) = evaluate(&point);
    let mut history = VecDeque::new();
    for _ in 0..MOST_STEPS {
        if dot(&gradient, &gradient).sqrt() < tolerance {
            break;
        }
        let direction = descent(&gradient, &history);
        let slope = dot(&gradient, &direction);
        // Armijo's rule. It also refuses a step whose value has overflowed.
        let attempt = |halvings: i32| {
            let (length, mut next) = (0.5f64.powi(halvings), point.clone());
            add_scaled(&mut next, length, &direction);
            let (next_value, next_gradient) = evaluate(&next);
            (next_value <= value + 1e-4 * length * slope).then_some((next, next_value, next_gradient))
        };
        let Some((next, next_value, next_gradient)) = (0..40).find_map(attempt) else { break };
        let change = |to: &[f64], from: &[f64]| to.iter().zip(from).map(|(to, from)| to - from).collect::<Vec<_>>();
        let (step, turn) = (change(&next, &point), change(&next_gradient, &gradient));
        if dot(&step, &turn) > 0.0 {
            history.truncate(MEMORY - 1);
            history.push_front((step, turn));
        }
        (point, value, gradient) = (next, next_value, next_gradient);
    }
    point
}

/// The two-loop recursion, over the latest steps and changes of gradient, newest first.
fn descent(gradient: &[f64], history: &VecDeque<(Vec<f64>, Vec<f64>)>) -> Vec<f64> {
    let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
    let mut shares = Vec::new();
    for (step, turn) in history {
        shares.push(dot(step, &direction) / dot(step, turn));
        add_scaled(&mut direction, -shares[shares.len() - 1], turn);
    }
    let scale = history.front().map_or(dot(gradient, gradient).sqrt().recip(), |(s, t)| dot(s, t) / dot(t, t));
    direction.iter_mut().for_each(|value| *value *= scale);
    for ((step, turn), share) in history.iter().zip(shares).rev() {
        let back = dot(turn, &direction) / dot(step, turn);
        add_scaled(&mut direction, share - back, step);
    }
    direction
}
