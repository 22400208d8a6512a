//! The models of cross-fitting, and their one rule: a row gets the average of those that did not see it.

use std::sync::Arc;

use rayon::prelude::*;

use super::families::Families;
use super::scorer::{Outputs, Scorer, Scoring};
use crate::Result;
use crate::base::sampler::Deals;
use crate::base::stats::mean;
use crate::learn::Features;

/// Whom a batch of rows stands for.
#[derive(Clone, Copy)]
pub(crate) enum Whose<'a> {
    /// Subjects whom no model has seen.
    New,
    /// These rows of the study. A subject's two outcomes are dependent, so a model that saw one must not predict the other.
    Study(&'a [usize]),
    /// The same, with as many models for every row. Otherwise the noise of a result would show the row's arm.
    Evenly(&'a [usize]),
}

/// The models of one arm's rows, or those of all arms'.
#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    pub share: f64,
    pub is_shared: bool,
    /// By deal, and then by the fold that it did not see.
    pub scorers: Vec<Arc<Scorer>>,
    /// Further covariates, which tell the models the arm.
    pub arm: Vec<f64>,
    /// What is added to each output of models that are not told the arm.
    pub shifts: Vec<f64>,
    /// By model: the factor of its spreads. Empty for 1.
    pub stretches: Vec<f64>,
    /// By row of the study: whether none of the models learned from its unit. Empty for no such row.
    pub strangers: Vec<bool>,
}

#[derive(Debug)]
pub(crate) struct Ensemble {
    pub parts: Vec<Part>,
    pub scoring: Scoring,
    /// The share of its cluster's weight that a subject brings to a cutoff: 1 if a cluster's scores are all alike.
    pub dependence: f64,
    pub contrast: Option<Contrast>,
    /// Empty in a model that was opened from a file.
    pub deals: Arc<Deals>,
}

/// Spreads, as multiples of a typical one, are raised to a power.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contrast {
    pub typical: f64,
    pub power: f64,
}

impl Contrast {
    pub fn apply(self, outputs: &mut Outputs) {
        let [_, down, up] = &mut outputs[..] else { return };
        for (down, up) in down.iter_mut().zip(up) {
            let factor = ((*down + *up) / self.typical).powf(self.power - 1.0);
            (*down, *up) = (factor * *down, factor * *up);
        }
    }
}

/// What one model says of some places in a batch.
struct Said {
    part: usize,
    places: Vec<usize>,
    outputs: Outputs,
}

impl Ensemble {
    fn ask(&self, x: &Features, whose: Whose) -> Result<Vec<Said>> {
        let models = self.parts.iter().enumerate().flat_map(|(k, part)| (0..part.scorers.len()).map(move |m| (k, m)));
        let ask = |(k, model): (usize, usize)| {
            let part = &self.parts[k];
            let is_unseen = |&place: &usize| match whose {
                Whose::New => true,
                Whose::Study(rows) if part.strangers.get(rows[place]) == Some(&true) => true,
                Whose::Study(rows) | Whose::Evenly(rows) => self.deals.holds_out(model, rows[place]),
            };
            let places = Vec::from_iter((0..x.rows).filter(is_unseen));
            if places.is_empty() {
                return Ok(Said { part: k, places, outputs: Vec::new() });
            }
            let x = part.arm.iter().fold(x.select(&places), |x, &value| x.beside(&[&vec![value; places.len()]]));
            let mut outputs = part.scorers[model].outputs_for(&self.scoring, &x)?;
            for (values, shift) in outputs.iter_mut().zip(&part.shifts) {
                values.iter_mut().for_each(|value| *value += shift);
            }
            let spreads = outputs[self.scoring.spreads()].iter_mut().flatten();
            spreads.for_each(|spread| *spread *= part.stretches.get(model).unwrap_or(&1.0));
            Ok(Said { part: k, places, outputs })
        };
        let said: Vec<Result<Said>> = Vec::from_iter(models).into_par_iter().map(ask).collect();
        said.into_iter().collect()
    }

