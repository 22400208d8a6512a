//! A study: subjects with covariates, an arm and one observed outcome.

use super::columns::check_length;
use super::{Cohort, Columns, Labels, Outcome, Reason, Values, Vocabulary};
use crate::base::error::ensure;
use crate::base::warning::Warning;
use crate::base::words::list;
use crate::{Error, Result};

const MOST_ARMS: usize = 50;

/// A known chance of one arm.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Chance {
    /// The same for every subject.
    Constant(f64),
    /// A column's name, and each subject's chance. New subjects then need a column of this name.
    Column(String, Vec<f64>),
}

impl Chance {
    pub(crate) fn of(&self, row: usize) -> f64 {
        match self {
            Self::Constant(chance) => *chance,
            Self::Column(_, chances) => chances[row],
        }
    }
}

/// What is known of how subjects came to their arms.
#[derive(Clone, Debug)]
pub(crate) enum Assignment {
    Unknown,
    /// The chance of treatment, of two arms.
    Treated(Chance),
    /// Each arm's chance.
    Each(Vec<Chance>),
    Blocks(String, Labels),
}

#[derive(Clone, Debug)]
pub(crate) struct Received {
    pub column: String,
    /// By row.
    pub took: Vec<bool>,
}

/// A validated study. Unless one of its methods states the propensity, that is estimated.
#[derive(Clone, Debug)]
pub struct Study {
    pub(crate) cohort: Cohort,
    /// The column of the arms, and their labels. The control is the first.
    pub(crate) arms: Vocabulary,
    /// Each row's position among them.
    pub(crate) arm_of: Vec<Option<u8>>,
    /// Whether results have a row for each subject and treated arm, even if there is only one such arm.
    pub(crate) lists_arms: bool,
    pub(crate) assignment: Assignment,
    /// The columns in whose levels the average effect is wanted.
    pub(crate) subgroups: Vec<(String, Values)>,
    pub(crate) received: Option<Received>,
    /// `None` if they are the same for all.
    pub(crate) costs: Option<super::costs::Costs>,
    /// The covariates of the people whom a model is for, if they are not the study's.
    pub(crate) target: Option<crate::learn::Features>,
    /// Clusters that were taken as blocks.
    pub(crate) sites: Option<(String, Labels)>,
    /// The column of the denominators, and each row's.
    pub(crate) per: Option<(String, Vec<f64>)>,
    pub(crate) history: super::history::History,
}

impl Study {
    /// `treated` has `bool`s, or `Option<bool>`s with `None` for a gap. A row with no treatment or no outcome is
    /// set aside, and keeps its place in the results.
    pub fn new(
        covariates: Columns,
        treated: impl IntoIterator<Item = impl Into<Option<bool>>>,
        outcome: Outcome,
    ) -> Result<Self> {
        let codes = treated.into_iter().map(|treated| treated.into().map_or(Labels::GAP, u32::from)).collect();
        let labels = Labels::coded(vec!["0".into(), "1".into()], codes);
        Self::from_arms(covariates, "treatment", &labels, &[0, 1], outcome)
    }

    /// A study in which each `treated` arm is compared with the `control`. Rows of any other arm are set aside.
    pub fn of_arms(
        covariates: Columns,
        arms: &Labels,
        control: &str,
        treated: &[&str],
        outcome: Outcome,
    ) -> Result<Self> {
        let known = Vocabulary::new("treatment", arms);
        let position = |label: &&str| {
            let missing = || Error::Data(format!("there is no arm '{label}'; the arms are {}", list(&arms.names, 12)));
            known.position(label).ok_or_else(missing)
        };
        let chosen = [control].iter().chain(treated).map(position).collect::<Result<Vec<_>>>()?;
        Ok(Self { lists_arms: true, ..Self::from_arms(covariates, "treatment", arms, &chosen, outcome)? })
    }

    /// `chosen` has positions among the labels, that of the control first.
    pub(crate) fn from_arms(
        covariates: Columns,
        column: &str,
        labels: &Labels,
        chosen: &[usize],
        outcome: Outcome,
    ) -> Result<Self> {
        check_length("the treatment", labels.codes.len(), covariates.rows)?;
        ensure!(
            (2..=MOST_ARMS).contains(&chosen.len()),
            Settings,
            "`arms` takes 1 to {} arms beside the control",
            MOST_ARMS - 1
        );
        let is_distinct = chosen.iter().enumerate().all(|(k, arm)| !chosen[..k].contains(arm));
        ensure!(is_distinct, Settings, "`arms` and `control` name an arm twice");
        let arms = Vocabulary {
            column: column.to_owned(),
            labels: chosen.iter().map(|&arm| labels.names[arm].clone()).collect(),
        };
        let (arm_of, reasons) = arms_and_reasons(labels, &labels.clone().reordered(chosen));
        let mut cohort = Cohort::new(covariates, outcome, reasons)?;
        cohort.note_spellings(column, labels);
        Self::unchecked(cohort, arms, arm_of).checked()
    }

