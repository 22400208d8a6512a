//! Covariates that give away the treatment or the outcome, alone or together.
//!
//! The bar is near-exact reproduction on rows that the fit did not see, which no honest predictor reaches.

use std::sync::Arc;

use crate::base::seed::Seed;
use crate::base::stats::{argmax, correlation, gather, mean, ranks, variance};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{list, percent};
use crate::learn::plan::limits;
use crate::learn::trees::{Cell, GradientRow, Growth, grow};
use crate::learn::{Features, Kind, Solver, Terms, Training};
use crate::study::dose_range::DoseRange;
use crate::study::{Cohort, DoseStudy};
use crate::{Result, Settings, Study};

/// The largest share of a continuous target's variance that a leak leaves unexplained.
const VARIANCE_LEFT: f64 = 0.001;
/// The largest share of the errors of guessing the commoner label that a leak still makes.
const ERRORS_LEFT: f64 = 0.03;

/// A target, on a random sample of rows.
struct Probe {
    sample: Training,
    y: Vec<f64>,
    is_binary: bool,
}

/// How much of the target a fit leaves unexplained, and how much it leans on each column.
struct Fit {
    left: f64,
    reliance: Vec<f64>,
}

impl Probe {
    fn training(&self, x: &Features) -> Training {
        self.sample.with(x.clone(), &Vec::from_iter(0..x.rows))
    }

    fn bar(&self) -> f64 {
        if self.is_binary { ERRORS_LEFT } else { VARIANCE_LEFT }
    }

    fn left(&self, y: &[f64], fits: impl Iterator<Item = f64>) -> f64 {
        let errors = y.iter().zip(fits).map(|(y, fit)| (y - fit).abs());
        if self.is_binary {
            let ones = mean(y.iter().copied());
            mean(errors.map(|error| f64::from(error >= 0.5))) / ones.min(1.0 - ones)
        } else {
            mean(errors.map(|error| error * error)) / variance(y)
        }
    }

    fn linear(&self, x: &Features) -> Result<Fit> {
        let design = Terms::fit(x, &self.y.iter().map(|&y| y as f32).collect::<Vec<_>>());
        let ridge = Solver::validated(&design, &self.training(x))?.solve(self.y.iter().copied(), None);
        let mut reliance = vec![0.0f64; x.columns.len()];
        design.columns().zip(&ridge.line.slopes).for_each(|(j, slope)| reliance[j] = reliance[j].max(slope.abs()));
        Ok(Fit { left: self.left(&self.y, ridge.held_out(&design, x, self.y.iter().copied()).into_iter()), reliance })
    }

    /// A small tree, grown on two thirds of the rows and judged on the rest.
    fn tree(&self, x: &Features) -> Result<Fit> {
        let (training, held_out) = (self.training(x), self.sample.blocks.cut(x.rows / 3));
        let mut samples: Vec<_> = (held_out..x.rows)
            .map(|row| GradientRow { row: row as u32, cell: Cell { gradient: self.y[row] as f32, weight: 1.0 } })
            .collect();
        let growth = Growth { leaves: 8, lightest_leaf: 3.0, shrinkage: 0.0, columns_per_split: usize::MAX };
        let (partition, leaves, _) =
            grow(training.bins().1, &Vec::from_iter(0..x.columns.len()), &mut samples, &growth, &mut Seed(0).stream());
        let mut reliance = vec![0.0; x.columns.len()];
        partition
            .0
            .iter()
            .enumerate()
            .for_each(|(k, split)| reliance[usize::from(split.column)] += 1.0 / (k + 1) as f64);
        let fits = partition
            .leaves(training.bins().1)
            .into_iter()
            .map(|leaf| leaves[usize::from(leaf)].total)
            .map(|total| f64::from(total.gradient / total.weight));
        Ok(Fit { left: self.left(&self.y[..held_out], fits), reliance })
    }

