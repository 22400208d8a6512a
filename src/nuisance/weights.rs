//! The one place that gives a row its weight.
//!
//! A weight is the density of the subjects in question, the population, over that of the rows that calibrate. For the
//! outcome under arm a it is d · population / (e_a · r_a · G): d is the survey weight, e_a the chance of the arm,
//! r_a the chance that its outcome is seen, and G that of remaining uncensored (IPCW).

use std::sync::Arc;

use rayon::prelude::*;

use super::absence;
use super::censoring::CensoringFit;
use super::design::{Design, with_blocks, with_survey};
use super::dropout::Completion;
use super::factors::or_one;
use super::propensity::{Clipped, Source, usual_clip};
use super::target::Odds;
use crate::conformal::Weight;
use crate::learn::plan::limits;
use crate::learn::{Features, Labelled};
pub(crate) use crate::nuisance::factors::{TargetPopulation, WeightFactors};
use crate::results::Weighting;
use crate::results::claim::Basis;
use crate::study::{Assignment, Cohort, Reason, Study};
use crate::{Dropout, PropensityModel, Result, Settings};

/// The weights of a study's or a sample's own rows.
#[derive(Clone, Default)]
pub(crate) struct Weights {
    pub chances: WeightFactors,
    /// G at each row's own outcome.
    uncensored: Vec<f64>,
    /// The rows that averages are over: those used and, unless dropout is ignored, those that lack only an outcome.
    pub enrolled: Vec<usize>,
    pub clipped: Vec<bool>,
    /// `None` without a treatment.
    pub source: Option<Arc<Source>>,
    pub design: Arc<Design>,
    pub summary: Option<Weighting>,
    /// By arm. `None` where too few outcomes are missing for a model, or none was asked for.
    pub dropout_models: Vec<Option<PropensityModel>>,
    /// By arm, for a follow-up time.
    pub censoring: Arc<Vec<CensoringFit>>,
    /// Where the subjects' history informs their dropout.
    pub completion: Option<Arc<Completion>>,
}

impl Weights {
    pub fn of_study(study: &Study, settings: &Settings) -> Result<Self> {
        Self::beside(study, settings, None)
    }

    /// With the propensity of an `other` outcome of the study, where fitting it again would give the same.
    pub fn beside(study: &Study, settings: &Settings, other: Option<(&Study, &Self)>) -> Result<Self> {
        let (cohort, enrolled) = (&study.cohort, enrolled(&study.cohort, settings));
        let survey = cohort.survey.as_ref().map(|(_, weights)| &weights[..]);
        let (x, by_arm) = (&*with_survey(&cohort.x, survey), study.by_arm(&enrolled));
        let is_alike = |(other, weights): &(&Study, &Self)| {
            let has_same_bits =
                |(a, b): (&Arc<[f32]>, &Arc<[f32]>)| a.iter().zip(b.iter()).all(|(a, b)| a.to_bits() == b.to_bits());
            // Who is beyond an arm depends on the outcome.
            weights.is_estimated()
                && (0..study.arm_count()).all(|arm| weights.source.iter().all(|source| source.floor(arm) == 0.0))
                && (&weights.enrolled, &other.cohort.x.kinds, &other.cohort.survey)
                    == (&enrolled, &cohort.x.kinds, &cohort.survey)
                && other.cohort.x.columns.iter().zip(&cohort.x.columns).all(has_same_bits)
        };
        let shared = |(_, own): (&Study, &Self)| {
            Some((own.source.clone()?, (own.chances.arms.clone(), own.clipped.clone()), own.summary.clone()?))
        };
        let fit = || {
            Source::fit(study, x, &enrolled, settings)
                .map(|(source, chances, summary)| (source.into(), chances, summary))
        };
        let (source, (mut arms, clipped), summary) = other.filter(is_alike).and_then(shared).map_or_else(fit, Ok)?;
        let absences = absence::find(study, &cohort.x, &enrolled, |arm, row| match source.basis() {
            Basis::Estimated => by_arm[arm].len() as f64 / enrolled.len() as f64,
            _ => arms[arm][row],
        });
        let isolated = absence::apply(&absences, x, &mut arms);
        let largest = enrolled.iter().map(|&row| cohort.survey_weight(row)).fold(0.0, f64::max);
        let has_attrition = enrolled.len() > cohort.used.len() || cohort.outcome.spec.horizon.is_some();
        let blocks = study.blocks().filter(|_| has_attrition);
        // The settings of the propensity are for the treatment alone.
        let usual = Settings { seed: settings.seed, progress: settings.progress.clone(), ..Settings::default() };
        let odds = study.target.as_ref().map(|target| Odds::fit(cohort, target, &usual)).transpose()?;
        let (target, odds) = odds.map(|odds| (odds.model, odds.values)).unzip();
        let design = Design {
            sees_blocks: blocks.is_some(),
            absences,
            survey: cohort.survey.as_ref().map(|(name, _)| (name.clone(), largest)),
            target,
            ..Design::default()
        };
        let survey = odds.or(survey.map(<[f64]>::to_vec)).unwrap_or_default();
        let chances = WeightFactors { arms, isolated, survey, ..WeightFactors::default() };
        let weights =
            Self { chances, clipped, enrolled, source: Some(source), summary: Some(summary), ..Self::default() };
        let x = &with_blocks(x, blocks);
        weights.with_attrition(cohort, x, &by_arm, design, settings)?.with_history(study, x, settings)
    }

