//! A study whose treatment is an amount, and the doses that it is asked about.

use std::borrow::Cow;
use std::sync::Arc;

use super::dose_range::{DoseRange, is_same, spelled};
use super::schema::{Domain, Field};
use super::{Cohort, Columns, Outcome, Reason, Values, check_length, check_sizes};
use crate::base::error::ensure;
use crate::base::stats::{correlation, gather, mean, variance};
use crate::base::words::{count, shorten};
use crate::conformal::Interval;
use crate::settings::{Job, Options};
use crate::{Calibration, Error, Result, Settings};

const FEWEST_ROWS: usize = 40;
const MOST_DOSES: usize = 50;
/// With a smaller share of its variance within clusters, the dose is the cluster's own.
const LEAST_WITHIN: f64 = 0.02;
/// The settings that go with a dose.
const BUILT: [&str; 15] = [
    "alpha",
    "side",
    "confidence",
    "seed",
    "label_coverage",
    "accept",
    "learner",
    "score",
    "calibration",
    "folds",
    "splits",
    "penalty",
    "dropout",
    "margin",
    "better",
];

/// What every subject is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dosing {
    At(f64),
    /// So much more than they had.
    Plus(f64),
    Percent(f64),
}

impl Dosing {
    pub const OWN: Self = Self::Plus(0.0);

    /// From text such as `2`, `-0.5` or `10%`.
    pub fn shift(text: &str) -> Result<Self> {
        let (text, percent) = (text.trim(), text.trim().strip_suffix('%'));
        let size = percent.unwrap_or(text).trim().parse::<f64>().ok();
        let size = size.filter(|&size| size.is_finite() && size != 0.0 && (percent.is_none() || size > -100.0));
        size.map(if percent.is_some() { Self::Percent } else { Self::Plus }).ok_or_else(|| {
            let text = shorten(text, 40);
            Error::Settings(format!(
                "`shift` is '{text}', but it must be a change such as 2, -0.5 or 10%, and above -100%"
            ))
        })
    }

    /// The dose of a subject who had their `own`.
    pub fn given(self, own: f64) -> f64 {
        match self {
            Self::At(dose) => dose,
            Self::Plus(more) => own + more,
            Self::Percent(more) => own * (100.0 + more) / 100.0,
        }
    }

    pub fn fixed(self) -> Option<f64> {
        if let Self::At(dose) = self { Some(dose) } else { None }
    }

    /// Whether a subject would get what they had.
    pub fn keeps(self, own: f64) -> bool {
        self.fixed().map_or(self.given(own) == own, |dose| is_same(dose, own))
    }

    pub fn label(self) -> String {
        match self {
            _ if self == Self::OWN => "own dose".into(),
            Self::At(dose) => spelled(dose),
            Self::Plus(more) => format!("{more:+}"),
            Self::Percent(more) => format!("{more:+}%"),
        }
    }
}

#[derive(Clone)]
pub(crate) struct DoseStudy {
    pub cohort: Cohort,
    pub column: String,
    /// By row.
    pub doses: Vec<f64>,
    pub subgroups: Vec<(String, Values)>,
    /// All fixed doses, or one shift. Empty for the usual doses.
    pub asked: Vec<Dosing>,
    /// The dose that a new subject's effects are against.
    pub control: Option<f64>,
    /// By row, where doses are compared within clusters: the mean of its cluster's, on the scale of the models.
    pub usual: Option<Vec<f64>>,
}

impl DoseStudy {
    pub fn new(covariates: Columns, column: &str, doses: Vec<f64>, outcome: Outcome) -> Result<Self> {
        check_length(column, doses.len(), covariates.rows)?;
        check_sizes(column, &doses)?;
        let reasons = doses.iter().map(|dose| dose.is_nan().then_some(Reason::NoDose)).collect();
        let (cohort, column) = (Cohort::new(covariates, outcome, reasons)?, column.to_owned());
        Ok(Self { cohort, column, doses, subgroups: Vec::new(), asked: Vec::new(), control: None, usual: None })
    }

    pub fn check(&self, settings: &Settings, job: Job) -> Result<()> {
        ensure!(!settings.has_own_model(), Settings, "`dose` is not built for models of your own");
        for option in settings.given() {
            ensure!(BUILT.contains(&option.name), Settings, "`{}` is not built for `dose`", option.name);
        }
        let (calibration, outcome) = (settings.calibration, &self.cohort.outcome.spec);
        ensure!(
            matches!(calibration, Calibration::Auto | Calibration::CrossFit),
            Settings,
            "`calibration={calibration}` is not built for `dose`, which is always cross-fitted"
        );
        settings.check_for(job, &self.cohort)?;
        ensure!(
            outcome.has_effect(),
            Settings,
            "`dose` is not built for the outcome '{}', which is classes",
            outcome.name
        );
        ensure!(
            self.control.is_none() || job == Job::Fit && self.shift().is_none(),
            Settings,
            "with `dose`, `control` is for fit without `shift`; elsewhere each subject's own dose is their control"
        );
        ensure!(
            self.shift().is_none() || settings.cost.is_none(),
            Settings,
            "`cost` has no meaning with `shift`, since the best dose is chosen among those of `at`"
        );
        ensure!(
            self.asked.len() <= MOST_DOSES,
            Settings,
            "`at` has {} doses, and the limit is {MOST_DOSES}",
            self.asked.len()
        );
        Ok(())
    }

    pub fn shift(&self) -> Option<Dosing> {
        self.asked.first().copied().filter(|asked| asked.fixed().is_none())
    }