    /// The fewest columns with which `fit` still clears the bar, and the share that they explain.
    fn narrow_down(&self, fit: impl Fn(&Self, &Features) -> Result<Fit>) -> Result<Option<(Vec<usize>, f64)>> {
        let Fit { mut left, reliance } = fit(self, &self.sample.x)?;
        if left.is_nan() || left > self.bar() {
            return Ok(None);
        }
        let mut columns: Vec<usize> = (0..reliance.len()).filter(|&j| reliance[j] > 0.0).collect();
        columns.sort_by(|&a, &b| reliance[b].total_cmp(&reliance[a]));
        columns.truncate(12);
        for dropped in (0..columns.len()).rev() {
            let fewer = [&columns[..dropped], &columns[dropped + 1..]].concat();
            let without = fit(self, &self.sample.x.select_columns(&fewer))?.left;
            if without <= self.bar() {
                (columns, left) = (fewer, without);
            }
        }
        Ok(Some((columns, 1.0 - left)))
    }

    /// A column that is the target on another scale, such as its logarithm.
    fn rescaled(&self) -> Option<(Vec<usize>, f64)> {
        let explained = |(values, kind): (&Arc<[f32]>, &Kind)| {
            let pairs = values.iter().zip(&self.y).filter(|(value, _)| !value.is_nan());
            let (values, y): (Vec<f64>, Vec<f64>) = pairs.map(|(&value, y)| (f64::from(value), y)).unzip();
            if *kind == Kind::Number && 2 * y.len() > self.y.len() {
                correlation(&ranks(&values), &ranks(&y)).powi(2)
            } else {
                0.0
            }
        };
        let explained: Vec<f64> = self.sample.x.columns.iter().zip(&self.sample.x.kinds).map(explained).collect();
        let best = argmax(explained.iter().copied());
        explained.get(best).filter(|&&share| 1.0 - share <= VARIANCE_LEFT).map(|&share| (vec![best], share))
    }

    fn find(&self) -> Result<Option<(Vec<usize>, f64)>> {
        let varied = self.y.iter().filter(|&&y| y != self.y[0]).count();
        if varied.min(if self.is_binary { self.y.len() - varied } else { varied }) < 15 {
            return Ok(None);
        }
        // Among a few clusters, some covariate matches their arms by chance.
        if self.sample.blocks.count() < 30 && self.sample.blocks.is_clustered() {
            return Ok(None);
        }
        let first = if self.is_binary { self.narrow_down(Self::tree)? } else { self.rescaled() };
        if first.is_some() { Ok(first) } else { self.narrow_down(Self::linear) }
    }
}

fn warning(kind: WarningKind, what: &str, cohort: &Cohort, (columns, explained): (Vec<usize>, f64)) -> Warning {
    let names = list(columns.iter().map(|&j| &cohort.schema.fields[j].name), 12);
    let (subject, verb, which) = match columns.len() {
        1 => ("The covariate", "gives", "it"),
        _ => ("Together, the covariates", "give", "one of them"),
    };
    let message = format!(
        "{subject} {names} {verb} away the {what}, reproducing {} of its variation.",
        percent(explained.min(0.9999))
    );
    let otherwise = match what {
        "treatment" => "If it decided the treatment, the arms cannot be compared.",
        "dose" => "If it decided the dose, the doses cannot be compared.",
        _ => "If the outcome is a change from it, exclude only the later value.",
    };
    let remedy = format!("If {which} records the {what} or was not known before it, name it in `exclude`. {otherwise}");
    kind.warn(explained, message, remedy)
}

/// In plain prediction, a covariate that gives the outcome away may be just what was hoped for.
pub(super) fn find(cohort: &Cohort, study: Option<&Study>, settings: &Settings) -> Result<Vec<Warning>> {
    let mut leaks = Vec::new();
    for (study, treated) in study.iter().flat_map(|study| (1..study.arm_count()).map(move |arm| (study, arm))) {
        leaks.extend(of_treatment(study, settings, treated)?.map(|leak| study.naming(treated, leak)));
    }
    leaks.extend(of_outcome(cohort, settings)?);
    Ok(leaks.into_iter().map(|leak| leak.stopping(study.is_some())).collect())
}

