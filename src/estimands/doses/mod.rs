//! The averages of a study of doses: the curve, a shift, the slope, subgroups, and the gain of each one's best dose.

mod curve;
mod evidence;
mod projection;
mod response;
mod spline;
mod subjects;

pub(crate) use self::evidence::Evidence;
use self::response::Response;
use self::subjects::Subjects;
use super::inference::{Inference, Mean};
use super::influence::Influence;
use super::subgroups::Division;
use crate::base::seed::Seed;
use crate::base::stats::{argmax, gather};
use crate::base::words::{list, percent};
use crate::conformal::Interval;
use crate::learn::plan::limits;
use crate::results::{DoseResponse, Driver, Estimand, Estimate, EstimateRow, Heterogeneity, Interaction};
use crate::study::Dosing;
use crate::study::association::{self, Term};
use crate::{Better, Settings};

/// The estimates so far.
pub(crate) struct DoseEstimates<'a> {
    evidence: &'a Evidence<'a>,
    settings: &'a Settings,
    /// What the effects are against, and then each comparison.
    dosings: &'a [Dosing],
    pub table: Vec<EstimateRow>,
    pub left_out: Vec<String>,
    pub found: DoseResponse,
    /// Against clusters' usual doses saying nothing of their outcomes.
    pub usual_p_value: Option<f64>,
}

impl<'a> DoseEstimates<'a> {
    /// `best` has each row's best comparison, counted from 1, or is empty.
    pub fn new(
        evidence: &'a Evidence,
        settings: &'a Settings,
        dosings: &'a [Dosing],
        enrolled: &[usize],
        best: &[u8],
    ) -> Self {
        let (table, left_out, found, usual_p_value) = Default::default();
        let mut all = Self { evidence, settings, dosings, table, left_out, found, usual_p_value };
        let subjects = Subjects::new(evidence, enrolled);
        match subjects.as_ref().and_then(|subjects| subjects.response(true)) {
            Some(response) => all.of_study(&response, best),
            None => all.left_out.push("There are too few independent rows with an outcome for any average.".into()),
        }
        all
    }

    fn infer(&self, influence: &Influence) -> Mean {
        self.evidence.study.cohort.sampler().infer(influence)
    }

    fn row(&self, estimand: Estimand, comparison: Option<String>, influence: &Influence) -> EstimateRow {
        let (spec, confidence) = (&self.evidence.study.cohort.outcome.spec, self.settings.confidence);
        let row = match estimand {
            Estimand::DoseMean | Estimand::Mean0 | Estimand::Mean1 => {
                EstimateRow { p_value: f64::NAN, ..self.infer(influence).row(estimand, confidence, spec.range) }
            }
            Estimand::Slope | Estimand::Elasticity | Estimand::GainOverAll => {
                self.infer(influence).row(estimand, confidence, Interval::EVERYTHING)
            }
            _ => self.infer(influence).row(estimand, confidence, spec.possible_effects()),
        };
        EstimateRow { comparison, ..row }
    }

    fn fixed(&self) -> Vec<f64> {
        self.dosings[1..].iter().filter_map(|dosing| dosing.fixed()).collect()
    }

    /// The p-value against one value behind them all.
    fn homogeneity(&self, influences: &[Influence]) -> Option<f64> {
        let (cohort, means) =
            (&self.evidence.study.cohort, Vec::from_iter(influences.iter().map(|own| self.infer(own))));
        let df = cohort.sampler().count(&cohort.used) as f64 - 1.0;
        cohort.sampler().homogeneity(&Vec::from_iter(influences), &means, df)
    }

