//! Studies with known truth.

use conformal_ite::results::{Estimand, EstimateRow, Summary, View};
use conformal_ite::simulate::{Comparison, Scenario, Simulation, Target};
use conformal_ite::{
    Analysis, Calibration, Columns, Error, Interval, LearnerKind, Outcome, Result, Score, Settings, Study,
};
use rand::Rng;

use crate::support::{Estimate, Random, mean, normal};

/// One covariate, the propensity, and both outcomes of each subject.
pub struct Subjects {
    pub x: Vec<f64>,
    pub e: Vec<f64>,
    pub treated: Vec<bool>,
    pub y: Vec<[f64; 2]>,
}

impl Subjects {
    /// `subject` turns a covariate in (−1, 1) into a propensity and both outcomes.
    pub fn draw(rows: usize, random: &mut Random, subject: impl Fn(f64, &mut Random) -> (f64, [f64; 2])) -> Self {
        let x: Vec<f64> = (0..rows).map(|_| random.random_range(-1.0..1.0)).collect();
        let (e, y): (Vec<f64>, _) = x.iter().map(|&x| subject(x, random)).unzip();
        Self { treated: e.iter().map(|&e| random.random_bool(e)).collect(), x, e, y }
    }

    /// Each arm is noisiest where it is rare.
    pub fn confounded(rows: usize, random: &mut Random) -> Self {
        Self::draw(rows, random, |x, random| {
            (logistic(2.0 * x), [x + (1.3 * x).exp() * normal(random), 2.0 + (-1.3 * x).exp() * normal(random)])
        })
    }

    pub fn covariates(&self) -> Columns {
        Columns::new(self.x.len()).with_numbers("x", self.x.clone()).unwrap()
    }

    /// With the propensity, for a model that needs it.
    pub fn as_new(&self) -> Columns {
        self.covariates().with_numbers("e", self.e.clone()).unwrap()
    }

    pub fn observed(&self) -> impl Iterator<Item = f64> {
        self.y.iter().zip(&self.treated).map(|(y, &treated)| y[usize::from(treated)])
    }

    pub fn study(&self) -> Result<Study> {
        Study::new(self.covariates(), self.treated.clone(), Outcome::continuous("y", self.observed())?)
    }

    pub fn known_study(&self) -> Result<Study> {
        self.study()?.with_propensities("e", self.e.clone())
    }

    pub fn covered(&self, effects: impl IntoIterator<Item = Interval>) -> Vec<bool> {
        effects.into_iter().zip(&self.y).map(|(effect, [y0, y1])| effect.contains(y1 - y0)).collect()
    }

    pub fn coverage(&self, analysis: &Analysis) -> f64 {
        mean(self.covered(effects(analysis)))
    }
}

pub fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

pub fn effects(analysis: &Analysis) -> Vec<Interval> {
    analysis.subjects().map(|subject| subject.effect.unwrap()).collect()
}

/// The estimates of the first treated arm.
pub fn first_arm(summary: &Summary) -> View<'_> {
    summary.estimates.of(Some(&summary.comparisons[0].label))
}

/// One of them, which must be there.
#[track_caller]
pub fn estimate(summary: &Summary, estimand: Estimand) -> &EstimateRow {
    let Some(row) = first_arm(summary).get(estimand) else { panic!("no {estimand}: {:?}", summary.left_out) };
    row
}

#[track_caller]
pub fn average(analysis: &Analysis) -> &EstimateRow {
    estimate(analysis.summary(), Estimand::Average)
}

pub fn holds(limits: &conformal_ite::results::Estimate, truth: f64) -> bool {
    (limits.lower..=limits.upper).contains(&truth)
}

/// They accept what a sound study may show by chance or by its design, so that every draw of an experiment counts.
pub fn settings(change: impl FnOnce(&mut Settings)) -> Settings {
    use conformal_ite::results::WarningKind::{AfterTreatment, DifferentTrends, PoorOverlap};
    let mut settings = Settings::default();
    settings.accept = vec![AfterTreatment, DifferentTrends, PoorOverlap];
    change(&mut settings);
    settings
}

/// Runs a job, and again past each stop.
pub fn past_stops<T>(mut settings: Settings, job: impl Fn(&Settings) -> Result<T>) -> Result<T> {
    loop {
        match job(&settings) {
            Err(Error::Stopped { findings, .. }) => settings.accept.extend(findings.iter().map(|own| own.kind)),
            found => return found,
        }
    }
}

/// A quick method that leans wholly on calibration, since it cannot follow the noise. It gives only intervals.
pub fn rigid(change: impl FnOnce(&mut Settings)) -> Settings {
    rigid_with_averages(|settings| {
        settings.intervals_only = true;
        change(settings);
    })
}

pub fn rigid_with_averages(change: impl FnOnce(&mut Settings)) -> Settings {
    settings(|settings| {
        (settings.learner, settings.score) = (LearnerKind::Linear, Score::Residual);
        change(settings);
    })
}

/// Cross-fitting with three repeats, where the default has up to 28. A test that asks for another scheme keeps it, and
/// those of `sharing` run the default.
pub fn brief(mut settings: Settings) -> Settings {
    let is_open = settings.calibration == Calibration::Auto && settings.group_training.is_none();
    let is_usual = settings.splits.is_none() && settings.folds.is_none() && settings.train_fraction.is_none();
    if is_usual && (is_open || settings.calibration == Calibration::CrossFit) {
        (settings.calibration, settings.splits) = (Calibration::CrossFit, Some(3));
    }
    settings
}

/// The least work for the intervals, where only the estimates matter. It suits every kind of outcome.
pub fn quick(change: impl FnOnce(&mut Settings)) -> Settings {
    settings(|settings| {
        (settings.learner, settings.calibration) = (LearnerKind::Linear, Calibration::Split);
        change(settings);
    })
}

pub fn simulation(scenario: Scenario, methods: &str, change: impl FnOnce(&mut Simulation)) -> Simulation {
    let mut simulation = Simulation::default();
    (simulation.scenario, simulation.methods) = (scenario, methods.split(',').map(String::from).collect());
    change(&mut simulation);
    simulation
}

pub fn result<'a>(
    comparison: &'a Comparison,
    method: &str,
    target: Target,
) -> &'a conformal_ite::simulate::Performance {
    comparison.results.iter().find(|result| result.method == method && result.target == target).unwrap()
}

pub fn coverage(comparison: &Comparison, method: &str, target: Target) -> Estimate {
    let result = result(comparison, method, target);
    Estimate { mean: result.coverage, error: result.coverage_error.unwrap() }
}
