//! Weighted least squares, with what each row adds to the error of its first slopes.

use ndarray::{Array1, Array2, ArrayView1, Axis, concatenate};
use rayon::prelude::*;

use crate::base::sampler::Sampler;
use crate::estimands::influence::{Influence, Term};
use crate::estimands::least_squares::inverse;
use crate::estimands::strata::Source;
use crate::learn::Matrix;

const BATCH: usize = 2048;
/// A unit that a term fits alone would have no error to show.
const MOST_LEVERAGE: f64 = 0.9;

/// Lists are in the order of `rows`. A row of weight 0 takes no part.
pub(super) struct Regression<'a> {
    pub units: Sampler<'a>,
    pub rows: &'a [usize],
    pub weights: &'a [f64],
    pub y: &'a [f64],
}

pub(super) struct Projection {
    pub slopes: Array1<f64>,
    /// By row and leading term: the weight of the row's outcome in that slope.
    levers: Array2<f32>,
    pub residuals: Vec<f64>,
    /// The same, as large as if the row had been left out (HC3).
    pub errors: Vec<f64>,
    pub deviation: f64,
    /// The part of that which a cluster's rows do not share, and so which no contrast escapes.
    floor: f64,
    pub kurtosis: f64,
    spent: f64,
}

impl Regression<'_> {
    /// `fill` sets a row's terms, which begin as 0. There are `width` of them, and levers are kept for the `leading` ones.
    pub fn fit(&self, [leading, width]: [usize; 2], fill: &(dyn Fn(usize, &mut [f64]) + Sync)) -> Option<Projection> {
        let (count, weights, y) = (self.rows.len(), self.weights, self.y);
        let batches = Vec::from_iter(
            (0..count).step_by(BATCH).filter(|_| width > 0).map(|start| start..count.min(start + BATCH)),
        );
        let design = |places: &std::ops::Range<usize>| {
            let mut cells = vec![0.0; places.len() * width];
            let rows = places.clone().zip(cells.chunks_mut(width)).filter(|&(place, _)| weights[place] > 0.0);
            rows.for_each(|(place, terms)| fill(place, terms));
            let terms = Array2::from_shape_vec((places.len(), width), cells).expect("every row has every term");
            (&terms * &ArrayView1::from(&weights[places.clone()]).insert_axis(Axis(1)), terms)
        };
        let seen = |place: usize| if weights[place] > 0.0 { y[place] } else { 0.0 };
        let sums = |places: &std::ops::Range<usize>| {
            let (weighted, terms) = design(places);
            (weighted.t().dot(&terms), weighted.t().dot(&Array1::from_iter(places.clone().map(seen))))
        };
        let sums: Vec<_> = batches.par_iter().map(sums).collect();
        let (products, pulls) = sums.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
        let inverse = inverse(&products, &products.diag().mapv(|size| if size > 0.0 { size } else { 1.0 }))?;
        let slopes = inverse.dot(&pulls);

        let of_batch = |places: &std::ops::Range<usize>| {
            let (weighted, terms) = design(places);
            let (levers, residuals) =
                (weighted.dot(&inverse), Array1::from_iter(places.clone().map(seen)) - terms.dot(&slopes));
            (levers.part(.., ..leading).mapv(|lever| lever as f32), (residuals, (levers * terms).sum_axis(Axis(1))))
        };
        let (levers, (residuals, leverages)): (Vec<_>, (Vec<_>, Vec<_>)) = batches.par_iter().map(of_batch).unzip();
        let levers = concatenate(Axis(0), &Vec::from_iter(levers.iter().map(Array2::view))).ok()?;
        let [residuals, mut leverages] = [residuals, leverages].map(|all| Vec::from_iter(all.into_iter().flatten()));
        let mut errors =
            Vec::from_iter(residuals.iter().zip(&leverages).map(|(own, h)| own / (1.0 - h.min(MOST_LEVERAGE))));
        let own = self.units.is_clustered().then(|| self.restore_clusters(&mut errors, &mut leverages, &inverse, fill));
        let total: f64 = weights.iter().sum();
        let average = |values: &[f64], term: &dyn Fn(f64) -> f64| {
            weights.iter().zip(values).map(|(weight, &value)| weight * term(value)).sum::<f64>() / total
        };
        let deviation = average(&errors, &|error| error * error).sqrt();
        let kurtosis = average(&errors, &|error| (error / deviation).powi(4)).max(1.0);
        let floor = own.map_or(deviation, |own| average(&own, &|error| error * error).sqrt());
        let spent = average(&leverages, &|leverage| leverage).min(0.5);
        deviation.is_finite().then_some(Projection {
            slopes,
            levers,
            residuals,
            errors,
            deviation,
            floor,
            kurtosis,
            spent,
        })
    }

    /// Gives each cluster's mean error back what the fit took of it (CR2), and its rows the leverage of a shift in them all.
    /// Returns the errors less those means.
    fn restore_clusters(
        &self,
        errors: &mut [f64],
        leverages: &mut [f64],
        inverse: &Array2<f64>,
        fill: &dyn Fn(usize, &mut [f64]),
    ) -> Vec<f64> {
        let mut own = errors.to_vec();
        let unit = |&place: &usize| self.units.unit_of(self.rows[place]);
        let mut places = Vec::from_iter((0..self.rows.len()).filter(|&place| self.weights[place] > 0.0));
        places.sort_by_key(unit);
        for members in places.chunk_by(|a, b| unit(a) == unit(b)).filter(|members| members.len() > 1) {
            let (mut sums, mut total) = (Array1::zeros(inverse.nrows()), 0.0);
            for &place in members {
                let mut terms = vec![0.0; inverse.nrows()];
                fill(place, &mut terms);
                sums.scaled_add(self.weights[place], &Array1::from(terms));
                total += self.weights[place];
            }
            let shared: f64 = sums.dot(&inverse.dot(&sums)) / total;
            let level = members.iter().map(|&place| self.weights[place] * errors[place]).sum::<f64>() / total;
            for &place in members {
                own[place] -= level;
                errors[place] += level * ((1.0 - shared.min(MOST_LEVERAGE)).sqrt().recip() - 1.0);
                leverages[place] = leverages[place].max(shared);
            }
        }
        own
    }
}

impl Projection {
    /// Each row's weight in this combination of the leading slopes.
    pub fn levers(&self, combination: &[f64]) -> Vec<f64> {
        let of_row = |own: ArrayView1<f32>| own.iter().zip(combination).map(|(&own, part)| f64::from(own) * part).sum();
        self.levers.rows().into_iter().map(of_row).collect()
    }

    /// An estimate whose error is that of the rows' outcomes under these `levers`, plus what `sampled` gives each place.
    pub fn influence(&self, value: f64, rows: &[usize], levers: &[f64], sampled: impl Fn(usize) -> f64) -> Influence {
        let term = |(place, (&row, lever)): (usize, (&usize, &f64))| Term {
            source: Source::row(row),
            value: lever * self.errors[place] + sampled(place),
            spread: lever * self.floor,
        };
        let terms = rows.iter().zip(levers).enumerate().map(term).collect();
        Influence { value, terms, kurtosis: self.kurtosis, spent: self.spent }
    }
}