    /// A seen row's own chance of being seen then follows its history. Under any other arm it has none.
    fn with_history(mut self, study: &Study, x: &Features, settings: &Settings) -> Result<Self> {
        let Some(found) = Completion::find(study, x, &self.enrolled, settings.seed_for("history"))? else {
            return Ok(self);
        };
        for &row in &study.cohort.used {
            let seen = &mut self.chances.seen[study.arm(row)];
            seen.resize(x.rows, 1.0);
            seen[row] = found.completeness[row].recip();
        }
        Ok(Self { completion: Some(Arc::new(found)), ..self })
    }

    /// The study and the weights for averages of its pseudo-outcomes, which all who were enrolled have.
    pub fn completed(&self, study: &Study) -> Option<(Study, Self)> {
        let (mut study, mut weights) = self.completion.as_ref().map(|_| (study.clone(), self.clone()))?;
        self.enrolled.iter().for_each(|&row| study.cohort.reasons[row] = None);
        (study.cohort.used, weights.chances.seen) = (self.enrolled.clone(), Vec::new());
        Some((study, weights))
    }

    /// The chances of the arms alone, if the design states them. That takes no model.
    pub fn stated(study: &Study, settings: &Settings) -> Result<Option<WeightFactors>> {
        if let Assignment::Unknown = study.assignment {
            return Ok(None);
        }
        let (_, (arms, _), _) = Source::fit(study, &study.cohort.x, &study.cohort.enrolled(), settings)?;
        Ok(Some(WeightFactors { arms, ..WeightFactors::default() }))
    }

    /// `shift` has each row's weight under a covariate shift, or nothing.
    pub fn of_sample(cohort: &Cohort, shift: Vec<f64>, settings: &Settings) -> Result<Self> {
        let chances = WeightFactors { arms: vec![vec![1.0; cohort.x.rows]], survey: shift, ..WeightFactors::default() };
        let enrolled = enrolled(cohort, settings);
        let weights = Self { chances, enrolled: enrolled.clone(), ..Self::default() };
        weights.with_attrition(cohort, &cohort.x, &[enrolled], Design::default(), settings)
    }

    /// Of rows that are not the study's.
    pub fn of_others(chances: WeightFactors, source: Arc<Source>) -> Self {
        Self { chances, source: Some(source), ..Self::default() }
    }

    /// Adds the chances of being seen and of being followed, which each arm learns for itself.
    fn with_attrition(
        mut self,
        cohort: &Cohort,
        x: &Features,
        by_arm: &[Vec<usize>],
        mut design: Design,
        settings: &Settings,
    ) -> Result<Self> {
        let labels: Vec<u8> =
            cohort.reasons.iter().map(|reason| u8::from(*reason != Some(Reason::NoOutcome))).collect();
        let stage = settings.progress.stage("estimating weights", by_arm.len());
        let learn = |(arm, rows): (usize, &Vec<usize>)| {
            let seen: Vec<usize> = rows.iter().copied().filter(|&row| labels[row] == 1).collect();
            let task = Labelled {
                x,
                labels: &labels,
                classes: 2,
                rows,
                sampler: cohort.sampler(),
                seed: settings.seed_for("dropout").nth(arm),
            };
            let dropout = (rows.len() - seen.len() >= limits::FEWEST_DROPOUTS)
                .then(|| task.fit_simplest().map(|fit| (fit, usual_clip(task))));
            // The intervals' models learn from complete rows, so their errors go with any covariate of censoring.
            let (all, seed) = (Vec::from_iter(0..x.columns.len()), settings.seed_for("censoring").nth(arm));
            let fit = |_| CensoringFit::new(cohort, x, seen, all, settings.censoring_model, seed);
            Ok((dropout.transpose()?, cohort.outcome.spec.horizon.map(fit).transpose()?))
        };
        let (dropouts, censoring): (Vec<_>, Vec<_>) =
            by_arm.par_iter().enumerate().map(|arm| stage.run(1, || learn(arm))).collect::<Result<_>>()?;
        for dropout in dropouts {
            self.dropout_models.push(dropout.as_ref().map(|(fit, _)| fit.model));
            let (model, chances) = match dropout {
                Some((fit, clip)) => {
                    let (chances, model) =
                        (fit.folds.held_out(x, &self.enrolled, &fit.fold_of)?, Clipped::new(fit.folds, clip));
                    let chances = model.clipped(chances).0.swap_remove(1);
                    (Some(model), chances)
                }
                None => (None, Vec::new()),
            };
            design.dropout.push(model);
            self.chances.seen.push(chances);
        }
        if cohort.outcome.spec.horizon.is_some() {
            let fits: Vec<_>;
            (design.censoring, fits) = censoring.into_iter().flatten().unzip();
            self.uncensored = vec![1.0; x.rows];
            fits.iter().flat_map(CensoringFit::at_outcome).for_each(|(row, chance)| self.uncensored[row] = chance);
            self.chances.followed = fits.iter().map(CensoringFit::at_horizon).collect();
            self.censoring = Arc::new(fits);
        }
        design.cluster_size = cohort.clusters.as_ref().map(|_| cohort.sampler().typical_size(&cohort.used));
        self.chances.cluster_size = design.cluster_size;
        Ok(Self { design: Arc::new(design), ..self })
    }

