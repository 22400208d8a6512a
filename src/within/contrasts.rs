//! From rows to each unit's contrast and its noise, with the checks of what they rest on.

use super::adjustment::{Adjusted, Regressors};
use super::data::{Repeated, Series};
use super::noise::{self, Noise};
use super::response::association;
use super::spread::Spread;
use crate::base::stats::{Sorted, gather, mean};
use crate::base::words::{number, shorten};
use crate::checks::values::{missing_code, missing_code_within, outlier};
use crate::learn::Features;
use crate::results::{Warning, WarningKind};
use crate::{Labels, Result};

/// The level of the tests of carryover.
const CARRYOVER: f64 = 0.01;

pub(super) struct Contrasts<'a> {
    pub series: Series<'a>,
    pub adjusted: Adjusted,
    /// Those of the paired units, as is the noise.
    pub values: Vec<f64>,
    pub noise: Option<Vec<Noise>>,
    pub spread: Spread,
    /// The test of carryover, if the sequences allow one.
    pub carryover_p_value: Option<f64>,
    pub warnings: Vec<Warning>,
}

impl<'a> Contrasts<'a> {
    /// `x` has the covariates that vary within units.
    pub fn new(data: &'a Repeated, time: Option<&'a (String, Labels)>, x: &Features) -> Result<Self> {
        let series = Series::new(data, time)?;
        let (regressors, mut warnings) = (Regressors::new(&series, x), Vec::new());
        let measure = |adjusted: &Adjusted| {
            let (values, noise) = (series.contrasts(&adjusted.outcomes), noise::estimate(&series, adjusted));
            (Spread::new(&values, noise.as_deref(), adjusted.spent[0]), values, noise)
        };
        let (mut adjusted, mut ratio, mut carryover_p_value) = (regressors.fit(0.0, false)?, 0.0, None);
        if let (spread, _, Some(noise)) = measure(&adjusted) {
            let rows = series.paired.iter().map(|&unit| series.sizes[unit].map(f64::recip).iter().sum::<f64>());
            ratio = (spread.variance() / mean(noise.iter().zip(rows).map(|(own, rows)| own.usual / rows))).min(1e4);
        }
        if ratio > 0.0 && (time.is_some() || !x.columns.is_empty()) {
            adjusted = regressors.fit(ratio, false)?;
        }
        let lagged = time.and_then(|_| regressors.fit(ratio, true).ok());
        if let Some(carryover) = lagged.as_ref().and_then(|own| own.carryover) {
            let p = *carryover_p_value.insert(carryover.p_value(0.0));
            if let Some(lagged) = lagged.filter(|_| p < CARRYOVER) {
                let message = format!(
                    "The treatment carries over, by {} into the next period. That was taken out, so the effects are those in the treatment's own period.",
                    number(carryover.value)
                );
                let remedy = "If it may last longer, or differ between units, leave out the rows that follow a change of treatment.";
                warnings.push(WarningKind::Carryover.warn(p, message, remedy));
                adjusted = lagged;
            }
        } else if time.is_some() {
            // With two periods, only the sequences' levels can show it (Grizzle 1965).
            let ([shares, levels], units) = (regressors.levels(&adjusted), series.paired.len());
            let shares = Features::none(units).beside(&[&shares]);
            carryover_p_value = association(&shares, &levels, &vec![1.0 / units as f64; units], units as f64 - 1.0);
            warnings.extend(carryover_p_value.filter(|&p| p < CARRYOVER).map(|p| {
                let message = "Units that had the treatment first differ from the others over all their periods, as when it carries over. These sequences cannot tell that from its effect.";
                WarningKind::Carryover.warn(p, message.into(), "Give the first period alone to analyze.").stopping(true)
            }));
        }
        let (spread, values, noise) = measure(&adjusted);
        Ok(Self { series, adjusted, values, noise, spread, carryover_p_value, warnings })
    }

    /// Codes for a gap, and a wild value.
    pub fn odd_values(&self) -> Option<Warning> {
        let (series, outcome) = (&self.series, &self.series.data.outcome);
        let (name, seen) = (&outcome.spec.name, Sorted::new(gather(&outcome.values, &series.rows)));
        let units = (0..series.sizes.len()).map(|unit| gather(&outcome.values, series.of(unit)));
        let found = [
            missing_code(name, seen.values().to_vec()),
            missing_code_within(name, seen.values(), units),
            outlier(&outcome.values, &series.rows),
        ];
        found.into_iter().flatten().min_by_key(|own| !own.voids_claim).filter(|_| outcome.spec.is_continuous())
    }

    /// Whether the results would be others with this column as the time.
    pub fn unstated_time(&self, time: &(String, Labels), x: &Features) -> Option<Warning> {
        let (average, noise) = (self.adjusted.average, self.spread.noise);
        let cause = match Contrasts::new(self.series.data, Some(time), x) {
            Err(_) => "the treatment's effect could not be told from that of time".to_owned(),
            Ok(timed) if !timed.warnings.is_empty() => "the treatment would seem to carry over".to_owned(),
            Ok(timed)
                if (timed.adjusted.average.value - average.value).abs() > timed.adjusted.average.standard_error =>
            {
                format!(
                    "the average would be {}, and not {}",
                    number(timed.adjusted.average.value),
                    number(average.value)
                )
            }
            Ok(_) if self.noise.is_none() => return None,
            Ok(Contrasts { noise: None, .. }) => {
                "a unit's rows in one arm would be one stretch, and no repeats".to_owned()
            }
            Ok(Contrasts { spread, .. }) => {
                let ratio = spread.noise.value / noise.value;
                let is_clear = ratio.ln().abs() > (3.0 * (2.0 / spread.noise.df).sqrt()).max(0.2);
                is_clear
                    .then(|| format!("the variance of a contrast's noise would be {} times as large", number(ratio)))?
            }
        };
        let name = shorten(&time.0, 60);
        let message = format!("The column '{name}' looks like the rows' order in time. Taken as that, {cause}.");
        Some(
            WarningKind::UnstatedTime
                .warn(time.1.names.len() as f64, message, format!("Give `time={name}`."))
                .stopping(true),
        )
    }
}
