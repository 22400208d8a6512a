//! A small neural network: the mean of several perceptrons, each of which holds out a different part of the rows.

pub(crate) mod layer;
pub(crate) mod objective;
pub(crate) mod perceptron;

use ndarray::Array2;
use rayon::prelude::*;

pub(crate) use self::objective::Objective;
use self::objective::softmax;
use self::perceptron::{Examples, Perceptron};
use super::plan::limits;
use super::{Features, Moments, Terms, Training};
use crate::base::seed::Seed;

const MEMBERS: usize = 4;
/// A standardized input is held within this distance of 0.
const REACH: f64 = 6.0;

#[derive(Debug)]
pub(crate) struct Network {
    pub design: Terms,
    pub objective: Objective,
    pub members: Vec<Perceptron>,
}

/// A network whose members are trained on demand, so that the first can show whether the others are worth it.
pub(crate) struct Trainer<'a> {
    pub network: Network,
    /// Each output for the first rows, from the member that did not learn from them.
    pub held_out: Vec<Vec<f64>>,
    training: &'a Training,
    x: Array2<f32>,
    y: &'a [f32],
    seed: Seed,
}

impl<'a> Trainer<'a> {
    /// With its first member trained.
    pub fn new(training: &'a Training, y: &'a [f32], objective: Objective, seed: Seed) -> Self {
        let design = Terms::fit(&training.x, y);
        let x = inputs(&design, &training.x, training.blocks.cut(limits::SAMPLE_ROWS));
        let held_out = vec![Vec::new(); objective.outputs()];
        let mut trainer =
            Self { network: Network { design, objective, members: Vec::new() }, held_out, training, x, y, seed };
        trainer.train(1);
        trainer
    }

    pub fn finished(mut self) -> (Network, Vec<Vec<f64>>) {
        self.train(MEMBERS);
        (self.network, self.held_out)
    }

    /// For a model that is averaged with many others.
    pub fn half_finished(mut self) -> (Network, Vec<Vec<f64>>) {
        self.train(MEMBERS / 2);
        (self.network, self.held_out)
    }

    fn train(&mut self, members: usize) {
        let rows: Vec<usize> = (0..self.x.nrows()).collect();
        let (folds, objective) = (self.training.blocks.select(&rows).folds(MEMBERS), &self.network.objective);
        let member = |k: usize| {
            let (held_out, train): (Vec<usize>, _) = rows.iter().partition(|row| folds[k].contains(row));
            let x = self.x.slice_axis(ndarray::Axis(0), folds[k].clone().into()).to_owned();
            let examples = Examples { x: &self.x, y: self.y, objective, train, held_out };
            let member = Perceptron::train(examples, &mut self.seed.nth(k).stream());
            (read(objective, member.outputs(x)), member)
        };
        let trained: Vec<_> = (self.network.members.len()..members).into_par_iter().map(member).collect();
        for (outputs, member) in trained {
            self.held_out.iter_mut().zip(outputs).for_each(|(all, more)| all.extend(more));
            self.network.members.push(member);
        }
    }
}

fn inputs(design: &Terms, x: &Features, rows: usize) -> Array2<f32> {
    let mut inputs = Array2::zeros((rows, design.terms()));
    for (mut column, term) in inputs.columns_mut().into_iter().zip(&design.0) {
        column.iter_mut().zip(term.values(x)).for_each(|(input, value)| *input = value.clamp(-REACH, REACH) as f32);
    }
    inputs
}

/// Each output for each row, with classes as probabilities.
fn read(objective: &Objective, mut outputs: Array2<f32>) -> Vec<Vec<f64>> {
    if let Objective::Classes(count) = *objective {
        let width = outputs.ncols();
        layer::flat_mut(&mut outputs).chunks_mut(width).for_each(|row| softmax(&mut row[..count]));
    }
    (0..objective.outputs()).map(|k| outputs.column(k).iter().map(|&output| output.into()).collect()).collect()
}

impl Network {
    /// Each output for each row.
    pub fn predict(&self, x: &Features) -> Vec<Vec<f64>> {
        let (inputs, share) = (inputs(&self.design, x, x.rows), 1.0 / self.members.len() as f64);
        let mut means = vec![vec![0.0; x.rows]; self.objective.outputs()];
        for member in &self.members {
            let outputs = read(&self.objective, member.outputs(inputs.clone()));
            means
                .iter_mut()
                .zip(outputs)
                .for_each(|(means, outputs)| super::linear::vector::add_scaled(means, share, &outputs));
        }
        means
    }
}

/// The outputs of [`Objective::Moments`], read as such.
pub(crate) fn moments(outputs: &[Vec<f64>]) -> Moments {
    Moments { centre: outputs[0].clone(), spread: outputs[1].iter().map(|log| log.clamp(-7.0, 7.0).exp()).collect() }
}
