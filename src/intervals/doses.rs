//! Conformal regions for the outcome at another dose.
//!
//! At a fixed dose, the rows with a dose near it calibrate, weighted to stand for everyone (Verhaeghe et al. 2024). A shift is
//! a covariate shift of the dose and the covariates together, so all rows calibrate.

use std::collections::BTreeMap;

use super::predictor::{Calibrated, Predictor, Query};
use crate::Result;
use crate::base::progress::Stage;
use crate::base::sampler::Sampler;
use crate::base::stats::mean;
use crate::conformal::{Level, Region, Weight};
use crate::learn::{Features, Groups, Rows};
use crate::nuisance::density::Propensities;
use crate::study::{DoseStudy, Dosing, OutcomeSpec};

/// A window has rows enough for this many misses, and clusters and rare events enough for this many.
const MISSES: [f64; 2] = [25.0, 4.0];

/// One dosing, and the scores that calibrate it.
#[derive(Clone, Debug)]
pub(crate) struct Prescription {
    pub dosing: Dosing,
    /// Of a shift, by bin: the bins that its subjects come from, with their number for each one that it has.
    pub flows: Vec<Vec<(usize, f64)>>,
    /// A subject's survey weight, dropout weight and cluster, as one usual factor.
    pub heft: f64,
    pub calibrated: Calibrated,
}

/// The rows that calibrate a dosing. Lists are by row.
pub(crate) struct Window {
    /// 0 for those that do not.
    pub weights: Vec<f64>,
    /// Whether its dose is in the innermost third.
    pub is_near: Vec<bool>,
}

/// Why a subject has the region that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Bounded,
    /// Too few comparable rows calibrate.
    Unsupported,
    /// Nobody like it had such a dose.
    Implausible,
    /// Nobody at all had.
    Outside,
}

