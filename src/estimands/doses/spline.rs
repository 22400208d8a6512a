//! A natural cubic spline.

use linfa_linalg::cholesky::InverseC;
use ndarray::{Array2, Axis};

/// Its functions are each 1 at one knot and 0 at the others, so they sum to 1.
pub(super) struct NaturalSpline {
    knots: Vec<f64>,
    /// By knot and function: the second derivative.
    bends: Array2<f64>,
}

impl NaturalSpline {
    /// The knots must rise.
    pub fn new(knots: Vec<f64>) -> Option<Self> {
        let (size, inner) = (knots.len(), knots.len().saturating_sub(2));
        let (mut stiffness, mut turns) = (Array2::zeros((inner, inner)), Array2::zeros((inner, size)));
        for k in 0..inner {
            let (before, after) = (knots[k + 1] - knots[k], knots[k + 2] - knots[k + 1]);
            stiffness[[k, k]] = (before + after) / 3.0;
            if k > 0 {
                (stiffness[[k, k - 1]], stiffness[[k - 1, k]]) = (before / 6.0, before / 6.0);
            }
            (turns[[k, k]], turns[[k, k + 2]]) = (before.recip(), after.recip());
            turns[[k, k + 1]] = -before.recip() - after.recip();
        }
        let mut bends = Array2::zeros((size, size));
        if inner > 0 {
            bends.slice_axis_mut(Axis(0), (1..size - 1).into()).assign(&stiffness.invc().ok()?.dot(&turns));
        }
        Some(Self { knots, bends })
    }

    pub fn size(&self) -> usize {
        self.knots.len()
    }

    /// Sets each function's height at a value. Beyond the knots it is flat.
    pub fn fill(&self, value: f64, heights: &mut [f64]) {
        if self.size() < 2 {
            return heights.fill(1.0);
        }
        let right = self.knots.partition_point(|&knot| knot < value).clamp(1, self.size() - 1);
        let (left, width) = (right - 1, self.knots[right] - self.knots[right - 1]);
        let share = ((value - self.knots[left]) / width).clamp(0.0, 1.0);
        let [of_left, of_right] = [1.0 - share, share].map(|share| (share.powi(3) - share) * width * width / 6.0);
        for (k, height) in heights.iter_mut().enumerate() {
            *height = of_left * self.bends[[left, k]] + of_right * self.bends[[right, k]];
        }
        heights[left] += 1.0 - share;
        heights[right] += share;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_interpolates_as_the_closed_form_does() {
        // Through (0, 0), (1, 1) and (3, 0), the second derivative at 1 is −3/2.
        let (spline, mut heights) = (NaturalSpline::new(vec![0.0, 1.0, 3.0]).unwrap(), [0.0; 3]);
        for (value, height) in [(0.5, 0.59375), (1.0, 1.0), (2.0, 0.875)] {
            spline.fill(value, &mut heights);
            assert!((heights[1] - height).abs() < 1e-12 && (heights.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }
}