    /// With no design stated, and however few rows.
    pub(crate) fn unchecked(cohort: Cohort, arms: Vocabulary, arm_of: Vec<Option<u8>>) -> Self {
        let (lists_arms, subgroups, received, costs, target, sites, per, history) = Default::default();
        let assignment = Assignment::Unknown;
        Self { cohort, arms, arm_of, lists_arms, assignment, subgroups, received, costs, target, sites, per, history }
    }

    /// States that every subject had this chance of treatment.
    pub fn randomized(self, propensity: f64) -> Result<Self> {
        Self::check_propensity(propensity)?;
        self.assigned(Assignment::Treated(Chance::Constant(propensity)))
    }

    pub(crate) fn check_propensity(propensity: f64) -> Result<()> {
        ensure!(
            propensity > 0.0 && propensity < 1.0,
            Settings,
            "`propensity` is {propensity}, but it must lie strictly between 0 and 1"
        );
        Ok(())
    }

    /// States each subject's chance of treatment. New subjects then need a column of this name.
    pub fn with_propensities(mut self, name: &str, propensities: impl IntoIterator<Item = f64>) -> Result<Self> {
        let chance = Chance::Column(name.to_owned(), propensities.into_iter().collect());
        self.admit(&chance)?;
        self.assigned(Assignment::Treated(chance))
    }

    /// States the chance of each arm, by its label. They must sum to 1, so list the arms that are set aside too.
    pub fn with_chances(mut self, chances: &[(&str, Chance)]) -> Result<Self> {
        chances.iter().try_for_each(|(_, chance)| self.admit(chance))?;
        let of_arm = |arm: usize| {
            let label = &self.arms.labels[arm];
            match &chances.iter().filter(|(named, _)| self.arms.position(named) == Some(arm)).collect::<Vec<_>>()[..] {
                [(_, chance)] => Ok(chance.clone()),
                _ => Err(Error::Settings(format!("`propensity` must give the arm '{label}' exactly one probability"))),
            }
        };
        let each = (0..self.arms.labels.len()).map(of_arm).collect::<Result<_>>()?;
        let sum = |row: usize| chances.iter().map(|(_, chance)| chance.of(row)).sum::<f64>();
        // Thirds are often given as 0.33.
        if let Some(row) = self.cohort.enrolled().into_iter().find(|&row| (sum(row) - 1.0).abs() > 0.015) {
            let sum = crate::base::words::number(sum(row));
            return Err(match chances.iter().find(|(_, chance)| matches!(chance, Chance::Column(..))) {
                Some((_, Chance::Column(name, values))) => Error::value(
                    name,
                    row,
                    values[row],
                    format!("and the other arms' probabilities sum to {sum}, not to 1"),
                ),
                _ => Error::Settings(format!("the probabilities in `propensity` sum to {sum}, not to 1")),
            });
        }
        self.assigned(Assignment::Each(each))
    }

    /// Checks a known chance, and sets aside the rows that lack it.
    fn admit(&mut self, chance: &Chance) -> Result<()> {
        match chance {
            Chance::Constant(chance) => Self::check_propensity(*chance),
            Chance::Column(name, chances) => {
                check_length(name, chances.len(), self.arm_of.len())?;
                check_propensities(name, chances, self.cohort.used.iter().copied())?;
                self.cohort.set_aside(Reason::NoPropensity, |row| !(chances[row] > 0.0 && chances[row] < 1.0))
            }
        }
    }

    /// States that subjects were randomized within blocks. New subjects then need a column of this name.
    pub fn with_strata(mut self, name: &str, blocks: Labels) -> Result<Self> {
        check_length(name, blocks.codes.len(), self.arm_of.len())?;
        self.cohort.set_aside(Reason::NoBlock, |row| blocks.code(row).is_none())?;
        self.cohort.note_spellings(name, &blocks);
        let blocks = blocks.seen_in(&self.cohort.enrolled());
        self.assigned(Assignment::Blocks(name.to_owned(), blocks))
    }

    /// Asks for coverage inside each group. New subjects then need a column of this name.
    pub fn with_groups(mut self, name: &str, labels: Labels) -> Result<Self> {
        self.cohort.set_groups(name, labels)?;
        Ok(self)
    }

    /// States that rows with one label are dependent, such as a school's pupils or a patient's visits.
    pub fn with_clusters(mut self, name: &str, clusters: Labels) -> Result<Self> {
        self.cohort.set_clusters(name, clusters)?;
        Ok(self)
    }

    /// States how many of a population each subject stands for. Coverage and averages are then over that population.
    pub fn with_survey_weights(mut self, name: &str, weights: impl IntoIterator<Item = f64>) -> Result<Self> {
        self.cohort.set_survey(name, weights.into_iter().collect())?;
        self.checked()
    }

