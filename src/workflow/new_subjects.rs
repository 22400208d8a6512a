//! Both outcomes, and the effect, for subjects who have neither yet.

use std::sync::Arc;

use super::prediction::{Answer, Answerer, Header, Prediction, Request};
use crate::base::progress::Progress;
use crate::base::seed::Seed;
use crate::conformal::{Interval, Level, Region};
use crate::estimands::cate::ExpectedModel;
use crate::intervals::combination::{Combination, correlated};
use crate::intervals::nested;
use crate::intervals::predictor::{Calibrated, Predictor, Query};
use crate::learn::Rows;
use crate::nuisance::Context;
use crate::nuisance::design::Design;
use crate::nuisance::propensity::Source;
use crate::nuisance::weights::{TargetPopulation, WeightFactors};
use crate::policies::market::Whom;
use crate::policies::saved::{Rule, Subjects};
use crate::results::{NewSubjects, Warning, WarningKind};
use crate::study::{Need, Notes, Schema, Vocabulary};
use crate::{IteMethod, Population, Result};

#[derive(Debug)]
pub(crate) struct Effects {
    pub schema: Schema,
    pub propensity: Arc<Source>,
    pub design: Arc<Design>,
    pub population: Population,
    /// By arm.
    pub predictors: Vec<Predictor>,
    /// Weighted to stand for the population.
    pub calibrated: Vec<Calibrated>,
    /// For the first treated arm.
    pub combination: Combination,
    /// For any further ones.
    pub further_combinations: Vec<Combination>,
    /// Whether `auto` chose the method.
    pub is_automatic: bool,
    /// The arms' labels, if they were listed.
    pub listed_arms: Vec<String>,
    pub expected: Option<ExpectedModel>,
    pub rule: Option<Rule>,
    /// The column of the treatment, and its labels. `None` before format 3.
    pub arms: Option<Vocabulary>,
}

/// One arm's view of a new subject.
struct ArmView {
    region: Region,
    centre: Option<f64>,
    /// What the combination takes from this arm.
    part: Interval,
    is_supported: bool,
}

/// A comparison on its way through new rows.
struct Comparing<'a> {
    header: &'a Header,
    chances: &'a WeightFactors,
    combination: &'a Combination,
    treated: usize,
}

impl Effects {
    pub fn new(
        context: Context,
        predictors: Vec<Predictor>,
        mut combinations: Vec<Combination>,
        expected: Option<ExpectedModel>,
    ) -> Self {
        let (Context { study, settings, weights, .. }, population) =
            (context, TargetPopulation::from(context.settings.population));
        Self {
            schema: study.cohort.schema.clone(),
            propensity: weights.source.clone().expect("a study has a propensity"),
            design: weights.design.clone(),
            population: settings.population,
            calibrated: predictors
                .iter()
                .enumerate()
                .map(|(arm, predictor)| predictor.calibrate(|row| weights.of_row(population, arm, row)))
                .collect(),
            predictors,
            combination: combinations.remove(0),
            further_combinations: combinations,
            is_automatic: settings.ite_method == IteMethod::Auto,
            listed_arms: if study.lists_arms { study.arms.labels.clone() } else { Vec::new() },
            expected,
            rule: None,
            arms: Some(study.arms.clone()),
        }
    }

    fn combinations(&self) -> impl Iterator<Item = &Combination> {
        std::iter::once(&self.combination).chain(&self.further_combinations)
    }

    pub fn describe(&self) -> NewSubjects {
        let second_step_rows = |combination: &Combination| {
            if let Combination::Nested(nested) = combination { nested.second_step_rows() } else { None }
        };
        NewSubjects {
            ite_method: self.combination.method(),
            reason: None,
            population: self.population,
            has_target: self.design.target.is_some(),
            rho: self.combination.correlation().map(|(rho, _)| rho),
            second_step_rows: self.combinations().map(second_step_rows).min().flatten(),
            control_share: self.combination.control_share().filter(|_| self.further_combinations.is_empty()),
        }
    }

    pub fn high_correlation(&self) -> Option<Warning> {
        let (rho, what, remedy) = match self.combination {
            Combination::Coupled { rho, doubt: 0.0 } if rho > 0.5 => {
                (rho, "which this model leaves out, so it covers too little", "Fit the model again.")
            }
            Combination::Coupled { rho, .. } if rho > 0.9 => {
                (rho, "which is only roughly known, so it may cover too little", "Use `rho=0.9` or less.")
            }
            _ => return None,
        };
        let message = format!(
            "With `rho={rho}` the interval is mostly the error of its centre, {what} even if that correlation is true."
        );
        Some(WarningKind::HighCorrelation.warn(rho, message, remedy))
    }