    fn of_study(&mut self, response: &Response, best: &[u8]) {
        let (subjects, study, range) = (response.subjects, self.evidence.study, self.evidence.propensities.range());
        let (rows, _) = self.of_subjects(subjects, Some(response));
        self.table.extend(rows);
        let unknown = Vec::from_iter(self.fixed().into_iter().filter(|&dose| !response.identifies(dose)));
        self.left_out.extend((!unknown.is_empty()).then(|| {
            format!(
                "There is no mean for everyone at {}, since over {} of the subjects have nobody like them near that dose, or too few do. `shift` asks less of the data.",
                list(unknown.iter().map(|&dose| Dosing::At(dose).label()), 8),
                percent(limits::UNIDENTIFIED)
            )
        }));
        self.found.curve = response.curve(&self.fixed(), self.settings.confidence);
        let usual = range.usual(&range.spread(&study.doses, &study.cohort.used));
        let means = usual.into_iter().filter(|&dose| response.identifies(dose)).map(|dose| response.mean(dose));
        self.found.flat_p_value = self.homogeneity(&Vec::from_iter(means));
        self.usual_p_value = subjects.of_usual().map(|own| self.infer(&own).p_value(0.0));
        self.along_line(subjects);
        self.settings
            .better
            .filter(|_| !best.is_empty())
            .into_iter()
            .for_each(|better| self.gain(response, better, best));
        for (column, values) in &study.subgroups {
            let mut effects = Vec::new();
            for (level, rows) in Division::members(column, values, subjects.rows) {
                let (mut table, effect) =
                    Subjects::new(self.evidence, &rows).map(|own| self.of_subjects(&own, None)).unwrap_or_default();
                if table.is_empty() {
                    let estimand = study.shift().map_or(Estimand::DoseMean, |_| Estimand::Average);
                    table.push(EstimateRow {
                        comparison: Some(self.dosings[1].label()),
                        ..EstimateRow::new(estimand, Estimate::UNKNOWN)
                    });
                }
                self.table.extend(table.into_iter().map(|row| row.among(column, &level, rows.len())));
                effects.extend(effect);
            }
            let p_value = self.homogeneity(&effects);
            self.found.interactions.push(Interaction { column: column.clone(), p_value });
        }
    }

    /// The comparisons among some subjects, and the effect that sums them up: of the shift, or from the first dose to the last.
    fn of_subjects(&self, subjects: &Subjects, balanced: Option<&Response>) -> (Vec<EstimateRow>, Option<Influence>) {
        let shift = self.evidence.study.shift();
        let own = (shift.is_some() || balanced.is_none()).then(|| subjects.response(shift.is_none())).flatten();
        match (shift, own.as_ref().or(balanced.filter(|_| shift.is_none()))) {
            (Some(shift), Some(response)) => self.of_shift(response, shift),
            (None, Some(response)) => self.at_doses(response),
            (_, None) => Default::default(),
        }
    }

    fn at_doses(&self, response: &Response) -> (Vec<EstimateRow>, Option<Influence>) {
        let (doses, mean) = (self.fixed(), |dose: f64| response.identifies(dose).then(|| response.mean(dose)));
        let against = self.dosings[0].fixed().map_or_else(|| Some(response.observed(&response.subjects.shares)), mean);
        let (mut table, mut lowest, mut whole) = (Vec::new(), None::<(f64, Influence)>, None);
        for (dose, own) in doses.iter().filter_map(|&dose| Some((dose, mean(dose)?))) {
            let label = Dosing::At(dose).label();
            table.push(self.row(Estimand::DoseMean, Some(label.clone()), &own));
            let against = against.as_ref().filter(|_| self.dosings[0] != Dosing::At(dose));
            table.extend(
                against
                    .map(|against| self.row(Estimand::Average, Some(label.clone()), &own.clone().plus(-1.0, against))),
            );
            let Some((least, first)) = &lowest else {
                lowest = Some((dose, own));
                continue;
            };
            let difference = own.clone().plus(-1.0, first);
            table.push(self.row(
                Estimand::BetweenArms,
                Some(format!("{label} vs {}", Dosing::At(*least).label())),
                &difference,
            ));
            whole = ([*least, dose] == [doses[0], doses[doses.len() - 1]]).then_some(difference);
        }
        (table, whole)
    }

