//! New subjects, at each dose.

use super::learning::{Learned, learn};
use crate::checks::mix::Mix;
use crate::conformal::{Interval, Region};
use crate::intervals::doses::{Asked, Prescription, Reach};
use crate::intervals::predictor::Predictor;
use crate::learn::Features;
use crate::nuisance::density::DensityModel;
use crate::nuisance::surface::SurfaceModel;
use crate::policies::doses::DoseRule;
use crate::results::{Allocation, DoseResponse, Summary};
use crate::settings::Job;
use crate::study::{ColumnType, DoseStudy, Need, Notes, Schema};
use crate::workflow::prediction::{Answer, Answerer, Header, Prediction, Request, preview};
use crate::{Better, Expected, Progress, Result, Settings, Side};

#[derive(Debug)]
pub(crate) struct DoseModel {
    pub schema: Schema,
    pub column: String,
    pub density: DensityModel,
    pub surface: SurfaceModel,
    pub predictor: Predictor,
    /// What the effects are against, and then each comparison.
    pub prescriptions: Vec<Prescription>,
    pub rule: Option<DoseRule>,
    pub better: Option<Better>,
    pub cluster_size: Option<f64>,
}

/// A new subject's outcome under one dosing.
struct View {
    region: Region,
    /// The interval at half of the miss rate.
    part: Interval,
    centre: Option<f64>,
    is_supported: bool,
}

impl DoseModel {
    pub fn fit(study: &DoseStudy, settings: &Settings) -> Result<(Header, Self, Summary)> {
        crate::base::error::ensure!(settings.side == Side::Both, Settings, "in fit, `side` is not built for `dose`");
        let Learned { prescriptions, predictor, models, rule, enrolled, premises, mut summary, .. } =
            learn(study, settings, Job::Fit)?;
        let (cohort, (density, surface)) = (&study.cohort, models.expect("a fit keeps its models"));
        let model = Self {
            schema: cohort.schema.clone(),
            column: study.column.clone(),
            density,
            surface,
            predictor,
            prescriptions,
            rule,
            better: settings.better,
            cluster_size: cohort.clusters.as_ref().map(|_| cohort.sampler().typical_size(&cohort.used)),
        };
        let mut header = Header::new(&cohort.outcome, None, settings, premises);
        header.mix =
            Some(Mix::of_population(cohort, &enrolled, cohort.survey.as_ref().map_or(&[], |own| &own.1), None));
        header.warnings.clone_from(&summary.warnings);
        preview(&mut summary, cohort, &cohort.used, |rows| {
            model.answer(&header, (&cohort.x, &study.doses), rows, &settings.progress)
        })?;
        summary.finish();
        Ok((header, model, summary))
    }

    /// A shift starts from each subject's own dose.
    fn own_dose(&self) -> Option<Need<'_>> {
        let need = Need { name: &self.column, kind: ColumnType::Number, role: "the dose to shift" };
        self.prescriptions[0].dosing.fixed().is_none().then_some(need)
    }

    pub fn needs(&self) -> Vec<Need<'_>> {
        self.own_dose().into_iter().chain(self.schema.needs()).collect()
    }

    pub fn describe(&self, summary: Summary) -> Summary {
        let dosings = Vec::from_iter(self.prescriptions.iter().map(|own| own.dosing));
        let mut summary =
            summary.of_doses(DoseResponse::default(), &self.column, (&self.density.density.range, &dosings), self.rule);
        (summary.better, summary.allocation) =
            (self.better, self.rule.map(|_| Allocation::new(&summary.arm_labels, None)));
        summary
    }

    pub fn prepare<'a>(&'a self, request: &'a Request, notes: &mut Notes) -> Result<Answerer<'a>> {
        let x = self.schema.encode(request.new, notes)?;
        request.compare(&x, self.cluster_size, &[]);
        let doses = self
            .own_dose()
            .map_or_else(|| Ok(vec![f64::NAN; x.rows]), |need| request.new.numbers(need).map(<[f64]>::to_vec))?;
        (0..x.rows)
            .filter(|&row| self.own_dose().is_some() && doses[row].is_nan())
            .for_each(|row| notes.add(row, "no dose"));
        Ok(Box::new(move |rows| self.answer(request.header, (&x, &doses), rows, request.progress)))
    }

    /// Row by row, an answer for each comparison. Each outcome takes half of the miss rate of their difference.
    fn answer(
        &self,
        header: &Header,
        (x, doses): (&Features, &[f64]),
        rows: &[usize],
        progress: &Progress,
    ) -> Result<Vec<Answer>> {
        let (x, doses, places) =
            (&x.select(rows), &crate::base::stats::gather(doses, rows), &Vec::from_iter(0..rows.len()));
        let (propensities, outcome) = (&self.density.predict(x)?, &header.outcome);
        let surface = &self.surface.predict(propensities.range(), x);
        let asked = Asked { x, doses, rows: places, are_new: true, propensities, predictor: &self.predictor, outcome };
        let stage = progress.stage("computing intervals", self.prescriptions.len() * rows.len());
        let views = |own: &Prescription| {
            asked.map(own, &stage, |_, at, centre| {
                let (part, reach) = at(header.level.times(0.5));
                View { region: at(header.level).0, part: part.hull(), centre, is_supported: reach == Reach::Bounded }
            })
        };
        let views = self.prescriptions.iter().map(views).collect::<Result<Vec<_>>>()?;
        let dosings = Vec::from_iter(self.prescriptions.iter().map(|own| own.dosing));
        let mut answers = Vec::with_capacity(rows.len() * (dosings.len() - 1));
        for (k, &row) in rows.iter().enumerate() {
            let dose = |arm: usize| dosings[arm].given(doses[k]);
            let mean =
                |arm: usize| if propensities.could_have(dose(arm), k) { surface.at(dose(arm), k) } else { f64::NAN };
            let best_arm = self
                .rule
                .map(|rule| usize::from(rule.choose(&dosings[1..], (propensities, surface), k)))
                .filter(|&arm| arm > 0);
            for arm in 1..dosings.len() {
                let (control, own, is_control) = (&views[0][k], &views[arm][k], dose(arm) == dose(0));
                let effect = if is_control { Interval::point(0.0) } else { own.part.minus(control.part) };
                let prediction = Prediction {
                    y0: Some(control.region.clone()),
                    y1: Some(own.region.clone()),
                    effect: Some(effect),
                    estimate: own.centre.zip(control.centre).map(|(own, control)| own - control),
                    row,
                    comparison: arm,
                    expected: Some(Expected::of_means([mean(0), mean(arm)])),
                    treat: best_arm.map(|best| best == arm),
                    best_arm,
                    cost: self.rule.zip(best_arm).map(|(rule, best)| rule.cost * dose(best)),
                    ..Prediction::default()
                };
                answers.push((prediction, own.is_supported && control.is_supported));
            }
        }
        Ok(answers)
    }
}
