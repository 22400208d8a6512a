//! Each arm's chance: known, counted from blocks, or estimated.

use super::support::{self, Support};
use crate::base::error::ensure;
use crate::learn::{CrossFit, Features, Labelled};
use crate::results::claim::Basis;
use crate::results::{WeightSource, Weighting};
use crate::study::{
    Assignment, Chance, ColumnType, Columns, Labels, Need, Notes, Study, Vocabulary, check_propensities,
};
use crate::{PropensityModel, Result, Settings};

pub(crate) const CLIPPED_NOTE: &str = "estimated propensity was clipped";

/// Estimated chances, kept away from 0 and 1.
#[derive(Debug)]
pub(crate) struct Clipped {
    pub folds: CrossFit,
    pub clip: f64,
    /// For the odds of a target: the covariates whose logarithms follow the others, each with what is added to it first.
    pub logs: Vec<(usize, f32)>,
    /// For a propensity, by arm.
    pub support: Vec<Support>,
}

/// Chances by label and row, and whether each row's were clipped.
pub(crate) type ClippedChances = (Vec<Vec<f64>>, Vec<bool>);

/// Where a label is rare, small chances of it are normal, and a fixed margin would undo the weights.
pub(crate) fn usual_clip(task: Labelled) -> f64 {
    let share = |label| crate::base::stats::share(task.rows.iter().map(|&row| usize::from(task.labels[row]) == label));
    (0..task.classes).map(|label| share(label) / 20.0).fold(0.01, f64::min)
}

impl Clipped {
    pub fn new(folds: CrossFit, clip: f64) -> Self {
        Self { folds, clip, logs: Vec::new(), support: Vec::new() }
    }

    /// Returns the model, the out-of-fold chances of all `wanted` rows, and a description.
    pub fn fit(task: Labelled, wanted: &[usize], settings: &Settings) -> Result<(Self, ClippedChances, Weighting)> {
        let fit = settings.progress.stage("estimating weights", 1).run(1, || match &settings.custom_propensity {
            Some(learner) => task.fit_custom(&**learner),
            None => task.fit(settings.propensity_model),
        })?;
        let clip = settings.propensity_clip.unwrap_or_else(|| usual_clip(task));
        let summary = Weighting {
            model: Some(fit.model).filter(|_| settings.custom_propensity.is_none()),
            custom: settings.custom_propensity.as_ref().map(|learner| learner.name().to_owned()),
            clip: Some(clip),
            log_loss: fit.log_losses.iter().map(|(model, loss)| (model.to_string(), *loss)).collect(),
            ..Weighting::of(WeightSource::Estimated)
        };
        let chances =
            if wanted == task.rows { fit.chances } else { fit.folds.held_out(task.x, wanted, &fit.fold_of)? };
        let model = Self::new(fit.folds, clip);
        let chances = model.clipped(chances);
        Ok((model, chances, summary))
    }

    pub fn clipped(&self, mut chances: Vec<Vec<f64>>) -> ClippedChances {
        let rows = chances[0].len();
        let clip_row = |row: usize| {
            let is_clipped = chances.iter().any(|chances| chances[row] < self.clip);
            if let [first, second] = &mut chances[..] {
                second[row] = second[row].clamp(self.clip, 1.0 - self.clip);
                first[row] = 1.0 - second[row];
            } else if is_clipped {
                chances.iter_mut().for_each(|chances| chances[row] = chances[row].max(self.clip));
                normalize(&mut chances, row);
            }
            is_clipped
        };
        let clipped = (0..rows).map(clip_row).collect();
        self.cut(&mut chances);
        (chances, clipped)
    }

    /// Gives an arm the chance 0 for the subjects who are beyond it.
    fn cut(&self, chances: &mut [Vec<f64>]) {
        for (arm, support) in self.support.iter().enumerate().filter(|(_, support)| support.is_cut) {
            for row in 0..chances[arm].len() {
                if chances[arm][row] < support.floor {
                    chances[arm][row] = 0.0;
                    normalize(chances, row);
                }
            }
        }
    }

