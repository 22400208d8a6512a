//! One multilayer perceptron, trained by Adam (Kingma and Ba 2015) until held-out rows stop gaining.

use multiversion::multiversion;
use ndarray::{Array2, Axis};
use rand::Rng;
use rand::seq::SliceRandom;

use super::layer::{Layer, flat, flat_mut};
use super::objective::Objective;
use crate::base::seed::Stream;
use crate::base::stats::mean;

/// The held-out loss is looked at after about this many rows, or after each pass over fewer.
const ROWS_IN_A_ROUND: usize = 4096;
const MOST_ROUNDS: usize = 150;
const PATIENCE: usize = 8;
const RATE: f32 = 0.006;
/// Of the weights, apart from the gradient (Loshchilov and Hutter 2019).
const DECAY: f32 = 0.1;

/// Rectified linear layers, and last a linear one.
#[derive(Clone, Debug)]
pub(crate) struct Perceptron(pub Vec<Layer>);

pub(super) struct Examples<'a> {
    pub x: &'a Array2<f32>,
    pub y: &'a [f32],
    pub objective: &'a Objective,
    pub train: Vec<usize>,
    pub held_out: Vec<usize>,
}

/// A layer's running means of its gradient and of the gradient's square.
struct Momentum([Array2<f32>; 2]);

impl Perceptron {
    /// The input of every layer, and last the outputs.
    fn activations(&self, x: Array2<f32>, mut dropout: Option<(f32, &mut Stream)>) -> Vec<Array2<f32>> {
        let mut all = vec![x];
        for (k, layer) in self.0.iter().enumerate() {
            let mut outputs = layer.forward(&all[k]);
            if k + 1 < self.0.len() {
                flat_mut(&mut outputs).iter_mut().for_each(|value| *value = value.max(0.0));
                if let Some((share, stream)) = &mut dropout {
                    let (cut, gain) = ((*share * 256.0) as u8, 1.0 / (1.0 - *share));
                    for values in flat_mut(&mut outputs).as_chunks_mut::<16>().0 {
                        let draws = stream.random::<u128>().to_le_bytes();
                        *values = std::array::from_fn(|k| if draws[k] < cut { 0.0 } else { values[k] * gain });
                    }
                }
            }
            all.push(outputs);
        }
        all
    }

    pub fn outputs(&self, x: Array2<f32>) -> Array2<f32> {
        self.activations(x, None).pop().expect("there are outputs")
    }

    /// Each layer's gradient of the rows' summed loss.
    fn gradients(&self, examples: &Examples, rows: &[usize], dropout: Option<(f32, &mut Stream)>) -> Vec<Array2<f32>> {
        let gain = dropout.as_ref().map_or(1.0, |(share, _)| 1.0 / (1.0 - share));
        let mut inputs = self.activations(examples.rows(rows), dropout);
        let mut slopes = inputs.pop().expect("there are outputs");
        examples.descend(rows, &mut slopes);
        let mut gradients = Vec::new();
        for (k, (layer, inputs)) in self.0.iter().zip(&inputs).enumerate().rev() {
            gradients.insert(0, layer.gradient(inputs, &slopes));
            if k > 0 {
                slopes = layer.backward(&slopes);
                let pairs = flat_mut(&mut slopes).iter_mut().zip(flat(inputs));
                pairs.for_each(|(slope, &input)| *slope = if input > 0.0 { *slope * gain } else { 0.0 });
            }
        }
        gradients
    }

    fn random(examples: &Examples, widths: &[usize], stream: &mut Stream) -> Self {
        let (mut layers, mut inputs) = (Vec::new(), examples.x.ncols());
        for &width in widths {
            layers.push(Layer::random(inputs, width, 0.7, stream));
            inputs = width;
        }
        let mut last = Layer::random(inputs, examples.objective.outputs(), 0.1, stream);
        let start = examples.objective.start(&crate::base::stats::gather(examples.y, &examples.train));
        last.0.row_mut(inputs).iter_mut().zip(start).for_each(|(bias, start)| *bias = start);
        layers.push(last);
        Self(layers)
    }