    /// Asks for the average effect in each level of these columns. Numbers are cut at their quartiles.
    pub fn with_subgroups(mut self, by: Columns) -> Result<Self> {
        check_length("the subgroups", by.rows, self.arm_of.len())?;
        self.cohort.note_columns(&by);
        self.subgroups.extend(by.columns);
        Ok(self)
    }

    fn assigned(self, assignment: Assignment) -> Result<Self> {
        ensure!(matches!(self.assignment, Assignment::Unknown), Settings, "the propensity is stated twice");
        ensure!(
            self.arm_count() == 2 || !matches!(assignment, Assignment::Treated(_)),
            Settings,
            "with several arms, `propensity` must give each arm's probability, as in `propensity=A=0.25,B=0.25,C=0.5`"
        );
        Self { assignment, ..self }.checked()
    }

    pub(super) fn checked(self) -> Result<Self> {
        let what = if self.cohort.outcome.spec.horizon.is_some() { " with an event or the full follow-up" } else { "" };
        for (arm, rows) in self.by_arm(&self.cohort.complete()).iter().enumerate() {
            ensure!(
                rows.len() >= 2,
                Data,
                "the {} arm ('{}') has {} usable rows{what}, but each arm needs at least 2",
                role_of(arm),
                self.arms.labels[arm],
                rows.len()
            );
        }
        Ok(self)
    }

    /// The settings for learning one arm's outcome.
    pub(crate) fn settings_for_arm(&self, settings: &crate::Settings, arm: usize) -> crate::Settings {
        settings
            .for_task(&self.cohort.schema.task(Some((arm, &self.arms.labels[arm])), &self.cohort.outcome.spec.labels))
    }

    pub(crate) fn blocks(&self) -> Option<&Labels> {
        if let Assignment::Blocks(_, blocks) = &self.assignment { Some(blocks) } else { None }
    }

    pub(crate) fn arm_count(&self) -> usize {
        self.arms.labels.len()
    }

    /// The arm of an enrolled row. The control is 0.
    pub(crate) fn arm(&self, row: usize) -> usize {
        self.arm_of[row].map_or(0, usize::from)
    }

    /// The `rows` of each arm.
    pub(crate) fn by_arm(&self, rows: &[usize]) -> Vec<Vec<usize>> {
        crate::base::stats::divide(rows, self.arm_count(), |row| self.arm(row))
    }

    /// Says which comparison a warning is about, if there are several.
    pub(crate) fn naming(&self, treated: usize, warning: Warning) -> Warning {
        if self.arm_count() == 2 {
            return warning;
        }
        let [treated, control] = [treated, 0].map(|arm| crate::base::words::shorten(&self.arms.labels[arm], 40));
        Warning { message: format!("'{treated}' against '{control}': {}", warning.message), ..warning }
    }

    /// The `rows` of the control and of a treated arm.
    pub(crate) fn pair(&self, rows: &[usize], treated: usize) -> [Vec<usize>; 2] {
        let mut arms = self.by_arm(rows);
        [0, treated].map(|arm| std::mem::take(&mut arms[arm]))
    }

    /// An arm in a sentence, after "the".
    pub(crate) fn arm_name(&self, arm: usize) -> String {
        if self.lists_arms { format!("arm '{}'", self.arms.labels[arm]) } else { format!("{} arm", role_of(arm)) }
    }
}

pub(crate) fn role_of(arm: usize) -> &'static str {
    if arm == 0 { "control" } else { "treated" }
}

/// Each row's arm, or why it has none. `arms` are the `labels` that are in the study.
pub(crate) fn arms_and_reasons(labels: &Labels, arms: &Labels) -> (Vec<Option<u8>>, Vec<Option<Reason>>) {
    let of_row = |row| match (arms.code(row), labels.code(row)) {
        (Some(arm), _) => (Some(arm as u8), None),
        (None, Some(_)) => (None, Some(Reason::OtherArm)),
        (None, None) => (None, Some(Reason::NoTreatment)),
    };
    (0..labels.codes.len()).map(of_row).unzip()
}

pub(crate) fn check_propensities(name: &str, values: &[f64], mut rows: impl Iterator<Item = usize>) -> Result<()> {
    match rows.find(|&row| values[row] <= 0.0 || values[row] >= 1.0) {
        Some(row) => {
            Err(Error::value(name, row, values[row], "is not a propensity, which must lie strictly between 0 and 1"))
        }
        None => Ok(()),
    }
}

impl Vocabulary {
    /// Where a label stands, matched as new rows' labels are.
    pub(crate) fn position(&self, label: &str) -> Option<usize> {
        self.recode(&Labels::new([Some(label)])).code(0)
    }
}
