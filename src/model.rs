//! Models for new rows: learned, calibrated, saved and applied.

use crate::Result;
use crate::conformal::{Interval, Level, Region, Side};
use crate::effects::analyze::UNSUPPORTED_NOTE;
use crate::effects::new_subjects as effects;
use crate::predict::{external, plain};
use crate::predictor::{Calibration, Groups, Score};
use crate::progress::Progress;
use crate::study::{Cohort, ColumnType, Columns, Labels, Need, Notes, OutcomeSpec, Vocabulary};
use crate::summary::claim::Claim;
use crate::summary::figures::Finding;
use crate::summary::{NewSubjects, RowCounts, Summary};
use crate::warning::WarningKind;
use crate::words::{count, counted};
use crate::{Settings, checks};

/// One new row's result. A model from [`fit`] fills the two arms and the effect; one from [`fit_plain`] or
/// [`calibrate`] fills `outcome`. Each region holds at level 1 − α by itself.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The subject's chance of treatment in the study.
    pub propensity: Option<f64>,
    /// The outcome without treatment.
    pub y0: Option<Region>,
    /// The outcome with treatment.
    pub y1: Option<Region>,
    /// The interval for the effect. Classes have none.
    pub effect: Option<Interval>,
    /// The outcome of a plain prediction.
    pub outcome: Option<Region>,
    /// The difference of the arms' centres, or the centre of a plain prediction.
    pub estimate: Option<f64>,
    /// What to know of this row's result, or nothing.
    pub note: String,
}

impl Prediction {
    fn finding(&self) -> Finding {
        let region = || self.outcome.as_ref().or(self.y1.as_ref()).expect("a prediction has a region");
        self.effect.map_or_else(|| Finding::of_outcome(region()), Finding::Effect)
    }
}

/// The result of [`Model::predict`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// Every row's result, in the input's order.
    pub rows: Vec<Prediction>,
    /// Their figures, and what they may claim.
    pub summary: Summary,
}

/// What every model records beside its predictors.
#[derive(Debug)]
pub(crate) struct Header {
    /// The version of the crate that made the model.
    pub(crate) made_by: String,
    pub(crate) outcome: OutcomeSpec,
    pub(crate) groups: Option<Vocabulary>,
    pub(crate) level: Level,
    pub(crate) side: Side,
    pub(crate) seed: u64,
    /// The scheme and score of each predictor.
    pub(crate) steps: Vec<(Calibration, Score)>,
    pub(crate) claim: Claim,
}

impl Header {
    pub fn new(
        outcome: &OutcomeSpec,
        groups: Option<Vocabulary>,
        settings: &Settings,
        premises: &crate::summary::claim::Premises,
    ) -> Self {
        let (level, side, seed) = (settings.level(), settings.side, settings.seed);
        let made_by = env!("CARGO_PKG_VERSION").to_owned();
        Self {
            made_by,
            outcome: outcome.clone(),
            groups,
            level,
            side,
            seed,
            steps: premises.steps.to_vec(),
            claim: premises.claim(),
        }
    }

    fn group_need(&self) -> Option<Need<'_>> {
        self.groups.as_ref().map(|known| Need { name: &known.column, kind: ColumnType::Label, role: "the group" })
    }
}

#[derive(Debug)]
pub(crate) enum Body {
    Effects(Box<effects::Effects>),
    Plain(Box<plain::Plain>),
    External(external::Calibrator),
}

/// New rows on their way through a model.
pub(crate) struct Request<'a> {
    pub(crate) header: &'a Header,
    pub(crate) new: &'a Columns,
    pub(crate) groups: Groups<'a>,
    pub(crate) progress: &'a Progress,
}

/// A calibrated model. A row's result depends on that row and the model alone.
#[derive(Debug)]
pub struct Model {
    pub(crate) header: Header,
    pub(crate) body: Body,
}

impl Model {
    /// Gives each new row its intervals or sets. Columns are matched by name, and extra ones are ignored.
    pub fn predict(&self, new: &Columns) -> Result<Predictions> {
        self.predict_with(new, &Progress::default())
    }