fn nth_least(mut values: Vec<f64>, count: f64) -> f64 {
    let place = (count as usize).clamp(1, values.len()) - 1;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

/// By row, how far its dose is from this one, in half widths of the window. That grows as a kernel's best width does.
fn distances(study: &DoseStudy, propensities: &Propensities, dose: f64, alpha: f64) -> Vec<f64> {
    let (range, sampler) = (propensities.range(), study.cohort.sampler());
    let mut distances = vec![f64::INFINITY; study.doses.len()];
    let rows =
        Vec::from_iter(study.cohort.used.iter().filter(|&&row| range.mass(study.doses[row]) == range.mass(dose)));
    let mut nearest = BTreeMap::new();
    for &&row in &rows {
        distances[row] =
            if range.mass(dose).is_some() { 0.0 } else { (range.scaled(study.doses[row]) - range.scaled(dose)).abs() };
        if sampler.is_clustered() {
            let least = nearest.entry(sampler.unit_of(row)).or_insert(f64::MAX);
            *least = distances[row].min(*least);
        }
    }
    let outcome = &study.cohort.outcome;
    let events = mean(rows.iter().map(|&&row| outcome.values[row]));
    let rarer = if outcome.spec.is_continuous() { 1.0 } else { events.min(1.0 - events) };
    let wanted = (MISSES[0].max(MISSES[1] / rarer) / alpha).max((rows.len() as f64).powf(0.8) / 2.0);
    let by_rows = nth_least(rows.iter().map(|&&row| distances[row]).collect(), wanted);
    let by_clusters =
        if nearest.is_empty() { 0.0 } else { nth_least(nearest.into_values().collect(), MISSES[1] / alpha) };
    let radius = by_rows.max(by_clusters).max(f64::MIN_POSITIVE);
    distances.into_iter().map(|distance| distance / radius).collect()
}

fn flows(study: &DoseStudy, propensities: &Propensities, shift: Dosing) -> Vec<Vec<(usize, f64)>> {
    let (range, doses) = (propensities.range(), || study.cohort.used.iter().map(|&row| study.doses[row]));
    let (mut sizes, mut moves) = (vec![0.0f64; range.bins()], vec![BTreeMap::new(); range.bins()]);
    doses().for_each(|dose| sizes[range.bin(dose)] += 1.0);
    for dose in doses().filter(|&dose| range.holds(shift.given(dose)) && (shift == Dosing::OWN || !shift.keeps(dose))) {
        let to = range.bin(shift.given(dose));
        *moves[to].entry(range.bin(dose)).or_insert(0.0) += sizes[to].max(1.0).recip();
    }
    moves.into_iter().map(Vec::from_iter).collect()
}

impl Prescription {
    /// `factor` is the weight by which a row stands for the subjects in question, but for its dose.
    pub fn new(
        study: &DoseStudy,
        (propensities, predictor): (&Propensities, &Predictor),
        dosing: Dosing,
        alpha: f64,
        factor: impl Fn(usize) -> f64,
    ) -> (Self, Window) {
        let (distances, flows) = match dosing.fixed() {
            Some(dose) => (distances(study, propensities, dose, alpha), Vec::new()),
            None => (vec![0.0; study.doses.len()], flows(study, propensities, dosing)),
        };
        let rows = Vec::from_iter(study.cohort.used.iter().copied().filter(|&row| distances[row] <= 1.0));
        let sum = |power: i32| rows.iter().map(|&row| factor(row).powi(power)).sum::<f64>();
        let heft = sum(2) / sum(1) * study.cohort.sampler().typical_size(&rows);
        let mut own = Self { dosing, flows, heft, calibrated: Calibrated { tables: Vec::new(), by_label: Vec::new() } };
        let mut weights = vec![0.0; study.doses.len()];
        for row in rows {
            weights[row] = factor(row) * own.weight(propensities, study.doses[row], row);
        }
        own.calibrated = predictor.calibrate_among(|row| weights[row] > 0.0, |row| Weight::fixed(weights[row]));
        (own, Window { weights, is_near: distances.into_iter().map(|distance| 3.0 * distance <= 1.0).collect() })
    }

    /// That of a row with this dose: the density of such rows under the dosing, over that in the study.
    fn weight(&self, propensities: &Propensities, dose: f64, row: usize) -> f64 {
        let bin = propensities.range().bin(dose);
        let arrivals = |flows: &Vec<(usize, f64)>| match propensities.is_possible(bin, row) {
            true => flows.iter().map(|&(from, flow)| flow * propensities.ratio(from, row)).sum(),
            false => 0.0,
        };
        self.flows.get(bin).map_or(1.0, arrivals) * propensities.weight(bin, row)
    }

    pub fn own_weight(&self, propensities: &Propensities, dose: f64, row: usize) -> Weight {
        Weight::fixed(self.heft * self.weight(propensities, dose, row))
    }
}

/// Subjects who are asked about. Lists are by row of `x`, which lacks the dose.
pub(crate) struct Asked<'a> {
    pub x: &'a Features,
    /// NaN where unknown.
    pub doses: &'a [f64],
    pub rows: &'a [usize],
    /// Otherwise they are the study's own.
    pub are_new: bool,
    pub propensities: &'a Propensities,
    pub predictor: &'a Predictor,
    pub outcome: &'a OutcomeSpec,
}

impl Asked<'_> {
    /// For each row, what `answer` makes of it, of its region at any level with the reason for that, and of its centre.
    pub fn map<T: Send>(
        &self,
        prescription: &Prescription,
        stage: &Stage,
        answer: impl Fn(usize, &dyn Fn(Level) -> (Region, Reach), Option<f64>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (propensities, calibrated) = (self.propensities, &prescription.calibrated);
        let doses = Vec::from_iter(self.doses.iter().map(|&own| prescription.dosing.given(own)));
        let features = propensities.range().features(&doses);
        let x = &self.x.clone().beside(&Vec::from_iter(features.iter().map(Vec::as_slice)));
        drop(features);
        let data = Rows { x, groups: Groups::NONE, sampler: Sampler::INDEPENDENT, rows: self.rows };
        self.predictor.map_subjects(data, self.are_new, stage, |row, query: &Query| {
            if !propensities.could_have(doses[row], row) {
                let reach = if propensities.range().holds(doses[row]) { Reach::Implausible } else { Reach::Outside };
                return answer(row, &|_| (self.outcome.restrict(self.predictor.everything()), reach), None);
            }
            let own = prescription.own_weight(propensities, doses[row], row);
            let at = |level: Level| {
                let reach =
                    if query.is_supported(calibrated, own, level) { Reach::Bounded } else { Reach::Unsupported };
                (self.outcome.restrict(query.region(calibrated, own, level)), reach)
            };
            answer(row, &at, query.centre().map(|centre| self.outcome.range.clamp(centre)))
        })
    }
}
