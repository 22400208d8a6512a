//! What an arm's held-out rows decide: how much it takes from the models of all arms, and how far its spreads differ.

use std::collections::HashSet;
use std::sync::Arc;

use super::ensemble::{Contrast, Ensemble, Part, Whose};
use super::scorer::{Outputs, Scorer, Scoring};
use super::{Held, Layout, Member, Model, Predictor, Score};
use crate::Result;
use crate::base::sampler::Deals;
use crate::base::stats::{Sorted, gather, mean};
use crate::learn::plan::limits;
use crate::learn::{Rows, stack};

/// A part with a smaller share is not worth its time.
const LIGHTEST: f64 = 0.05;
/// The prior standard deviation of the power of the spreads. The likelihood alone would overcover the noisiest rows.
const POWER_PRIOR: f64 = 0.1;

/// The models that one arm can draw on, each by deal and fold.
pub(super) struct Sharing<'a> {
    pub layout: &'a Layout<'a>,
    pub own: &'a [Arc<Scorer>],
    pub shared: &'a [Arc<Scorer>],
    /// What the shared models are told of the arm.
    pub indicators: Vec<f64>,
    pub deals: &'a Arc<Deals>,
    pub y: &'a [f64],
}

impl Sharing<'_> {
    fn ensemble(&self, mut parts: Vec<Part>) -> Ensemble {
        parts.retain(|part| !part.scorers.is_empty() && part.share > 0.0);
        let scorers = Vec::from_iter(parts.iter().flat_map(Part::weighted));
        let scoring = Scoring::of_several(&scorers, [self.own, self.shared], self.layout.procedure.side);
        Ensemble { parts, scoring, dependence: 1.0, contrast: None, deals: self.deals.clone() }
    }

    /// The arm's own part and the shared one, with their shares.
    pub fn parts(&self) -> Result<[Part; 2]> {
        let Rows { x, sampler, rows, .. } = self.layout.data;
        let units: HashSet<usize> = rows.iter().map(|&row| sampler.unit_of(row)).collect();
        let strangers = (0..x.rows).map(|row| !units.contains(&sampler.unit_of(row))).collect();
        let part = |scorers: &[Arc<Scorer>]| Part { share: 1.0, scorers: scorers.to_vec(), ..Part::default() };
        let own = Part { strangers, ..part(self.own) };
        let mut shared = Part { is_shared: true, arm: self.indicators.clone(), ..part(self.shared) };
        if self.own.is_empty() || self.shared.is_empty() {
            return Ok([own, shared].map(|part| Part { share: f64::from(!part.scorers.is_empty()), ..part }));
        }
        let rows = &sampler.sample(rows, limits::SEARCH_ROWS, self.layout.seed);
        let held_out = |part: &Part| self.ensemble(vec![part.clone()]).outputs(&x.select(rows), Whose::Study(rows));
        let (of_own, mut of_shared, scoring) = (held_out(&own)?, held_out(&shared)?, self.own[0].scoring());
        if shared.arm.is_empty() {
            let gap = |(own, shared): (&Vec<f64>, &Vec<f64>)| mean(own.iter().zip(shared).map(|(a, b)| a - b));
            shared.shifts = of_own.iter().zip(&of_shared).map(gap).collect();
            scoring.spreads().for_each(|output| shared.shifts[output] = 0.0);
            of_shared = held_out(&shared)?;
        }
        let losses = |share: f64| {
            let mix = |(own, shared): (&Vec<f64>, &Vec<f64>)| {
                own.iter().zip(shared).map(|(own, shared)| share * own + (1.0 - share) * shared).collect()
            };
            log_losses(&scoring, &of_own.iter().zip(&of_shared).map(mix).collect(), &gather(self.y, rows))
        };
        let gains = Vec::from_iter(losses(0.0).into_iter().zip(losses(1.0)).map(|(shared, own)| shared - own));
        let repeats = sampler.design_effect(rows, &gains);
        let share = match stack::shares(1, 1.0, |shares| losses(shares[0]).iter().sum::<f64>() / repeats)[0] {
            share if share.min(1.0 - share) < LIGHTEST => share.round(),
            share => share,
        };
        Ok([Part { share, ..own }, Part { share: 1.0 - share, ..shared }])
    }

    /// Models shrink the noise of all rows towards the same, which would leave the noisiest covered least. The
    /// posterior mean of a power undoes that, if it is above 1.
    fn contrast(&self, ensemble: &Ensemble) -> Result<Option<Contrast>> {
        let Rows { x, sampler, rows, .. } = self.layout.data;
        let rows = &sampler.sample(rows, limits::SEARCH_ROWS, self.layout.seed);
        let (outputs, y) = (ensemble.outputs(&x.select(rows), Whose::Study(rows))?, gather(self.y, rows));
        let typical = mean(outputs[1].iter().zip(&outputs[2]).map(|(down, up)| (down + up).ln())).exp();
        let losses = |power: f64| {
            let mut outputs = outputs.clone();
            Contrast { typical, power }.apply(&mut outputs);
            log_losses(&ensemble.scoring, &outputs, &y)
        };
        let slopes = Vec::from_iter(losses(1.1).into_iter().zip(losses(0.9)).map(|(high, low)| high - low));
        let repeats = sampler.design_effect(rows, &slopes);
        let cost =
            |power: f64| losses(power).iter().sum::<f64>() / repeats + ((power - 1.0) / POWER_PRIOR).powi(2) / 2.0;
        let grid = Vec::from_iter((-4..=8).map(|step| 1.0 + f64::from(step) / 20.0).map(|power| (power, cost(power))));
        let least = grid.iter().map(|point| point.1).fold(f64::MAX, f64::min);
        let sum =
            |term: fn(f64) -> f64| grid.iter().map(|&(power, cost)| term(power) * (least - cost).exp()).sum::<f64>();
        let power = sum(|power| power) / sum(|_| 1.0);
        Ok((power > 1.0).then_some(Contrast { typical, power }))
    }

    /// The check of coverage ranks the rows by their spreads. A large error raises those of all rows whose models saw
    /// it, and so would rank its own row too low. Each row therefore gets its place among the rows of its first fold,
    /// whose models saw none of them.
    fn place_spreads(&self, ensemble: &Ensemble, held: &mut [Held]) -> Result<()> {
        let first_deal = |part: &Part| Part { scorers: part.scorers[..self.deals.folds].to_vec(), ..part.clone() };
        let first = self.ensemble(ensemble.parts.iter().map(first_deal).collect());
        for fold in 0..self.deals.folds {
            let members = Vec::from_iter(held.iter_mut().filter(|held| self.deals.holds_out(fold, held.row)));
            let rows = Vec::from_iter(members.iter().map(|held| held.row));
            let families = |rows: &[usize]| first.families(&self.layout.data.x.select(rows), Whose::Evenly(rows));
            let scored = self.layout.score(&rows, self.y, families)?;
            let sorted = Sorted::new(scored.iter().map(|own| own.spread));
            for (held, own) in members.into_iter().zip(scored) {
                let (under, up_to) = (|other: &f64| *other < own.spread, |other: &f64| *other <= own.spread);
                let places = sorted.values().partition_point(under) + sorted.values().partition_point(up_to);
                held.spread = places as f64 / (2 * rows.len()) as f64;
            }
        }
        Ok(())
    }

    /// Scores every row of the arm by the models that did not see it.
    pub fn predictor(&self) -> Result<Predictor> {
        let (layout, Rows { x, sampler, .. }) = (self.layout, self.layout.data);
        if layout.models() == 0 || self.own.is_empty() && self.shared.is_empty() {
            return Ok(layout.predictor(Vec::new()));
        }
        let (mut ensemble, rows) = (self.ensemble(self.parts()?.into()), layout.calibration_rows());
        ensemble.even_out(&x.select(&layout.seed.sample(layout.data.rows, limits::COMMON_ROWS)))?;
        if ensemble.scoring.score() == Score::Scaled {
            ensemble.contrast = self.contrast(&ensemble)?;
        }
        let mut held = layout.score(&rows, self.y, |rows| ensemble.families(&x.select(rows), Whose::Study(rows)))?;
        self.place_spreads(&ensemble, &mut held)?;
        if sampler.is_clustered() {
            let sorted = Sorted::new(held.iter().map(|held| held.score));
            let rank = |score: f64| sorted.values().partition_point(|&other| other < score) as f64;
            let ranks = Vec::from_iter(held.iter().map(|held| rank(held.score)));
            ensemble.dependence = (sampler.design_effect(&rows, &ranks) / sampler.typical_size(&rows)).min(1.0);
        }
        Ok(layout.predictor(vec![Member::new(Model::Ensemble(Box::new(ensemble)), 0, layout.by_group(held))]))
    }
}

/// Each row's negative log likelihood. A number's errors follow Student's t with four degrees of freedom, so that no
/// outlier decides, and their scale is fitted, since calibration will set it.
fn log_losses(scoring: &Scoring, outputs: &Outputs, y: &[f64]) -> Vec<f64> {
    let rows = 0..y.len();
    if let Scoring::Labels { .. } = scoring {
        return rows.map(|row| -outputs[y[row] as usize][row].max(1e-4).ln()).collect();
    }
    let spread = |row: usize| scoring.spreads().map(|output| outputs[output][row]).sum::<f64>();
    let squares = Vec::from_iter(rows.clone().map(|row| ((y[row] - outputs[0][row]) / spread(row)).powi(2).min(1e100)));
    let refit = |scale: f64, _| mean(squares.iter().map(|square| 5.0 / (4.0 / square + 1.0 / scale))).max(1e-24);
    let scale = (0..4).fold((Sorted::new(squares.iter().copied()).quantile(0.9) / 4.0).max(1e-24), refit);
    rows.map(|row| spread(row).ln() + scale.ln() / 2.0 + 2.5 * (squares[row] / scale / 4.0).ln_1p()).collect()
}