    /// The result is a running mean of the weights, which is steadier than the weights are.
    pub(super) fn train(mut examples: Examples, stream: &mut Stream) -> Self {
        let has_classes = matches!(examples.objective, Objective::Classes(_));
        let widths = if matches!(examples.objective, Objective::Classes(3..)) { [128, 64] } else { [48, 32] };
        let dropout = if has_classes { 0.25 } else { 0.0 };
        let mut model = Self::random(&examples, &widths, stream);
        let zeros = |layer: &Layer| Momentum([(); 2].map(|()| Array2::zeros(layer.0.raw_dim())));
        let mut momenta: Vec<Momentum> = model.0.iter().map(zeros).collect();
        let (mut steady, mut best) = (model.clone(), (examples.loss(&model), 0, model.clone()));
        let (mut order, mut steps) = (std::mem::take(&mut examples.train), 0);
        let batch = (order.len() / 16).clamp(16, 64);
        for round in 1..=MOST_ROUNDS {
            for rows in order.partial_shuffle(stream, ROWS_IN_A_ROUND).0.chunks(batch) {
                let gradients = model.gradients(&examples, rows, (dropout > 0.0).then_some((dropout, &mut *stream)));
                steps += 1;
                let step = AdamStep::new(steps, rows.len());
                let layers = model.0.iter_mut().zip(&mut steady.0).zip(&mut momenta).zip(&gradients);
                for (((layer, steady), Momentum([first, second])), gradient) in layers {
                    adam([&mut layer.0, &mut steady.0, first, second].map(flat_mut), flat(gradient), step);
                }
            }
            let loss = examples.loss(&steady);
            if loss < best.0 - 1e-3 {
                best = (loss, round, steady.clone());
            } else if round >= best.1 + PATIENCE {
                break;
            }
        }
        best.2
    }
}

impl Examples<'_> {
    fn rows(&self, rows: &[usize]) -> Array2<f32> {
        let width = self.x.len_of(Axis(1));
        let values = rows.iter().map(|&row| &flat(self.x)[row * width..][..width]).collect::<Vec<_>>().concat();
        Array2::from_shape_vec((rows.len(), width), values).expect("the values fill whole rows")
    }

    /// Returns the rows' mean loss, and replaces their outputs by the slopes to descend.
    fn descend(&self, rows: &[usize], outputs: &mut Array2<f32>) -> f64 {
        let width = outputs.ncols();
        let pairs = flat_mut(outputs).chunks_mut(width).zip(rows);
        mean(pairs.map(|(outputs, &row)| self.objective.descend(self.y[row], outputs).into()))
    }

    fn loss(&self, model: &Perceptron) -> f64 {
        let rows = &self.held_out[..self.held_out.len().min(ROWS_IN_A_ROUND)];
        self.descend(rows, &mut model.outputs(self.rows(rows)))
    }
}

#[derive(Clone, Copy)]
struct AdamStep {
    /// With Adam's corrections for its start at zero.
    length: f32,
    per_row: f32,
    /// The newest weights' share in their running mean.
    freshness: f32,
}

impl AdamStep {
    fn new(number: usize, rows: usize) -> Self {
        let filled = |memory: f32| 1.0 - memory.powi(number.min(2000) as i32);
        Self {
            length: RATE * filled(0.99).sqrt() / filled(0.9),
            per_row: 1.0 / rows as f32,
            freshness: (8.0 / (number as f32 + 8.0)).max(0.004),
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn adam([weights, steady, first, second]: [&mut [f32]; 4], gradient: &[f32], step: AdamStep) {
    for ((((weight, steady), first), second), gradient) in
        weights.iter_mut().zip(steady).zip(first).zip(second).zip(gradient)
    {
        // The offset keeps the means of a dead unit from decaying into subnormal numbers, which are slow.
        let gradient = gradient * step.per_row + 1e-12;
        *first += 0.1 * (gradient - *first);
        *second += 0.01 * (gradient * gradient - *second);
        *weight = *weight * (1.0 - RATE * DECAY) - step.length * *first / (second.sqrt() + 1e-6);
        *steady += step.freshness * (*weight - *steady);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn backpropagation_equals_finite_differences() {
        let stream = &mut Seed(1).stream();
        let x = Array2::from_shape_simple_fn((9, 3), || stream.random_range(-2.0..2.0f32));
        let (y, rows): (Vec<f32>, Vec<usize>) = (0..9).map(|row| ((row % 3) as f32, row)).unzip();
        let objective = &Objective::Classes(3);
        let examples = Examples { x: &x, y: &y, objective, train: rows.clone(), held_out: rows.clone() };
        let mut model = Perceptron::random(&examples, &[16, 16], stream);
        model.0[2].0 *= 10.0;
        for (k, gradient) in model.gradients(&examples, &rows, None).into_iter().enumerate() {
            let error = |(place, &slope): ((usize, usize), &f32)| {
                let moved = |by: f32| {
                    let mut moved = model.clone();
                    moved.0[k].0[place] += by;
                    9.0 * examples.loss(&moved)
                };
                ((moved(1e-3) - moved(-1e-3)) / 2e-3 - f64::from(slope)).abs()
            };
            // A difference that straddles a unit's kink is off, so the errors are judged on average.
            let size = mean(gradient.iter().map(|slope| slope.abs().into()));
            assert!(mean(gradient.indexed_iter().map(error)) < 0.02 * size, "layer {k}");
        }
    }
}