    pub fn needs(&self) -> Vec<Need<'_>> {
        self.propensity.needs().into_iter().chain(self.schema.needs()).collect()
    }

    pub fn prepare<'a>(&'a self, request: &'a Request, notes: &mut Notes) -> Result<Answerer<'a>> {
        let x = self.schema.encode(request.new, notes)?;
        let chances = self.design.chances(Some(&self.propensity), request.new, &x, notes)?;
        let weights = if self.design.survey.is_some() { &chances.survey[..] } else { &[] };
        request.compare(&x, self.design.cluster_size, weights);
        let (header, seed, ids) = (request.header, Seed(request.header.seed), &request.new.ids[..]);
        let Some(rule) = request.rule.filter(|_| self.expected.is_some()) else {
            return Ok(Box::new(move |rows| self.answer(header, request.rows(&x, rows), &chances, request.progress)));
        };
        let (costs, whom) = (rule.costs(request.new)?, if rule.is_set() { Whom::Others } else { Whom::These });
        let subjects = Subjects { x: &x, chances: &chances, costs: &costs, ids, seed, whom };
        let rows = Vec::from_iter((0..x.rows).filter(|_| !rule.is_set()));
        let rule = self.set(rule.clone(), header, request.rows(&x, &rows), &subjects, |_| 1.0, request.progress)?;
        let twins = rule.twins(&subjects, &Vec::from_iter(0..x.rows));
        let cates = self.cates(header, request.rows(&x, &twins.rows), &chances, request.progress)?;
        request.warn(rule.unsplit_ties(&subjects, &cates, &twins));
        Ok(Box::new(move |rows| {
            let subjects = Subjects { x: &x, chances: &chances, costs: &costs, ids, seed, whom };
            let mut answers = self.answer(header, request.rows(&x, rows), &chances, request.progress)?;
            for (&row, own) in rows.iter().zip(answers.chunks_mut(self.predictors.len() - 1)) {
                let arms =
                    rule.choose(&subjects, &|arm, _| own[arm - 1].0.expected.map_or(f64::NAN, |own| own.cate), row);
                let best = arms[arms.len() - 1];
                let cost = rule.knows_costs().then(|| costs.of(best, row));
                for ((own, _), arm) in own.iter_mut().zip(arms) {
                    (own.treat, own.treat_if_alone) = (Some(best == own.comparison), Some(arm > 0));
                    (own.best_arm, own.cost) = (Some(best), cost);
                }
            }
            Ok(answers)
        }))
    }

    /// The labels of the control and of each treated arm.
    pub fn labels(&self) -> Vec<String> {
        let unlisted = || self.arms.as_ref().map_or_else(|| vec!["0".into(), "1".into()], |arms| arms.labels.clone());
        if self.listed_arms.is_empty() { unlisted() } else { self.listed_arms.clone() }
    }

    /// The rule, with the cutoffs at which these rows keep to its limit if it has none yet.
    pub fn set(
        &self,
        rule: Rule,
        header: &Header,
        data: Rows,
        subjects: &Subjects,
        weight: impl Fn(usize) -> f64 + Sync,
        progress: &Progress,
    ) -> Result<Rule> {
        let rows = if !rule.is_set() && rule.limit.is_some() { data.rows } else { &[] };
        let cates = self.cates(header, Rows { rows, ..data }, subjects.chances, progress)?;
        Ok(rule.set(subjects, &cates, data.rows, weight))
    }

    /// The expected effect of any treated arm for any of these rows.
    fn cates(
        &self,
        header: &Header,
        data: Rows,
        chances: &WeightFactors,
        progress: &Progress,
    ) -> Result<impl Fn(usize, usize) -> f64 + Sync + use<>> {
        let count = self.predictors.len() - 1;
        let mut cates = vec![f64::NAN; if data.rows.is_empty() { 0 } else { count * data.x.rows }];
        for rows in data.rows.chunks(1 << 14) {
            for (own, _) in self.answer(header, Rows { rows, ..data }, chances, progress)? {
                cates[count * own.row + own.comparison - 1] = own.expected.map_or(f64::NAN, |own| own.cate);
            }
        }
        Ok(move |arm: usize, row: usize| cates[count * row + arm - 1])
    }

    /// Row by row, an answer for each treated arm, but for the rule's. A header that claims the naive method gets it.
    pub fn answer(
        &self,
        header: &Header,
        data: Rows,
        chances: &WeightFactors,
        progress: &Progress,
    ) -> Result<Vec<Answer>> {
        let stage = progress.stage("computing intervals", 2 * (self.predictors.len() - 1) * data.rows.len());
        let (mut comparisons, mut answers) = (Vec::new(), Vec::new());
        for (treated, combination) in (1..).zip(self.combinations()) {
            let is_replaced = header.method() == Some(IteMethod::Naive) && combination.control_share().is_none();
            let combination = if is_replaced { &Combination::Naive } else { combination };
            comparisons
                .push(self.compare(&Comparing { header, chances, treated, combination }, data, &stage)?.into_iter());
        }
        data.rows.iter().for_each(|_| answers.extend(comparisons.iter_mut().flat_map(Iterator::next)));
        Ok(answers)
    }

    fn compare(&self, comparing: &Comparing, data: Rows, stage: &crate::base::progress::Stage) -> Result<Vec<Answer>> {
        let (&Comparing { header, chances, combination, treated }, population) =
            (comparing, TargetPopulation::from(self.population));
        let views =
            |arm: usize| self.predictors[arm].map(data, stage, |row, query| self.view(comparing, arm, row, query));
        let views: Vec<[ArmView; 2]> = views(0)?.into_iter().zip(views(treated)?).map(Into::into).collect();
        let adjustments = match combination {
            Combination::Nested(nested) => nested.adjustments(data, header.level, |row| {
                chances.of_pair(population, treated, row) * chances.cluster_size.unwrap_or(1.0)
            }),
            _ => Vec::new(),
        };
        let given = |(views, &row): (&[ArmView; 2], &usize)| {
            (views.each_ref().map(|view| view.centre.unwrap_or(f64::NAN)), chances.propensity(treated, row))
        };
        let expected = self.expected.as_ref().map(|model| {
            model.predict(
                data.x,
                data.rows,
                treated,
                header.outcome.range,
                &views.iter().zip(data.rows).map(given).collect::<Vec<_>>(),
            )
        });
        let expected = expected.transpose()?;
        let answer = |(k, views): (usize, [ArmView; 2])| {
            let ((prediction, is_supported), expected) = (
                comparing.combine(views, data.rows[k], adjustments.get(k).copied()),
                expected.as_ref().map(|all| all[k]),
            );
            (Prediction { expected, ..prediction }, is_supported)
        };
        Ok(views.into_iter().enumerate().map(answer).collect())
    }

    fn view(&self, comparing: &Comparing, arm: usize, row: usize, query: &Query) -> ArmView {
        let Comparing { header: Header { outcome, level, .. }, chances, combination, .. } = *comparing;
        let own = chances.of_new(self.population.into(), arm, row);
        let at = |level: Level| outcome.restrict(query.region(&self.calibrated[arm], own, level));
        let region = at(*level);
        let strictest =
            combination.control_share().map(|share| level.times(if arm == 0 { share } else { 1.0 - share }));
        let part = match (combination, strictest) {
            (Combination::Nested(nested), _) => nested.guide(usize::from(arm != 0), query, outcome, *level),
            (_, Some(level)) => at(level).hull(),
            _ => region.hull(),
        };
        let centre = query.centre().map(|centre| outcome.range.clamp(centre));
        ArmView {
            region,
            centre,
            part,
            is_supported: query.is_supported(&self.calibrated[arm], own, strictest.unwrap_or(*level)),
        }
    }
}