    /// Within a part, a band takes the middle half of the models that speak of a row, since a few stray far where
    /// the noise is small. Probabilities take them all, and so still sum to 1.
    fn combine(&self, said: &[Said], rows: usize) -> Outputs {
        let mut voices: Vec<Vec<(&Said, usize)>> = vec![Vec::new(); rows];
        for said in said {
            said.places.iter().enumerate().for_each(|(k, &place)| voices[place].push((said, k)));
        }
        let mut combined =
            vec![Vec::with_capacity(rows); said.iter().map(|said| said.outputs.len()).max().unwrap_or(0)];
        let (mut values, mut weighted) = (Vec::new(), Vec::new());
        for voices in &voices {
            for (output, combined) in combined.iter_mut().enumerate() {
                weighted.clear();
                for alike in voices.chunk_by(|a, b| a.0.part == b.0.part) {
                    values.clear();
                    values.extend(alike.iter().map(|&(said, k)| said.outputs[output][k]));
                    values.sort_unstable_by(f64::total_cmp);
                    let cut = if let Scoring::Bands { .. } = self.scoring { values.len() / 4 } else { 0 };
                    let middle = &values[cut..values.len() - cut];
                    let weight = self.parts[alike[0].0.part].share / middle.len() as f64;
                    weighted.extend(middle.iter().map(|&value| (value, weight)));
                }
                combined.push(if self.scoring.is_lumpy(output) { median(&mut weighted) } else { average(&weighted) });
            }
        }
        combined
    }

    pub fn outputs(&self, x: &Features, whose: Whose) -> Result<Outputs> {
        let mut outputs = self.combine(&self.ask(x, whose)?, x.rows);
        self.contrast.into_iter().for_each(|contrast| contrast.apply(&mut outputs));
        Ok(outputs)
    }

    pub fn families(&self, x: &Features, whose: Whose) -> Result<Families> {
        Ok(self.scoring.families(self.outputs(x, whose)?, x))
    }

    /// Gives the models of each part spreads of one size on these rows. A model that held out large errors has small
    /// spreads, so those rows would otherwise pass for the quietest. The cutoff sets the size in any case.
    pub fn even_out(&mut self, common: &Features) -> Result<()> {
        let size = |said: &Said| mean(said.outputs[self.scoring.spreads()].iter().flatten().map(|spread| spread.ln()));
        let stretches = |part: &[Said]| {
            let typical = mean(part.iter().map(size));
            part.iter().map(|said| (typical - size(said)).exp()).collect()
        };
        let all = Vec::from_iter(self.ask(common, Whose::New)?.chunk_by(|a, b| a.part == b.part).map(stretches));
        self.parts.iter_mut().zip(all).for_each(|(part, stretches)| part.stretches = stretches);
        Ok(())
    }

    /// The centres of these rows of the study, from models that are moved to one level on the `common` rows.
    pub fn levelled_centres(&self, x: &Features, rows: &[usize], common: &[usize]) -> Result<Vec<f64>> {
        let output = self.scoring.centre();
        let level = |said: &Said| mean(said.outputs[output].iter().copied());
        let common = self.ask(&x.select(common), Whose::New)?;
        let overall = mean(self.combine(&common, common[0].places.len()).swap_remove(output));
        let batch = |rows: &[usize]| {
            let mut said = self.ask(&x.select(rows), Whose::Evenly(rows))?;
            for (said, shift) in said.iter_mut().zip(common.iter().map(|said| overall - level(said))) {
                said.outputs.get_mut(output).into_iter().flatten().for_each(|centre| *centre += shift);
            }
            Ok(self.combine(&said, rows.len()).swap_remove(output))
        };
        Ok(rows.par_chunks(Features::BATCH).map(batch).collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn scorers(&self) -> impl Iterator<Item = (&Scorer, f64)> {
        self.parts.iter().flat_map(Part::weighted)
    }
}

impl Part {
    /// Each model, with its share of a new subject's result.
    pub fn weighted(&self) -> impl Iterator<Item = (&Scorer, f64)> {
        self.scorers.iter().map(|scorer| (&**scorer, self.share / self.scorers.len() as f64))
    }
}

/// A running mean, since that of equal values must be that very value.
fn average(weighted: &[(f64, f64)]) -> f64 {
    let step = |(mean, total): (f64, f64), &(value, weight): &(f64, f64)| {
        (mean + weight / (total + weight) * (value - mean), total + weight)
    };
    weighted.iter().fold((0.0, 0.0), step).0
}

fn median(weighted: &mut [(f64, f64)]) -> f64 {
    weighted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = weighted.iter().map(|pair| pair.1).sum::<f64>() / 2.0;
    let middle = weighted.iter().find(|pair| {
        left -= pair.1;
        left <= 0.0
    });
    middle.map_or(f64::NAN, |pair| pair.0)
}
