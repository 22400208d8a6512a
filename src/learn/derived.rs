//! Columns made from the covariates, for what trees learn badly: categories of many levels, and products.

use std::borrow::Cow;
use std::sync::Arc;

use super::data::terms::{Form, Term, Terms};
use super::linear::ridge::Solver;
use super::linear::vector::dot;
use super::plan::limits;
use super::{Features, Kind, Training};
use crate::Result;
use crate::base::stats::{mean, variance};

const MOST_FACTORS: usize = 30;
const MOST_PRODUCTS: usize = 6;
/// A standardized factor is held within this distance of 0, so that a few rows cannot make a product.
const REACH: f64 = 3.5;

#[derive(Debug)]
pub(crate) enum Derived {
    /// A number for each level of a category, and last one for a missing value or a level not seen.
    ByLevel {
        column: usize,
        values: Vec<f32>,
    },
    Product(Term, Term),
}

impl Derived {
    fn values(&self, x: &Features) -> Arc<[f32]> {
        match self {
            Self::ByLevel { column, values } => {
                x.columns[*column].iter().map(|&code| values[level(code, values.len())]).collect()
            }
            Self::Product(a, b) => factor(a, x).zip(factor(b, x)).map(|(a, b)| a * b).collect(),
        }
    }
}

fn level(code: f32, slots: usize) -> usize {
    if code.is_nan() { slots - 1 } else { code as usize }
}

fn factor(term: &Term, x: &Features) -> impl Iterator<Item = f32> {
    term.values(x).map(|value| value.clamp(-REACH, REACH) as f32)
}

/// The columns to add, and the categories that they replace.
#[derive(Debug, Default)]
pub(crate) struct Expansion {
    pub added: Vec<Derived>,
    pub replaced: Vec<usize>,
}

impl Expansion {
    /// Returns also the training rows with the new columns, unless there are none. No row's own targets
    /// are in its level means.
    pub fn fit(training: &Training, targets: &[&[f32]], has_products: bool) -> Result<(Self, Option<Training>)> {
        let x = &training.x;
        let (replaced, kept): (Vec<usize>, Vec<usize>) = (0..x.columns.len()).partition(|&j| has_many_levels(x, j));
        if x.rows < limits::FEWEST_TO_DERIVE || replaced.is_empty() && !has_products {
            return Ok((Self::default(), None));
        }
        let rows: Vec<usize> = (0..training.blocks.cut(limits::SEARCH_ROWS)).collect();
        let first = training.with(x.select(&rows).select_columns(&kept), &rows);
        let (mut added, mut columns) = (Vec::new(), Vec::<Arc<[f32]>>::new());
        for y in targets {
            let mut design = Terms::strongest(&first.x, y, 2 * MOST_FACTORS);
            let (solver, y) = (Solver::validated(&design, &first)?, y.iter().map(|&y| f64::from(y)));
            let ridge = solver.solve(y.clone(), None);
            design.0.iter_mut().for_each(|term| term.column = kept[term.column]);
            let mut errors: Vec<f64> = y.zip(design.combine(x, &ridge.line)).map(|(y, fit)| y - fit).collect();
            for &column in &replaced {
                let effects = LevelEffects::new(training, column, &errors);
                for (values, held_out) in effects.iter().flat_map(LevelEffects::columns) {
                    added.push(Derived::ByLevel { column, values });
                    columns.push(Arc::from(held_out));
                }
                if effects.is_some() {
                    errors
                        .iter_mut()
                        .zip(&*columns[columns.len() - 2])
                        .for_each(|(e, &effect)| *e -= f64::from(effect));
                }
            }
            let found = has_products.then(|| products(&design, &ridge.line.slopes, &training.select(&rows), &errors));
            for (a, b) in found.into_iter().flatten() {
                added.push(Derived::Product(a.clone(), b.clone()));
                columns.push(added[added.len() - 1].values(x));
            }
        }
        let expansion = Self { added, replaced };
        let all = || (0..x.rows).collect::<Vec<_>>();
        let expanded = (!expansion.is_empty()).then(|| training.with(expansion.join(x, columns), &all()));
        Ok((expansion, expanded))
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.replaced.is_empty()
    }

    pub fn apply<'a>(&self, x: &'a Features) -> Cow<'a, Features> {
        if self.is_empty() {
            return Cow::Borrowed(x);
        }
        Cow::Owned(self.join(x, self.added.iter().map(|derived| derived.values(x)).collect()))
    }

    fn join(&self, x: &Features, added: Vec<Arc<[f32]>>) -> Features {
        let mut x = x.select_columns(&(0..x.columns.len()).filter(|j| !self.replaced.contains(j)).collect::<Vec<_>>());
        x.kinds.extend(added.iter().map(|_| Kind::Number));
        x.columns.extend(added);
        x
    }
}

/// Whether a category has more levels than a tree has bins, or too few rows in each for splits to sort them out.
fn has_many_levels(x: &Features, column: usize) -> bool {
    matches!(x.kinds[column], Kind::Category { levels } if levels > 255 || levels > 30 && x.rows < 30 * levels)
}

/// The one-way random effects model of errors by level.
struct LevelEffects<'a> {
    training: &'a Training,
    levels: Vec<usize>,
    errors: &'a [f64],
    /// Each level's number of rows and sum of errors.
    totals: Vec<(f64, f64)>,
    /// The variance within levels over that between them: the number of rows that the prior is worth.
    prior_rows: f64,
}