    /// New rows' chances, by label. A row gets a note if its chances were clipped.
    pub fn predict(&self, x: &Features, notes: &mut Notes, note: &str) -> Result<Vec<Vec<f64>>> {
        let (chances, clipped) = self.clipped(self.folds.predict(x)?);
        (0..x.rows).filter(|&row| clipped[row]).for_each(|row| notes.add(row, note));
        Ok(chances)
    }
}

pub(crate) fn normalize(chances: &mut [Vec<f64>], row: usize) {
    let total: f64 = chances.iter().map(|chances| chances[row]).sum();
    chances.iter_mut().for_each(|chances| chances[row] /= total);
}

/// Chances of every arm, from those of treatment alone or from those of each arm among these and others.
fn of_every_arm(mut chances: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    if let [treated] = &chances[..] {
        chances.insert(0, treated.iter().map(|chance| 1.0 - chance).collect());
    } else {
        (0..chances[0].len()).for_each(|row| normalize(&mut chances, row));
    }
    chances
}

/// Where a new subject's chances come from. The first three give that of one arm: of two, the treated.
#[derive(Debug)]
pub(crate) enum Source {
    Constant(f64),
    Column(String),
    Blocks(Vocabulary, Vec<f64>),
    Estimated(Clipped),
    Each(Vec<Source>),
}

impl From<&Chance> for Source {
    fn from(chance: &Chance) -> Self {
        match chance {
            Chance::Constant(chance) => Self::Constant(*chance),
            Chance::Column(name, _) => Self::Column(name.clone()),
        }
    }
}

impl Source {
    /// Returns the source, the chances of the `enrolled` rows by arm, and a description. A block that lacks an
    /// arm gives it the chance 0.
    pub fn fit(
        study: &Study,
        x: &Features,
        enrolled: &[usize],
        settings: &Settings,
    ) -> Result<(Self, ClippedChances, Weighting)> {
        let values = |chance: &Chance| (0..x.rows).map(|row| chance.of(row)).collect();
        let named = |source, column: &String| Weighting { column: Some(column.clone()), ..Weighting::of(source) };
        let describe = |chance: &Chance| match chance {
            Chance::Constant(chance) => Weighting { value: Some(*chance), ..Weighting::of(WeightSource::Constant) },
            Chance::Column(name, _) => named(WeightSource::Column, name),
        };
        let (source, chances, summary) = match &study.assignment {
            Assignment::Treated(chance) => (chance.into(), vec![values(chance)], describe(chance)),
            Assignment::Each(each) => {
                let summary =
                    Weighting { arms: each.iter().map(describe).collect(), ..Weighting::of(WeightSource::Arms) };
                (Self::Each(each.iter().map(Self::from).collect()), each.iter().map(values).collect(), summary)
            }
            Assignment::Blocks(name, blocks) => {
                let (sizes, mut sources, mut chances) =
                    (blocks.counts(enrolled.iter().copied()), Vec::new(), Vec::new());
                for rows in study.by_arm(enrolled).into_iter().skip(usize::from(study.arm_count() == 2)) {
                    let shares: Vec<f64> = blocks
                        .counts(rows)
                        .into_iter()
                        .zip(&sizes)
                        .map(|(rows, &size)| rows as f64 / size as f64)
                        .collect();
                    chances.push(
                        (0..x.rows).map(|row| blocks.code(row).map_or(f64::NAN, |block| shares[block])).collect(),
                    );
                    sources.push(Self::Blocks(Vocabulary::new(name, blocks), shares));
                }
                (Self::Each(sources), chances, named(WeightSource::Strata, name))
            }
            Assignment::Unknown => {
                let (classes, seed) = (study.arm_count(), settings.seed_for("propensity"));
                let is_tree = settings.propensity_model == PropensityModel::Tree;
                ensure!(classes == 2 || !is_tree, Settings, "`propensity_model=tree` is for two arms only");
                let labels: Vec<u8> = study.arm_of.iter().map(|arm| arm.unwrap_or(0)).collect();
                let task =
                    Labelled { x, labels: &labels, classes, rows: enrolled, sampler: study.cohort.sampler(), seed };
                let for_task = settings.for_task(&study.cohort.schema.task(None, &study.arms.labels));
                let (model, mut chances, summary) = Clipped::fit(task, enrolled, &for_task)?;
                let model = Clipped { support: support::find(study, enrolled, &chances.0, model.clip), ..model };
                model.cut(&mut chances.0);
                return Ok((Self::Estimated(model), chances, summary));
            }
        };
        settings.check_nothing_estimated("when the propensity is known")?;
        let summary = Weighting { is_given_estimate: settings.estimated, ..summary };
        Ok((source, (of_every_arm(chances), vec![false; x.rows]), summary))
    }

