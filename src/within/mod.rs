//! Units that are seen under both treatments: crossovers, repeated trials and the sites of a trial.

mod adjustment;
mod contrasts;
mod data;
mod noise;
mod response;
mod shrinkage;
mod spread;

use self::contrasts::Contrasts;
pub(crate) use self::data::{Repeated, telling_rows};
use self::spread::Spread;
use crate::base::error::{ensure, stop_or_accept};
use crate::base::stats::{EffectiveCount, Sorted, mean, standard_error};
use crate::base::words::{percent, shorten};
use crate::conformal::Interval;
use crate::estimands::inference::Mean;
use crate::learn::Features;
use crate::results::{Claim, Estimand, Estimate, EstimateRow, Estimates, Guarantee, Response, WithinSummary};
use crate::settings::Job;
use crate::study::Schema;
use crate::{Columns, Outcome, Result, Sample, Settings};

/// What was found of one unit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WithinUnit {
    /// Its label.
    pub unit: String,
    /// Its rows under the control and under the treatment.
    pub rows: [usize; 2],
    /// The difference of its two means, with nothing taken out. `None` if it lacks an arm.
    pub contrast: Option<f64>,
    /// Its lasting effect, with the interval at the level 1 − α. `None` if none of its rows could be used.
    pub effect: Option<Estimate>,
    /// What to know of its result, or nothing.
    pub note: &'static str,
    /// Its contrast net of the periods and the covariates, and the standard deviation of its estimate's error.
    pub(crate) net: Option<f64>,
    pub(crate) error: f64,
}

/// The result of the command `within`.
#[derive(Debug)]
#[non_exhaustive]
pub struct WithinAnalysis {
    /// Every unit, in the order of their labels.
    pub units: Vec<WithinUnit>,
    /// What they show together, and what they may claim.
    pub summary: WithinSummary,
    /// A row for each unit.
    covariates: Columns,
}

impl WithinAnalysis {
    /// The units as a sample, whose outcome has this name and is their net contrast.
    pub(crate) fn sample(&self, name: &str) -> Result<Sample> {
        let paired = Vec::from_iter((0..self.units.len()).filter(|&unit| self.units[unit].net.is_some()));
        let most = if self.summary.labels.is_empty() { f64::INFINITY } else { 1.0 };
        let contrasts = self.units.iter().filter_map(|unit| Some(unit.net?.clamp(-most, most)));
        let outcome = Outcome::continuous(name, contrasts)?.within(-most, most)?;
        Sample::new(self.covariates.select(&paired), outcome)
    }
}

fn encoded(columns: &Columns, used: &[usize]) -> Result<(Schema, Features)> {
    let (mut schema, mut x) = (Schema::default(), Features::none(columns.rows));
    schema.extend(&mut x, columns.clone(), used)?;
    Ok((schema, x))
}

fn claim(found: &Contrasts, settings: &Settings) -> Claim {
    let (order, noise) = match (found.series.time, &found.noise) {
        (_, None) => ("", "noise that is alike under both treatments"),
        (None, _) => ("", "independent errors within a unit"),
        (Some(_), _) => (" beyond what was found", "that a unit's cycles through both treatments err independently"),
    };
    let time = if found.series.time.is_some() {
        "an order of treatments that is as good as random"
    } else {
        "no drift in time"
    };
    let text = format!(
        "The intervals cover the units' lasting effects about {} of the time. Coverage is an average over units, and those far from the rest are covered less often. The level is measured and not proved. It assumes independent units, {time}, no carryover{order}, and {noise}.",
        percent(1.0 - settings.alpha)
    );
    Claim { guarantee: Guarantee::Approximate, text }
}

fn units(found: &Contrasts, x: &Features, settings: &Settings) -> Result<Vec<WithinUnit>> {
    let (series, outcome) = (&found.series, &found.series.data.outcome);
    let shrunk = shrinkage::shrink(series, &found.adjusted, found.noise.as_deref(), x)?;
    let reaches = shrinkage::reaches(&shrunk, &series.paired, settings);
    let of_unit = |(unit, name): (usize, &String)| {
        let (Mean { value, standard_error, .. }, rows) =
            (shrunk[unit].estimate, series.sizes[unit].map(|own| own as usize));
        let Interval { lower, upper } = Interval::between(value - reaches[unit], value + reaches[unit], settings.side);
        let effect = Estimate { estimate: value, lower, upper }.within(outcome.spec.possible_effects());
        let [contrast, net] = [&outcome.values, &found.adjusted.outcomes]
            .map(|values| Some(series.contrast(unit, values)).filter(|own| !own.is_nan()));
        let note = match rows {
            [0, 0] => "no row that can be used",
            [0, _] | [_, 0] => "seen in one arm only, and taken to be like the others",
            _ => "",
        };
        let effect = (rows != [0, 0]).then_some(effect);
        WithinUnit { unit: name.clone(), rows, contrast, effect, note, net, error: standard_error }
    };
    Ok(series.data.units.names.iter().enumerate().map(of_unit).collect())
}