impl Comparing<'_> {
    /// `adjustment` is how far a nested method moves each end of its guide outwards.
    fn combine(&self, [control, treated]: [ArmView; 2], row: usize, adjustment: Option<[f64; 2]>) -> Answer {
        let (Header { outcome, side, .. }, e) = (self.header, self.chances.propensity(self.treated, row));
        let (centres, parts) = (control.centre.zip(treated.centre).map(<[f64; 2]>::from), [control.part, treated.part]);
        let is_comparable = !e.is_nan() && (!self.chances.is_isolated(row) || self.chances.has_both(self.treated, row));
        let mut is_supported = control.is_supported && treated.is_supported;
        let effect = match (self.combination, self.combination.correlation(), centres, adjustment) {
            (Combination::None, ..) => None,
            (Combination::Naive | Combination::Uneven { .. }, ..) => Some(treated.part.minus(control.part)),
            (_, Some(correlation), Some(centres), _) => Some(correlated(parts, centres, correlation, *side)),
            // Nested-exact has a guarantee of its own. Nested-inexact may not outreach the arms' calibration.
            (Combination::Nested(nested), _, Some(centres), Some(adjustment))
                if is_comparable && (is_supported || nested.method() == IteMethod::NestedExact) =>
            {
                is_supported &= adjustment.iter().all(|shift| shift.is_finite());
                Some(nested::widen(nested.baseline(parts, centres), adjustment, *side))
            }
            _ => Some(Interval::EVERYTHING),
        };
        let prediction = Prediction {
            propensity: (!e.is_nan()).then_some(e),
            y0: Some(control.region),
            y1: Some(treated.region),
            effect: effect.map(|effect| {
                if outcome.is_whole() { effect.whole() } else { effect }.within(outcome.possible_effects())
            }),
            estimate: centres.filter(|_| outcome.has_effect()).map(|[control, treated]| treated - control),
            row,
            comparison: self.treated,
            ..Prediction::default()
        };
        (prediction, is_supported)
    }
}
