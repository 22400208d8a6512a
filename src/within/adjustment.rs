//! Takes the periods, the rows' covariates and any carryover out of the outcomes.
//!
//! This is generalized least squares with a fixed level and a random effect for each unit. It has two strata: the rows
//! about their unit's mean in their arm, and the units' contrasts.

use ndarray::{Array1, Array2};

use super::data::Series;
use crate::base::error::ensure;
use crate::base::stats::{gather, mean};
use crate::base::words::shorten;
use crate::estimands::inference::Mean;
use crate::estimands::least_squares::{inverse, is_dropped};
use crate::learn::{Features, Terms};
use crate::{Error, Result};

/// Past this many periods, or with too few rows in each, time is a broken line.
const MOST_KNOTS: usize = 500;
const FEWEST_PER_PERIOD: usize = 3;
const ROWS_PER_KNOT: usize = 20;

/// The columns of the regression: the knots of time, the covariates' terms, the treatment, and last the carryover.
pub(super) struct Regressors<'a> {
    series: &'a Series<'a>,
    knots: usize,
    x: &'a Features,
    terms: Terms,
    /// The treated share of the unit's period before. It is empty without a time.
    pub previous: Vec<f64>,
}

pub(super) struct Adjusted {
    /// By row. The treatment's effect is still in them.
    pub outcomes: Vec<f64>,
    /// The degrees of freedom that the adjustment took from the contrasts, and from the rows.
    pub spent: [f64; 2],
    /// Over the paired units, each of which counts alike.
    pub average: Mean,
    /// The part of its variance that is from the doubt about what was taken out.
    pub doubt: f64,
    /// If it was asked for, and the units' own rows can tell it from the rest.
    pub carryover: Option<Mean>,
}

impl<'a> Regressors<'a> {
    pub fn new(series: &'a Series, x: &'a Features) -> Self {
        let (rows, periods) = (series.rows.len(), series.time.map_or(0, |time| time.1.names.len()));
        let knots = if FEWEST_PER_PERIOD * periods <= rows { periods } else { (rows / ROWS_PER_KNOT).max(2) };
        let mut previous = vec![0.0; if periods > 0 { x.rows } else { 0 }];
        for unit in (0..series.sizes.len()).filter(|_| periods > 0) {
            for (before, own) in series.periods(unit).zip(series.periods(unit).skip(1)) {
                let share = mean(before.iter().map(|&row| series.arm(row) as f64));
                own.iter().for_each(|&row| previous[row] = share);
            }
        }
        let terms = Terms::strongest(&x.select(&series.rows), &[], usize::MAX).unbounded();
        Self { series, knots: knots.min(periods).min(MOST_KNOTS), x, terms, previous }
    }

    fn treatment(&self) -> usize {
        self.knots + self.terms.terms()
    }

