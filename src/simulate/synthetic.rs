//! Subjects with both of their outcomes, and the studies that an analyst would see of them.

use super::design::{Attrition, Design};
use super::law::{Link, Truth};
use crate::{Chance, Columns, Ending, Labels, Outcome, OutcomeType, Result, Spelling, Study};

/// The columns that tell the models what is no covariate. No covariate can have a padded name.
const PROPENSITY: &str = " propensity ";
const CHANCES: [&str; 3] = [" chance 0 ", " chance 1 ", " chance 2 "];
const WEIGHT: &str = " weight ";

/// Subjects whose both outcomes are known.
#[non_exhaustive]
pub struct Synthetic {
    /// Their covariates.
    pub covariates: Columns,
    /// Whether each was treated. A subject in a third arm was not.
    pub treated: Vec<bool>,
    /// Each one's probability of that, among the first two arms.
    pub propensity: Vec<f64>,
    /// Their outcomes without treatment. A time is cut at the horizon.
    pub y0: Vec<f64>,
    /// Their outcomes with treatment.
    pub y1: Vec<f64>,
    pub(super) truths: Vec<Truth>,
    pub(super) link: Link,
    pub(super) design: Design,
    pub(super) attrition: Attrition,
}

/// A column of the design, with its value in any row.
pub(crate) enum DesignColumn<'a> {
    Counts(Box<dyn Fn(usize) -> usize + 'a>),
    Numbers(&'a [f64]),
}

impl Synthetic {
    /// If the covariates are the numbers of a unit and a period, the command that takes them.
    pub(crate) fn over_time(&self) -> Option<crate::settings::Job> {
        self.design.over_time
    }

    /// Empty unless they take the place of the arms.
    pub(crate) fn doses(&self) -> &[f64] {
        &self.design.doses
    }

    fn third_outcome(&self, row: usize) -> Option<f64> {
        *self.attrition.third_outcomes.get(row)?
    }

    pub(crate) fn arm(&self, row: usize) -> usize {
        if self.third_outcome(row).is_some() { 2 } else { self.treated[row].into() }
    }

    fn own_outcome(&self, row: usize) -> f64 {
        self.third_outcome(row).unwrap_or(if self.treated[row] { self.y1[row] } else { self.y0[row] })
    }

    /// The outcome, or the time of a competing event before it.
    fn own_end(&self, row: usize) -> f64 {
        let competing = self.design.competing_times.get(row).copied().flatten();
        self.own_outcome(row).min(competing.unwrap_or(f64::INFINITY))
    }

    fn took(&self, row: usize) -> bool {
        self.treated[row] && self.design.complies[row]
    }

    fn is_censored(&self, row: usize) -> bool {
        self.attrition.censoring_times.get(row).is_some_and(|&time| time < self.own_end(row))
    }

    /// The outcome or the follow-up time. `None` after dropout.
    pub(crate) fn observed(&self, row: usize) -> Option<f64> {
        let value = if self.is_censored(row) { self.attrition.censoring_times[row] } else { self.own_end(row) };
        (self.attrition.is_missing.get(row) != Some(&true)).then_some(value)
    }

    fn horizon(&self) -> Option<f64> {
        if let Link::Time { horizon } = self.link { Some(horizon) } else { None }
    }

    /// 0 if censored, 1 for the event and 2 for a competing one.
    fn status(&self, row: usize) -> usize {
        let is_seen = !self.is_censored(row) && Some(self.own_end(row)) != self.horizon();
        usize::from(is_seen) * if self.own_end(row) < self.own_outcome(row) { 2 } else { 1 }
    }

    /// Each is named like the setting that takes it.
    pub(crate) fn design_columns(&self) -> Vec<(&'static str, DesignColumn<'_>)> {
        let Design { clusters, weights, .. } = &self.design;
        let columns = [
            (self.horizon().is_some(), "status", DesignColumn::Counts(Box::new(|row| self.status(row)))),
            (!clusters.is_empty(), "cluster", DesignColumn::Counts(Box::new(|row| clusters[row] + 1))),
            (!self.design.complies.is_empty(), "received", DesignColumn::Counts(Box::new(|row| self.took(row).into()))),
            (!weights.is_empty(), "weight", DesignColumn::Numbers(weights)),
        ];
        columns.into_iter().filter(|column| column.0).map(|(_, name, values)| (name, values)).collect()
    }

    /// The settings that analyze its table, if it has a design.
    pub fn advice(&self, spelling: Spelling) -> Option<String> {
        if let Some(command) = self.over_time() {
            let settings = "`unit=unit` `time=time` `treatment=treatment` `outcome=outcome`";
            return Some(spelling.apply(&format!("Give it to {command}, with {settings}")));
        }
        if !self.doses().is_empty() {
            return Some(spelling.apply("Analyze it with `dose=dose` `outcome=outcome`"));
        }
        let mut settings: Vec<String> =
            self.design_columns().iter().map(|(name, _)| format!("`{name}={name}`")).collect();
        let further = [
            self.horizon().map(|horizon| format!("`horizon={horizon}`")),
            (!self.design.competing_times.is_empty()).then(|| "`competing=2`".into()),
            (self.design.clusters.len() + self.design.complies.len() > 0)
                .then(|| format!("`propensity={}`", self.propensity[0])),
            (!self.design.seen.is_empty()).then(|| "`dropout=auto`".into()),
            (!self.design.third_arm.is_empty()).then(|| "`arms=all` `control=0`".into()),
            matches!(self.link, Link::Steps(_)).then(|| "`outcome_type=ordinal`".into()),
        ];
        settings.extend(further.into_iter().flatten());
        let text = format!("Analyze it with `treatment=treatment` `outcome=outcome` {}", settings.join(" "));
        (!settings.is_empty()).then(|| spelling.apply(&text))
    }

    fn rows(&self) -> std::ops::Range<usize> {
        0..self.treated.len()
    }

    /// With no design, and only the values that `keeps` accepts.
    fn plain_outcome(&self, keeps: impl Fn(usize) -> bool) -> Result<Outcome> {
        let observed = self.rows().map(|row| self.observed(row).filter(|_| keeps(row)));
        if self.link == Link::Event {
            Ok(Outcome::binary("outcome", observed.map(|y| y.map(|y| y == 1.0))))
        } else {
            Outcome::continuous("outcome", observed.map(|y| y.unwrap_or(f64::NAN)))
        }
    }

    fn outcome(&self) -> Result<Outcome> {
        let mut outcome = self.plain_outcome(|_| true)?;
        match self.link {
            Link::Time { horizon } => {
                return Outcome::with_endings(
                    "outcome",
                    outcome.values,
                    self.rows().map(|row| [Ending::Censored, Ending::Event, Ending::Competing][self.status(row)]),
                    horizon,
                );
            }
            // The steps keep their numbers, even if a small study lacks some.
            Link::Steps(_) => outcome.spec.kind = OutcomeType::Ordinal,
            Link::Within(_) | Link::Event => {}
        }
        Ok(outcome)
    }

    /// What an analyst would see: one outcome each and the design, but no propensity.
    pub fn study(&self) -> Result<Study> {
        let (covariates, Design { clusters, weights, third_arm, .. }) = (self.covariates.clone(), &self.design);
        let mut study = if third_arm.is_empty() {
            Study::new(covariates, self.treated.iter().copied(), self.outcome()?)?
        } else {
            let arms = Labels::from_numbers(self.rows().map(|row| self.arm(row) as f64));
            Study::of_arms(covariates, &arms, "0", &["1", "2"], self.outcome()?)?
        };
        if !clusters.is_empty() {
            study =
                study.with_clusters("cluster", Labels::from_numbers(clusters.iter().map(|&cluster| cluster as f64)))?;
        }
        if !self.design.complies.is_empty() {
            study = study.with_received("received", self.rows().map(|row| self.took(row)))?;
        }
        if weights.is_empty() { Ok(study) } else { study.with_survey_weights(WEIGHT, weights.iter().copied()) }
    }

    /// The study as one who knows no design would take it: the complete rows of the first two arms.
    pub(super) fn study_without_design(&self) -> Result<Study> {
        let treated = self.rows().map(|row| (self.arm(row) < 2).then_some(self.treated[row]));
        Study::new(self.covariates.clone(), treated, self.plain_outcome(|row| !self.is_censored(row))?)
    }

    fn chances(&self, arm: usize) -> Vec<f64> {
        let chance = |(&third, &e): (&f64, &f64)| [(1.0 - third) * (1.0 - e), (1.0 - third) * e, third][arm];
        self.design.third_arm.iter().zip(&self.propensity).map(chance).collect()
    }

    /// Tells a study of these subjects their true probabilities.
    pub(super) fn reveal_chances(&self, study: Study) -> Result<Study> {
        if study.arm_count() == 2 {
            return study.with_propensities(PROPENSITY, self.propensity.iter().copied());
        }
        study.with_chances(
            &[0, 1, 2].map(|arm| (["0", "1", "2"][arm], Chance::Column(CHANCES[arm].into(), self.chances(arm)))),
        )
    }

    /// All that a model may ask of them as new subjects.
    pub(super) fn as_new(&self) -> Result<Columns> {
        let further = [(PROPENSITY, self.propensity.clone()), (WEIGHT, self.design.weights.clone())];
        let further = further.into_iter().chain((0..3).map(|arm| (CHANCES[arm], self.chances(arm))));
        further
            .filter(|(_, values)| !values.is_empty())
            .try_fold(self.covariates.clone(), |all, (name, values)| all.with_numbers(name, values))
    }
}