    pub fn basis(&self) -> Basis {
        match self {
            Self::Constant(_) | Self::Column(_) => Basis::Known,
            Self::Blocks(..) => Basis::Counted,
            Self::Estimated(_) => Basis::Estimated,
            Self::Each(sources) => sources[0].basis(),
        }
    }

    /// The propensity of an arm under which a subject has no one like them in it.
    pub fn floor(&self, arm: usize) -> f64 {
        if let Self::Estimated(model) = self { model.support.get(arm).map_or(0.0, |own| own.floor) } else { 0.0 }
    }

    pub fn blocks(&self) -> Option<&Vocabulary> {
        match self {
            Self::Blocks(known, _) => Some(known),
            Self::Each(sources) => sources[0].blocks(),
            _ => None,
        }
    }

    /// New rows' blocks, as the study knew them.
    pub fn blocks_of(&self, new: &Columns) -> Result<Option<Labels>> {
        self.blocks().map(|known| Ok(known.recode(&*new.labels(self.needs()[0])?))).transpose()
    }

    pub fn needs(&self) -> Vec<Need<'_>> {
        match self {
            Self::Column(name) => {
                vec![Need { name, kind: ColumnType::Number, role: "the propensity, since the study's was known" }]
            }
            Self::Blocks(known, _) => {
                vec![Need { name: &known.column, kind: ColumnType::Label, role: "the block that gives the propensity" }]
            }
            Self::Each(sources) => sources.iter().flat_map(Self::needs).collect(),
            Self::Constant(_) | Self::Estimated(_) => Vec::new(),
        }
    }

    /// By arm and row. NaN where the chances are unknown.
    pub fn predict(&self, new: &Columns, x: &Features, notes: &mut Notes) -> Result<Vec<Vec<f64>>> {
        if let Self::Estimated(model) = self {
            return model.predict(x, notes, CLIPPED_NOTE);
        }
        let chances = of_every_arm(self.given(new)?);
        let note = if self.basis() == Basis::Counted { "block was not in the study" } else { "no propensity" };
        (0..x.rows).filter(|&row| chances[0][row].is_nan()).for_each(|row| notes.add(row, note));
        Ok(chances)
    }

    fn given(&self, new: &Columns) -> Result<Vec<Vec<f64>>> {
        Ok(match self {
            Self::Constant(chance) => vec![vec![*chance; new.rows]],
            Self::Column(name) => {
                let chances = new.numbers(self.needs()[0])?;
                check_propensities(name, chances, 0..new.rows)?;
                vec![chances.to_vec()]
            }
            Self::Blocks(known, shares) => {
                let blocks = known.recode(&*new.labels(self.needs()[0])?);
                vec![(0..new.rows).map(|row| blocks.code(row).map_or(f64::NAN, |block| shares[block])).collect()]
            }
            Self::Each(sources) => sources.iter().map(|source| source.given(new)).collect::<Result<Vec<_>>>()?.concat(),
            Self::Estimated(_) => Vec::new(),
        })
    }
}