    /// The weight of a complete row of `arm`, when it calibrates.
    pub fn of_row(&self, population: TargetPopulation, arm: usize, row: usize) -> Weight {
        // One who is beyond their own arm stands for nobody who gets a bound.
        if self.chances.arms[arm][row] == 0.0 && !matches!(population, TargetPopulation::Arm(own) if own == arm) {
            return Weight::default();
        }
        self.chances.weight(population, arm, row).times(1.0 / or_one(&self.uncensored, row))
    }

    /// Whether a row has its like in the control and in this arm.
    pub fn is_supported(&self, treated: usize, row: usize) -> bool {
        let floor = |arm: usize| self.source.as_ref().map_or(0.0, |source| source.floor(arm));
        self.chances.has_both(treated, row) && [0, treated].iter().all(|&arm| self.chances.arms[arm][row] >= floor(arm))
    }

    /// The own weight of each of `rows`, which is that of all of them in its cluster.
    pub fn of_subjects<'a>(
        &'a self,
        cohort: &'a Cohort,
        rows: &[usize],
        population: TargetPopulation,
        arm: usize,
    ) -> impl Fn(usize) -> Weight + Sync + use<'a> {
        let clusters = cohort.clusters.as_ref().map(|(_, clusters)| {
            let mut totals = vec![Weight::default(); clusters.names.len()];
            for &row in rows {
                let total = &mut totals[clusters.codes[row] as usize];
                *total = *total + self.chances.heaviest(population, arm, row);
            }
            (clusters, totals)
        });
        move |row| match &clusters {
            Some((clusters, totals)) => totals[clusters.codes[row] as usize],
            None => self.chances.of_new(population, arm, row),
        }
    }

    /// The same design with other survey weights.
    pub fn reweighted(&self, weight: impl Fn(usize) -> f64) -> Self {
        let survey = (0..self.chances.arms[0].len()).map(weight).collect();
        Self { chances: WeightFactors { survey, ..self.chances.clone() }, ..self.clone() }
    }

    /// Whether a row had a chance of an arm. An estimate near the clip may be none.
    pub fn could_have(&self, arm: usize, row: usize) -> bool {
        self.chances.arms[arm][row] > 1.5 * self.summary.as_ref().and_then(|summary| summary.clip).unwrap_or(0.0)
    }

    pub fn is_estimated(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.basis() == Basis::Estimated)
    }
}

fn enrolled(cohort: &Cohort, settings: &Settings) -> Vec<usize> {
    if settings.dropout == Dropout::Ignore { cohort.used.clone() } else { cohort.enrolled() }
}

/// Kish's effective sample size.
pub(crate) fn effective_size(weights: impl IntoIterator<Item = f64>) -> f64 {
    let finite = weights.into_iter().filter(|weight| weight.is_finite());
    let (sum, squares) = finite.fold((0.0, 0.0), |(sum, squares), w| (sum + w, squares + w * w));
    if squares > 0.0 && f64::is_finite(squares) { sum * sum / squares } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One row with a survey weight of 3 and three arms, whose outcome is seen less often under the second.
    #[test]
    fn a_weight_is_the_audience_over_the_chance_of_being_a_complete_row() {
        let by_arm = |values: [f64; 3]| values.map(|value| vec![value]).to_vec();
        let chances = WeightFactors {
            arms: by_arm([0.5, 0.2, 0.3]),
            seen: by_arm([0.9, 0.5, 1.0]),
            followed: by_arm([1.0, 0.25, 1.0]),
            survey: vec![3.0],
            cluster_size: Some(2.0),
            ..WeightFactors::default()
        };
        let weights = Weights { chances, uncensored: vec![0.8], ..Weights::default() };
        for (found, fixed, odds) in [
            (weights.of_row(TargetPopulation::Everyone, 1, 0), 7.5, 30.0),
            (weights.of_row(TargetPopulation::Arm(1), 1, 0), 7.5, 0.0),
            (weights.of_row(TargetPopulation::Arm(0), 1, 0), 0.0, 18.75),
            (weights.of_row(TargetPopulation::SeenIn(0), 1, 0), 0.0, 16.875),
            // A new subject may reach the horizon, and comes with a cluster.
            (weights.chances.of_new(TargetPopulation::Everyone, 1, 0), 48.0, 192.0),
        ] {
            assert!((found.fixed - fixed).abs() < 1e-9 && (found.odds - odds).abs() < 1e-9, "{found:?}");
        }
        assert!((weights.chances.propensity(1, 0) - 2.0 / 7.0).abs() < 1e-12);
        assert_eq!(effective_size([1.0, 1.0, 4.0]), 2.0);
    }
}