/// A covariate may give away the dose, or who has a dose that many share. With the dose it may give away the outcome, as
/// revenue does with a price.
pub(super) fn of_doses(study: &DoseStudy, range: &DoseRange, settings: &Settings) -> Result<Vec<Warning>> {
    let (cohort, rows) = (&study.cohort, probed_rows(&study.cohort, &study.cohort.used, settings));
    let probe = |mass: Option<usize>| {
        let target = |dose: f64| if mass.is_some() { f64::from(range.mass(dose) == mass) } else { dose };
        let y = rows.iter().map(|&row| target(study.doses[row])).collect();
        Probe { sample: Training::of(&cohort.x, &rows, cohort.sampler()), y, is_binary: mass.is_some() }
            .find()
            .transpose()
    };
    let leak = [None].into_iter().chain((0..range.masses.len()).map(Some)).find_map(probe).transpose()?;
    let leak = leak.map(|leak| warning(WarningKind::TreatmentLeak, "dose", cohort, leak));
    let joint = |join: fn(f64, f64) -> f64| {
        let y = rows.iter().map(|&row| join(cohort.outcome.values[row], study.doses[row]));
        let y = y.map(|value| value.is_finite().then_some(value)).collect::<Option<_>>()?;
        let leak =
            Probe { sample: Training::of(&cohort.x, &rows, cohort.sampler()), y, is_binary: false }.rescaled()?;
        Some(warning(WarningKind::OutcomeLeak, "outcome at a known dose", cohort, leak))
    };
    let joins: [fn(f64, f64) -> f64; 4] =
        [|y, dose| y * dose, |y, dose| y / dose, |y, dose| y + dose, |y, dose| y - dose];
    let of_outcome =
        of_outcome(cohort, settings)?.or_else(|| joins.into_iter().filter(|_| leak.is_none()).find_map(joint));
    Ok(leak.into_iter().chain(of_outcome).map(|leak| leak.stopping(true)).collect())
}

fn probed_rows(cohort: &Cohort, rows: &[usize], settings: &Settings) -> Vec<usize> {
    cohort.sampler().sample(rows, limits::PROBED_ROWS, settings.seed_for("leaks"))
}

fn of_treatment(study: &Study, settings: &Settings, treated: usize) -> Result<Option<Warning>> {
    let cohort = &study.cohort;
    let rows = probed_rows(cohort, &study.pair(&cohort.used, treated).concat(), settings);
    let y = rows.iter().map(|&row| f64::from(study.arm(row) == treated)).collect();
    let probe = Probe { sample: Training::of(&cohort.x, &rows, cohort.sampler()), y, is_binary: true };
    Ok(probe.find()?.map(|leak| warning(WarningKind::TreatmentLeak, "treatment", cohort, leak)))
}

/// Of several classes, the commonest is probed against the rest.
fn of_outcome(cohort: &Cohort, settings: &Settings) -> Result<Option<Warning>> {
    let (rows, spec) = (probed_rows(cohort, &cohort.complete(), settings), &cohort.outcome.spec);
    let mut y = gather(&cohort.outcome.values, &rows);
    if !spec.is_continuous() {
        let commonest =
            argmax((0..spec.labels.len()).map(|label| y.iter().filter(|&&y| y == label as f64).count() as f64));
        y.iter_mut().for_each(|y| *y = f64::from(*y == commonest as f64));
    }
    let probe = Probe { sample: Training::of(&cohort.x, &rows, cohort.sampler()), y, is_binary: !spec.is_continuous() };
    Ok(probe.find()?.map(|leak| warning(WarningKind::OutcomeLeak, "outcome", cohort, leak)))
}