    /// The row's values that may not be 0, with their columns.
    fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let of_time = self.series.time.filter(|_| self.knots > 1).map(|(_, periods)| {
            let place = (periods.codes[row] as usize * (self.knots - 1)) as f64 / (periods.names.len() - 1) as f64;
            [(place as usize, 1.0 - place.fract()), (place as usize + 1, place.fract())]
        });
        let of_terms = (self.knots..).zip(self.terms.0.iter().map(move |term| term.at(self.x, row)));
        let own = [self.series.arm(row) as f64].into_iter().chain(self.previous.get(row).copied());
        of_time.into_iter().flatten().chain(of_terms).chain((self.treatment()..).zip(own)).filter(|own| own.1 != 0.0)
    }

    fn combine(&self, slopes: &Array1<f64>) -> Vec<f64> {
        let mut values = vec![0.0; self.x.rows];
        let of_row = |row: usize| self.entries(row).map(|(column, value)| slopes[column] * value).sum();
        self.series.rows.iter().for_each(|&row| values[row] = of_row(row));
        values
    }

    /// The cross products in each stratum, with the outcome as a last column, and the mean contrast of each column.
    fn products(&self, weight: impl Fn(usize) -> f64) -> ([Array2<f64>; 2], Array1<f64>) {
        let (series, size) = (self.series, self.treatment() + 3);
        let ([mut between, mut within], mut centre) =
            ([(); 2].map(|()| Array2::zeros((size, size))), Array1::zeros(size));
        let (mut entries, mut means, mut places) =
            (Vec::new(), Vec::<(usize, [f64; 2])>::new(), vec![usize::MAX; size]);
        for (unit, sizes) in series.sizes.iter().enumerate() {
            for &row in series.of(unit) {
                let (arm, y) = (series.arm(row), &series.data.outcome.values);
                entries.clear();
                entries.extend(self.entries(row).chain([(size - 1, y[row] - y[series.of(unit)[0]])]));
                for &(column, value) in &entries {
                    entries.iter().for_each(|&(other, its)| within[(column, other)] += value * its);
                    if places[column] == usize::MAX {
                        places[column] = means.len();
                        means.push((column, [0.0; 2]));
                    }
                    means[places[column]].1[arm] += value / sizes[arm];
                }
            }
            let (weight, share) = (weight(unit), f64::from(!sizes.contains(&0.0)) / series.paired.len() as f64);
            for &(column, a) in &means {
                for &(other, b) in &means {
                    within[(column, other)] -= sizes[0] * a[0] * b[0] + sizes[1] * a[1] * b[1];
                    between[(column, other)] += weight * (a[1] - a[0]) * (b[1] - b[0]);
                }
                centre[column] += share * (a[1] - a[0]);
            }
            means.drain(..).for_each(|(column, _)| places[column] = usize::MAX);
        }
        ([between, within], centre)
    }

    fn confounded(&self) -> Error {
        let cause = match self.series.time {
            Some((name, _)) if self.terms.0.is_empty() => format!("the periods of '{}'", shorten(name, 60)),
            Some(_) => "the periods and the covariates".to_owned(),
            None => "the covariates".to_owned(),
        };
        Error::Data(format!(
            "{cause} give away each row's treatment, so its effect cannot be told from theirs. Units must differ in their order of treatments; if nothing else could have changed the outcome, leave out `time` or that covariate"
        ))
    }

    /// A broken line cannot follow what single periods share, so those must not each have one treatment.
    fn has_one_schedule(&self) -> bool {
        let Some((_, periods)) = self.series.time else { return false };
        let mut sizes = vec![[0usize; 2]; periods.names.len()];
        self.series.rows.iter().for_each(|&row| sizes[periods.codes[row] as usize][self.series.arm(row)] += 1);
        FEWEST_PER_PERIOD * sizes.len() <= self.series.rows.len() && sizes.iter().all(|own| own.contains(&0))
    }

    /// `ratio` is the variance of the effects over that of one row's noise.
    pub fn fit(&self, ratio: f64, has_carryover: bool) -> Result<Adjusted> {
        let (series, treatment, y) = (self.series, self.treatment(), &self.series.data.outcome.values);
        ensure!(self.terms.terms() <= MOST_KNOTS, Data, "the rows' covariates have over {MOST_KNOTS} levels in all");
        let weight = |unit: usize| (ratio + series.sizes[unit].map(f64::recip).iter().sum::<f64>()).recip();
        let ([between, within], mut centre) = self.products(weight);
        let (mut all, last) = (&between + &within, treatment + 2);
        let moments = all.column(last).to_owned();
        for column in [last].into_iter().chain((!has_carryover).then_some(treatment + 1)) {
            all.row_mut(column).fill(0.0);
            all.column_mut(column).fill(0.0);
        }
        let sizes = &all.diag() + all[(treatment, treatment)];
        let inverse = inverse(&all, &sizes).filter(|own| !is_dropped(own, &sizes, treatment));
        let mut inverse = inverse.filter(|_| !self.has_one_schedule()).ok_or_else(|| self.confounded())?;
        inverse[(last, last)] = 0.0;
        let mut slopes = inverse.dot(&moments);
        let common = std::mem::take(&mut slopes[treatment]);
        let outcomes = Vec::from_iter(y.iter().zip(self.combine(&slopes)).map(|(y, shared)| y - shared));
        let trace = |products: &Array2<f64>| (&inverse * products).sum();
        let (spent, units) = ([(trace(&between) - 1.0).max(0.0), trace(&within)], series.paired.len() as f64);
        let df = units - 1.0 - spent[0];
        ensure!(df > 0.99, Data, "{units} units are too few to take out so many periods and covariates");

        let contrasts = series.contrasts(&outcomes);
        let squares = series.paired.iter().zip(&contrasts).map(|(&unit, own)| weight(unit) * (own - common).powi(2));
        let scale = squares.sum::<f64>() / df;
        // That of a combination of the slopes: the larger of the model's and the sandwich's over units.
        let variance = |combination: &Array1<f64>| {
            let levers = inverse.dot(combination);
            let pulls = self.combine(&levers);
            let influence = |unit: usize| {
                let means = series.means(unit, &outcomes);
                let rows = series.of(unit).iter().map(|&row| pulls[row] * (outcomes[row] - means[series.arm(row)]));
                let own = weight(unit) * series.contrast(unit, &pulls) * (means[1] - means[0] - common);
                rows.sum::<f64>() + if own.is_nan() { 0.0 } else { own }
            };
            let sandwich = (0..series.sizes.len()).map(|unit| influence(unit).powi(2)).sum::<f64>() * units / df;
            sandwich.max(scale * levers.dot(combination))
        };
        let carryover = (has_carryover && !is_dropped(&inverse, &sizes, treatment + 1)).then(|| {
            let own = Array1::from_shape_fn(last + 1, |column| f64::from(column == treatment + 1));
            Mean { value: slopes[treatment + 1], standard_error: variance(&own).sqrt(), df }
        });
        (centre[treatment], centre[last]) = (0.0, 0.0);
        let value = mean(contrasts.iter().copied());
        let scatter = contrasts.iter().map(|own| (own - value).powi(2)).sum::<f64>() / df;
        let doubt = variance(&centre);
        let average = Mean { value, standard_error: (scatter / units + doubt).sqrt(), df };
        Ok(Adjusted { outcomes, spent, average, doubt, carryover })
    }

    /// Each paired unit's share of rows that follow the treatment, and its level without the treatment.
    pub fn levels(&self, adjusted: &Adjusted) -> [Vec<f64>; 2] {
        let over = |unit: usize, values: &[f64]| mean(gather(values, self.series.of(unit)));
        let level = |unit: usize| mean(self.series.means(unit, &adjusted.outcomes));
        let paired = || self.series.paired.iter();
        [paired().map(|&unit| over(unit, &self.previous)).collect(), paired().map(|&unit| level(unit)).collect()]
    }
}