    /// That of the rows with an outcome.
    pub fn range(&self) -> Result<DoseRange> {
        let (cohort, name) = (&self.cohort, shorten(&self.column, 60));
        let rows = cohort.used.len();
        ensure!(rows >= FEWEST_ROWS, Data, "only {} rows can be used, and `dose` needs {FEWEST_ROWS}", count(rows));
        let range = DoseRange::new(&self.doses, &cohort.used, cohort.sampler());
        ensure!(range.hull().width() > 0.0, Data, "nearly all rows have the same dose in column '{name}'");
        Ok(range)
    }

    /// What a subject's effects are against, and then each comparison. The lowest dose comes first.
    pub fn dosings(&self, range: &DoseRange, job: Job) -> Result<Vec<Dosing>> {
        if let Some(shift) = self.shift() {
            let is_moved = |&dose: &f64| !shift.keeps(dose) && range.holds(dose) && range.holds(shift.given(dose));
            let moved = gather(&self.doses, &self.cohort.used).into_iter().filter(is_moved).count();
            let label = shift.label();
            ensure!(
                2 * moved >= FEWEST_ROWS,
                Data,
                "`shift`: at {label}, hardly anyone would have a dose that the study shows, which are {range}"
            );
            return Ok(vec![Dosing::OWN, shift]);
        }
        let mut doses = Vec::from_iter(self.asked.iter().filter_map(|asked| asked.fixed()));
        for (setting, &dose) in
            doses.iter().map(|dose| ("`at`", dose)).chain(self.control.iter().map(|dose| ("`control`", dose)))
        {
            let dose_text = spelled(dose);
            ensure!(
                range.holds(dose),
                Data,
                "{setting}: the dose {dose_text} is outside the study, whose doses are {range}"
            );
        }
        if doses.is_empty() {
            doses = range.usual(&range.spread(&self.doses, &self.cohort.used));
        }
        doses.extend(self.control);
        doses.sort_by(f64::total_cmp);
        doses.dedup_by(|a, b| is_same(*a, *b));
        let control = doses.iter().find(|&&dose| self.control.is_none_or(|control| is_same(control, dose)));
        let control = control.filter(|_| job == Job::Fit).map_or(Dosing::OWN, |&dose| Dosing::At(dose));
        Ok([control].into_iter().chain(doses.into_iter().map(Dosing::At)).collect())
    }

    /// How many doses were given out among these rows: a cluster's equal ones count once.
    pub fn assignments(&self, rows: &[usize]) -> usize {
        let mut given =
            Vec::from_iter(rows.iter().map(|&row| (self.cohort.sampler().unit_of(row), self.doses[row].to_bits())));
        given.sort_unstable();
        given.dedup();
        given.len()
    }

    /// By enrolled row: the mean of a value in its cluster.
    pub fn cluster_means(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let (rows, sampler) = (self.cohort.enrolled(), self.cohort.sampler());
        let (mut sums, mut means) = (vec![(0.0, 0.0); self.doses.len()], vec![f64::NAN; self.doses.len()]);
        for &row in &rows {
            let (count, sum) = &mut sums[sampler.unit_of(row)];
            (*count, *sum) = (*count + 1.0, *sum + value(row));
        }
        rows.iter().for_each(|&row| means[row] = sums[sampler.unit_of(row)].1 / sums[sampler.unit_of(row)].0);
        means
    }

    /// Where doses differ both within clusters and between them, whatever sets a cluster's usual dose may confound. That
    /// dose is then adjusted for: in the averages, and with `is_covariate` in every model.
    pub fn within_clusters(&self, range: &DoseRange, is_covariate: bool) -> Result<Cow<'_, Self>> {
        let (cohort, rows) = (&self.cohort, self.cohort.enrolled());
        let Some((name, clusters)) = &cohort.clusters else { return Ok(Cow::Borrowed(self)) };
        let dose = |row: usize| range.scaled(range.hull().clamp(self.doses[row]));
        let (usual, clusters) = (self.cluster_means(dose), clusters.names.len());
        let (between, within) =
            (variance(&gather(&usual, &rows)), mean(rows.iter().map(|&row| (dose(row) - usual[row]).powi(2))));
        let [df, rest] = [clusters - 1, rows.len() - clusters].map(|df| df as f64);
        let differ = between / df > within / rest * (1.0 + 2.0 * (2.0 / df + 2.0 / rest).sqrt());
        let is_known = |column: &Arc<[f32]>| {
            correlation(&Vec::from_iter(rows.iter().map(|&row| column[row].into())), &gather(&usual, &rows)).abs()
                > 0.98
        };
        // The test of that has little power, and where clusters are not tiny, comparing within them loses little.
        let is_wanted = differ || rest >= 2.0 * clusters as f64;
        if !is_wanted || within < LEAST_WITHIN * (within + between) || cohort.x.columns.iter().any(is_known) {
            return Ok(Cow::Borrowed(self));
        }
        let mut study = Self { usual: Some(usual.clone()), ..self.clone() };
        if is_covariate && differ {
            let column =
                Columns::new(usual.len()).with_numbers(&format!("mean {} in its {name}", self.column), usual)?;
            study.cohort.schema.extend(&mut study.cohort.x, column, &cohort.used)?;
        }
        Ok(Cow::Owned(study))
    }

    /// Its rows, with their doses among the covariates.
    pub fn dosed(&self, range: &DoseRange) -> Cohort {
        let (mut cohort, features) = (self.cohort.clone(), range.features(&self.doses));
        cohort.x = cohort.x.beside(&Vec::from_iter(features.iter().map(Vec::as_slice)));
        let (name, domain) = (self.column.clone(), Domain::Number(Interval::EVERYTHING));
        let field = Field { name, domain, has_gaps: false, looks_like_id: false };
        cohort.schema.fields.extend(vec![field; features.len()]);
        cohort
    }
}