impl<'a> LevelEffects<'a> {
    /// `None` if the levels differ no more than noise would make them.
    fn new(training: &'a Training, column: usize, errors: &'a [f64]) -> Option<Self> {
        let Kind::Category { levels: known } = training.x.kinds[column] else { return None };
        let levels: Vec<usize> = training.x.columns[column].iter().map(|&code| level(code, known + 1)).collect();
        let mut totals = vec![(0.0, 0.0); known + 1];
        levels.iter().zip(errors).for_each(|(&k, error)| totals[k] = (totals[k].0 + 1.0, totals[k].1 + error));
        // The analysis of variance, by the method of moments.
        let (n, seen) = (errors.len() as f64, || totals.iter().filter(|total| total.0 > 0.0));
        let groups = seen().count() as f64;
        let explained = seen().map(|(count, sum)| sum * sum / count).sum::<f64>() - n * mean(errors.to_vec()).powi(2);
        let within = ((n - 1.0) * variance(errors) - explained).max(1e-9) / (n - groups);
        let typical_size = (n - seen().map(|(count, _)| count * count).sum::<f64>() / n) / (groups - 1.0);
        let between = (explained / (groups - 1.0) - within) / typical_size;
        let doubt = within * (2.0 / (groups - 1.0) + 2.0 / (n - groups)).sqrt() / typical_size;
        (between > doubt).then(|| Self { training, levels, errors, totals, prior_rows: within / between })
    }

    /// A level's posterior mean, and the log of the factor by which doubt about it raises the variance of an error.
    fn posterior(&self, (count, sum): (f64, f64)) -> [f32; 2] {
        let rows = count + self.prior_rows;
        [(sum / rows) as f32, rows.recip().ln_1p() as f32]
    }

    /// For both parts of the posterior: its value by level, and by training row from the other folds.
    fn columns(&self) -> [(Vec<f32>, Vec<f32>); 2] {
        let mut held_out = Vec::with_capacity(self.levels.len());
        for fold in self.training.blocks.folds(20) {
            let mut rest = self.totals.clone();
            for row in fold.clone() {
                let (count, sum) = rest[self.levels[row]];
                rest[self.levels[row]] = (count - 1.0, sum - self.errors[row]);
            }
            held_out.extend(fold.map(|row| self.posterior(rest[self.levels[row]])));
        }
        let by_level = |k: usize| self.totals.iter().map(|&total| self.posterior(total)[k]).collect();
        [0, 1].map(|k| (by_level(k), held_out.iter().map(|parts| parts[k]).collect()))
    }
}

/// The pairs of terms whose products go with the errors of a linear fit more than a search through noise would find.
fn products<'a>(design: &'a Terms, slopes: &[f64], first: &Training, errors: &[f64]) -> Vec<(&'a Term, &'a Term)> {
    let mut terms: Vec<(&Term, f64)> = design.0.iter().zip(slopes.iter().map(|slope| slope.abs())).collect();
    terms.sort_by(|a, b| b.1.total_cmp(&a.1));
    terms.truncate(MOST_FACTORS);
    let factors: Vec<Vec<f32>> = terms.iter().map(|(term, _)| factor(term, &first.x).collect()).collect();
    let is_number = |k: usize| matches!(terms[k].0.form, Form::Value { .. });
    let pairs = (0..terms.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
    let pairs: Vec<_> =
        pairs.filter(|&(a, b)| terms[a].0.column != terms[b].0.column || a == b && is_number(a)).collect();
    let threshold = 2.0 * (pairs.len() as f32 + 1.0).ln() + 4.0;

    let (n, centre) = (first.x.rows, mean(errors[..first.x.rows].iter().copied()));
    let mut errors: Vec<f32> = errors[..n].iter().map(|error| (error - centre) as f32).collect();
    let (ones, mut product, mut pulls) = (vec![1.0; n], vec![0.0; n], vec![0.0; n]);
    // The squared score statistic with its sandwich variance, and the errors that the product leaves.
    let mut test = |(a, b): (usize, usize), errors: &mut [f32], removes: bool| {
        product.iter_mut().zip(&factors[a]).zip(&factors[b]).for_each(|((product, a), b)| *product = a * b);
        let level = dot(&product, &ones) / n as f32;
        product.iter_mut().for_each(|product| *product -= level);
        pulls.iter_mut().zip(&product).zip(&*errors).for_each(|((pull, product), error)| *pull = product * error);
        let noise = if first.blocks.is_clustered() {
            let of_unit = |unit| pulls[first.blocks.rows_of(unit..unit + 1)].iter().sum::<f32>().powi(2);
            (0..first.blocks.count()).map(of_unit).sum()
        } else {
            dot(&pulls, &pulls)
        };
        let pull = dot(&pulls, &ones);
        let statistic = pull * pull / noise.max(1e-12);
        if removes && statistic > threshold {
            crate::learn::linear::vector::add_scaled(errors, -pull / dot(&product, &product), &product);
        }
        statistic
    };
    let mut ranked: Vec<_> = pairs.into_iter().map(|pair| (test(pair, &mut errors, false), pair)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let kept =
        ranked.into_iter().take(4 * MOST_PRODUCTS).filter(|&(_, pair)| test(pair, &mut errors, true) > threshold);
    kept.take(MOST_PRODUCTS).map(|(_, (a, b))| (terms[a].0, terms[b].0)).collect()
}