/// The averages, the spread and the shares, and whether units differ.
fn estimates(found: &Contrasts, covariates: &Columns, settings: &Settings) -> Result<(Vec<EstimateRow>, Response)> {
    let Contrasts { series, adjusted, values, spread, .. } = found;
    let (noise, confidence, outcome) = (found.noise.as_deref(), settings.confidence, &series.data.outcome);
    let row = |mean: Mean, estimand| mean.row(estimand, confidence, outcome.spec.possible_effects());
    let raw = series.contrasts(&outcome.values);
    let plain =
        Mean { value: mean(raw.iter().copied()), standard_error: standard_error(&raw), df: raw.len() as f64 - 1.0 };
    let mut rows = vec![row(adjusted.average, Estimand::Average), row(plain, Estimand::Unadjusted)];
    let (units, mut carriers) = (values.len() as f64, EffectiveCount::default());
    spread.weights.iter().for_each(|&weight| carriers.add(weight));
    if carriers.count() < 0.99 * units {
        let df = (carriers.count() - 1.0) * adjusted.average.df / (units - 1.0);
        let variance = spread.error(values).powi(2) * (units - 1.0) / adjusted.average.df + adjusted.doubt;
        rows.push(row(Mean { value: spread.centre, standard_error: variance.sqrt(), df }, Estimand::Weighted));
    }
    rows.extend(adjusted.carryover.map(|own| row(own, Estimand::Carryover)));
    // Without repeats, all that is known of the spread is that it is no more than the contrasts'.
    let limits = spread.limits((1.0 - confidence) / 2.0);
    let (estimate, lower) = if noise.is_some() { (spread.variance(), limits.lower) } else { (f64::NAN, 0.0) };
    let [estimate, lower, upper] = [estimate, lower, limits.upper].map(f64::sqrt);
    rows.push(EstimateRow::new(Estimand::Spread, Estimate { estimate, lower, upper }));
    rows.extend(response::shares(values, noise, spread, adjusted.average, settings));

    let covariates = covariates.select(&series.paired);
    let (schema, x) = encoded(&covariates, &Vec::from_iter(0..values.len()))?;
    let drivers = response::predictors(&schema, &x, values, spread, adjusted.average.df);
    let levels = response::levels(&covariates, &drivers, values, adjusted.spent[0]).into_iter();
    rows.extend(levels.map(|(column, level, units, mean)| row(mean, Estimand::Driver).among(&column, level, units)));
    let p_value = noise.map(|noise| Spread::p_value(values, noise, adjusted.spent[0]));
    let differ = p_value.is_some_and(|p| p < 1.0 - confidence) && spread.variance() > 0.0;
    let each = mean(series.paired.iter().flat_map(|&unit| series.sizes[unit]));
    let factor = response::to_settle(spread, adjusted.average.value, settings).filter(|_| differ);
    let response = Response {
        p_value,
        reliability: noise.map(|noise| spread.reliability(noise)),
        repeats_to_settle: factor.map(|factor| (factor * each).ceil() as usize),
        drivers,
    };
    rows.iter_mut().for_each(|row| row.comparison = Some(series.data.arm_labels[1].clone()));
    Ok((rows, response))
}

/// Gives each unit an interval for its lasting effect.
pub(crate) fn within(data: &Repeated, settings: &Settings) -> Result<WithinAnalysis> {
    settings.check(Job::Within)?;
    let (spec, (covariates, of_rows)) = (&data.outcome.spec, data.split_covariates());
    let name = shorten(&spec.name, 60);
    ensure!(spec.has_effect(), Data, "the outcome '{name}' is text, but within needs numbers or two values");
    let (row_schema, x) = encoded(&of_rows, &Vec::from_iter(0..of_rows.rows))?;
    let found = Contrasts::new(data, data.time.as_ref(), &x)?;
    let unstated = data.other_times.iter().find_map(|time| found.unstated_time(time, &x));
    let mut warnings = Vec::from_iter(found.odd_values().into_iter().chain(unstated).chain(found.warnings.clone()));
    stop_or_accept(&mut warnings, &settings.accept)?;

    let (schema, x) = encoded(&covariates, &found.series.paired)?;
    let (units, (rows, heterogeneity)) = (units(&found, &x, settings)?, estimates(&found, &covariates, settings)?);
    let (effects, margin) = (|| units.iter().flat_map(|unit| &unit.effect), settings.margin.unwrap_or(0.0));
    let paired = &found.series.paired;
    let summary = WithinSummary {
        command: "within",
        version: env!("CARGO_PKG_VERSION"),
        seed: settings.seed,
        alpha: settings.alpha,
        side: settings.side,
        confidence: settings.confidence,
        margin,
        better: settings.better,
        rows: found.series.counts.clone(),
        input_notes: Vec::new(),
        outcome: spec.name.clone(),
        outcome_type: spec.kind,
        labels: spec.labels.clone(),
        arm_labels: data.arm_labels.clone(),
        unit_column: data.unit_column.clone(),
        time_column: data.time.as_ref().map(|time| time.0.clone()),
        covariates: schema.names(),
        row_covariates: row_schema.names(),
        paired_units: paired.len(),
        one_arm_units: effects().count() - paired.len(),
        repeats: mean(paired.iter().flat_map(|&unit| found.series.sizes[unit])),
        median_width: Some(Sorted::new(effects().map(|own| own.upper - own.lower)).quantile(0.5))
            .filter(|own| own.is_finite()),
        above: effects().filter(|own| own.lower > margin).count(),
        below: effects().filter(|own| own.upper < -margin).count(),
        heterogeneity,
        carryover_p_value: found.carryover_p_value,
        claim: claim(&found, settings),
        warnings,
        accepted: settings.accept.clone(),
        estimates: Estimates::new(&spec.name, rows),
    };
    Ok(WithinAnalysis { units, summary, covariates })
}