    pub(crate) fn predict_with(&self, new: &Columns, progress: &Progress) -> Result<Predictions> {
        let (header, mut notes) = (&self.header, Notes::new(new.rows));
        let labels = header.group_need().map(|need| new.labels(need)).transpose()?;
        let labels = header.groups.as_ref().zip(labels).map(|(known, labels)| known.recode(&labels));
        let request = Request { header, new, groups: Labels::as_groups(labels.as_ref()), progress };
        let mut rows = match &self.body {
            Body::Effects(model) => model.predict(&request, &mut notes)?,
            Body::Plain(model) => model.predict(&request, &mut notes)?,
            Body::External(model) => model.predict(&request, &mut notes)?,
        };
        let unfamiliar = notes.0.iter().filter(|note| !note.is_empty()).count();
        let mut unsupported = 0;
        for (row, (prediction, is_supported)) in rows.iter_mut().enumerate() {
            if !*is_supported {
                let has_group = request.groups.of(row) < request.groups.count;
                notes
                    .add(row, if has_group { UNSUPPORTED_NOTE } else { "its group was not in the study, so no bound" });
                unsupported += 1;
            }
            prediction.note = std::mem::take(&mut notes.0[row]);
        }
        let rows: Vec<Prediction> = rows.into_iter().map(|(prediction, _)| prediction).collect();

        let mut summary = Summary {
            rows: RowCounts { read: new.rows, used: new.rows, set_aside: Vec::new() },
            new_subjects: self.new_subjects(),
            group_column: header.groups.as_ref().map(|known| known.column.clone()),
            claim: header.claim.clone(),
            ..Summary::blank("predict", &header.outcome, header.level, header.side, header.seed)
        };
        summary.tally(&(0..new.rows).collect::<Vec<_>>(), labels.as_ref(), |row| rows[row].finding());
        summary.warnings.extend(summary.new_subjects.as_ref().and_then(effects::high_correlation));
        summary.warnings.extend(checks::unsupported(unsupported, new.rows));
        if unfamiliar > 0 {
            let message = format!(
                "{} of {} are unlike the model's own, and the claim may not reach them.",
                count(unfamiliar),
                counted(new.rows, "row")
            );
            summary.warnings.push(WarningKind::UnfamiliarRows.warn(
                unfamiliar as f64,
                message,
                "Read their notes, and check the units and spellings.",
            ));
        }
        Ok(Predictions { rows, summary })
    }

    /// The columns that new rows must have.
    #[cfg(feature = "io")]
    pub(crate) fn needs(&self) -> Vec<Need<'_>> {
        let mut needs = match &self.body {
            Body::Effects(model) => model.needs(),
            Body::Plain(model) => model.needs(),
            Body::External(model) => model.needs(),
        };
        needs.splice(0..0, self.header.group_need());
        needs
    }

    fn new_subjects(&self) -> Option<NewSubjects> {
        if let Body::Effects(model) = &self.body { Some(model.describe()) } else { None }
    }
}

/// A row's result, and whether the calibration rows could support a bound for it.
pub(crate) type Answer = (Prediction, bool);

/// Shows in a `fit` summary what new rows like the study's would get. `answer` predicts for rows of the cohort.
pub(crate) fn preview(
    summary: &mut Summary,
    cohort: &Cohort,
    rows: &[usize],
    answer: impl Fn(&[usize]) -> Result<Vec<Answer>>,
) -> Result<()> {
    let mut rows = crate::seed::Seed(summary.seed).child("preview").sample(rows, 500);
    rows.sort_unstable();
    let answers = answer(&rows)?;
    summary.tally(&rows, cohort.group_labels(), |row| answers[rows.partition_point(|&other| other < row)].0.finding());
    summary
        .warnings
        .extend(checks::unsupported(answers.iter().filter(|(_, is_supported)| !is_supported).count(), rows.len()));
    Ok(())
}