    /// Among the subjects who could follow it.
    fn of_shift(&self, response: &Response, shift: Dosing) -> (Vec<EstimateRow>, Option<Influence>) {
        let (subjects, study, label) = (response.subjects, self.evidence.study, Some(shift.label()));
        let follows = |row: usize| {
            let (own, given) = (study.doses[row], shift.given(study.doses[row]));
            shift.keeps(own) || self.evidence.can_follow(shift, row) && subjects.shows(own) && subjects.shows(given)
        };
        let moved = subjects.rows.iter().copied().filter(|&row| follows(row) && !shift.keeps(study.doses[row]));
        if study.cohort.sampler().count(&Vec::from_iter(moved)) < limits::FEWEST_TO_AVERAGE {
            return Default::default();
        }
        let mut shares = Vec::from_iter(
            subjects.rows.iter().zip(&subjects.shares).map(|(&row, share)| f64::from(follows(row)) * share),
        );
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let (change, before) = (response.change(shift, &shares), response.observed(&shares));
        let after = before.clone().plus(1.0, &change);
        let whose = if 1.0 - total > limits::UNIDENTIFIED { Estimand::WithinReach } else { Estimand::Average };
        let estimates = [(whose, &change), (Estimand::Mean0, &before), (Estimand::Mean1, &after)];
        let mut table = Vec::from_iter(estimates.map(|(estimand, own)| self.row(estimand, label.clone(), own)));
        let is_amount =
            study.cohort.used.iter().all(|&row| study.cohort.outcome.values[row] >= 0.0 && study.doses[row] >= 0.0);
        if let Dosing::Percent(more) = shift
            && is_amount
            && before.value.min(after.value) > 0.0
        {
            let (log_ratio, step) = (after.log_ratio(&before), (more / 100.0).ln_1p());
            let value = log_ratio.value / step;
            table.push(self.row(Estimand::Elasticity, label, &log_ratio.map(value, step.recip())));
        }
        (table, Some(change))
    }

    /// The slope, and whether what the covariates leave of the dose does the same to all.
    fn along_line(&mut self, subjects: &Subjects) {
        let (cohort, rows) = (&self.evidence.study.cohort, subjects.rows);
        let Some((line, _)) = subjects.additive(true) else { return };
        let levers = line.levers(&[1.0]);
        self.table.push(self.row(Estimand::Slope, None, &line.influence(line.slopes[0], rows, &levers, |_| 0.0)));
        let units = cohort.sampler().count(&cohort.used);
        let Some((curve, weights)) =
            subjects.additive(false).filter(|_| units >= 2 * limits::FEWEST_TO_TEST && !cohort.x.columns.is_empty())
        else {
            return;
        };
        let seen = Vec::from_iter((0..rows.len()).filter(|&place| weights[place] > 0.0));
        let mut places = Seed(0).sample(&seen, limits::SAMPLE_ROWS);
        places.sort_unstable();
        let term = |&place: &usize| Term {
            value: levers[place] * curve.residuals[place],
            variance: (levers[place] * curve.deviation).powi(2),
            weight: levers[place].powi(2) / weights[place],
        };
        let terms = Vec::from_iter(places.iter().map(term));
        let tests =
            association::tests(&cohort.x, &gather(rows, &places), cohort.sampler(), &terms, 3.0 * curve.kurtosis);
        let driver = |&(column, p_value): &(usize, f64)| Driver {
            covariate: cohort.schema.fields[column].name.clone(),
            p_value,
        };
        // The joint test and the strongest covariate share the level.
        let p_value = (2.0 * tests.drivers.first().map_or(1.0, |first| first.1).min(tests.joint)).min(1.0);
        let drivers = tests.drivers.iter().map(driver).collect();
        self.found.heterogeneity = Some(Heterogeneity { p_value, drivers, ..Heterogeneity::default() });
    }

    /// The single dose is the best on these very rows, which can only make the gain over it too small.
    fn gain(&mut self, response: &Response, better: Better, best: &[u8]) {
        let (doses, rows, sign) = (self.fixed(), response.subjects.rows, better.sign());
        let cost = self.settings.cost.unwrap_or(0.0);
        let worth = |&dose: &f64| {
            if response.identifies(dose) { sign * response.mean(dose).value - cost * dose } else { f64::MIN }
        };
        let single = argmax(doses.iter().map(worth));
        if !response.identifies(doses[single]) || doses.iter().any(|&dose| !response.subjects.shows(dose)) {
            return self
                .left_out
                .push("The gain of the best doses is unknown, since the means that it needs are.".into());
        }
        let part = |k: usize, place: usize| match usize::from(best[rows[place]]).checked_sub(1) {
            Some(own) => sign * (f64::from(k == own) - f64::from(k == single)),
            None => 0.0,
        };
        self.table.push(self.row(Estimand::GainOverAll, None, &response.mixture(&doses, sign * cost, part)));
        self.found.best_single = Some(Dosing::At(doses[single]).label());
    }
}
