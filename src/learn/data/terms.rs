//! Covariates as the centred and scaled columns of a linear model.

use std::sync::Arc;

use multiversion::multiversion;
use ndarray::{Array2, ShapeBuilder, aview1};

use super::bins::frequent_levels;
use crate::base::stats::{correlation, mean, variance};
use crate::learn::plan::limits;
use crate::learn::{Features, Kind};

/// Past this many terms, those least correlated with the target are left out.
const MOST_TERMS: usize = 400;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    /// The number, held within a range. A missing value counts as the mean.
    Value {
        lowest: f64,
        highest: f64,
    },
    IsGap,
    IsLevel(f32),
}

#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub column: usize,
    pub form: Form,
    pub centre: f64,
    pub scale: f64,
}

impl Term {
    /// Those that the values of one covariate give.
    fn all_of(column: usize, values: &[f32], kind: Kind) -> Vec<Self> {
        let indicator = |form, count: usize| {
            let term = Self { column, form, centre: count as f64 / values.len() as f64, scale: 2.0 };
            (count >= 2 && count < values.len()).then_some(term)
        };
        let mut present: Vec<f64> = values.iter().filter(|value| !value.is_nan()).map(|&value| value.into()).collect();
        let mut terms = Vec::from_iter(indicator(Form::IsGap, values.len() - present.len()));
        if let Kind::Category { levels } = kind {
            let frequent = frequent_levels(values, levels).into_iter().take(MOST_TERMS);
            terms.extend(frequent.filter_map(|(code, count)| indicator(Form::IsLevel(code as f32), count)));
            return terms;
        }
        // A far outlier would have all the leverage, and its held-out error alone would choose the penalty.
        let fence = crate::learn::fence(&present);
        present.iter_mut().for_each(|value| *value = fence.clamp(*value));
        let (lowest, highest) = present.iter().fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
        if lowest < highest {
            let (centre, scale) = (mean(present.iter().copied()), 1.0 / variance(&present).sqrt());
            terms.push(Self { column, form: Form::Value { lowest, highest }, centre, scale });
        }
        terms
    }

    #[inline(always)]
    fn of(&self, value: f32) -> f64 {
        let raw = match self.form {
            Form::Value { .. } if value.is_nan() => self.centre,
            Form::Value { lowest, highest } => {
                // Unlike `max` and `min`, which look out for NaN, each of these is one instruction.
                let raised = if f64::from(value) > lowest { f64::from(value) } else { lowest };
                if raised < highest { raised } else { highest }
            }
            Form::IsGap => value.is_nan().into(),
            Form::IsLevel(code) => (value == code).into(),
        };
        (raw - self.centre) * self.scale
    }

    pub fn at(&self, x: &Features, row: usize) -> f64 {
        self.of(x.columns[self.column][row])
    }

    pub(in crate::learn) fn values(&self, x: &Features) -> impl Iterator<Item = f64> {
        x.columns[self.column].iter().map(|&value| self.of(value))
    }

    /// The sum of its values, each times its row's weight.
    pub fn dot(&self, x: &Features, weights: &[f64]) -> f64 {
        let of_batch = |(raw, weights): (&[f32], &[f64])| {
            let mut values = [0.0; Features::BATCH];
            add_term(&mut values, 1.0, self, raw);
            aview1(&values[..raw.len()]).dot(&aview1(weights))
        };
        x.columns[self.column].chunks(Features::BATCH).zip(weights.chunks(Features::BATCH)).map(of_batch).sum()
    }
}

/// Adds a multiple of a term, from the `raw` values of its covariate.
#[multiversion(targets("x86_64+avx2"))]
fn add_term(sums: &mut [f64], factor: f64, term: &Term, raw: &[f32]) {
    let (rows, add) = (sums.iter_mut().zip(raw), |(sum, &value): (&mut f64, &f32)| *sum += factor * term.of(value));
    // A loop in which the form is known vectorizes.
    match term.form {
        Form::Value { .. } => rows.for_each(add),
        Form::IsLevel(_) => rows.for_each(add),
        Form::IsGap => rows.for_each(add),
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Terms(pub Vec<Term>);

impl Terms {
    /// Numbers get variance 1 and are held within their training range, less far outliers. All indicators get the scale
    /// that gives an even one variance 1, so that a penalty treats the levels of a category alike.
    pub fn fit(x: &Features, target: &[f32]) -> Self {
        Self::strongest(x, target, MOST_TERMS)
    }

    /// The `most` terms that are most correlated with the target.
    pub fn strongest(x: &Features, target: &[f32], most: usize) -> Self {
        let of_column = |(column, (values, &kind)): (usize, (&Arc<[f32]>, &Kind))| {
            let values = &values[..values.len().min(limits::SAMPLE_ROWS)];
            x.memo.of(("terms", column, kind), &[values], || Term::all_of(column, values, kind))
        };
        let mut terms = Vec::from_iter(x.columns.iter().zip(&x.kinds).enumerate().flat_map(of_column));
        if terms.len() > most {
            let target: Vec<f64> = target.iter().take(x.rows.min(20_000)).map(|&y| y.into()).collect();
            let strength =
                |term: &Term| correlation(&term.values(x).take(target.len()).collect::<Vec<_>>(), &target).abs();
            let mut ranked: Vec<(f64, Term)> = terms.into_iter().map(|term| (strength(&term), term)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            terms = ranked.into_iter().take(most).map(|(_, term)| term).collect();
        }
        Self(terms)
    }

    /// Terms for too few rows to scale by: every number in its own units, and every level. A missing value counts as
    /// the mean of those rows, or as 0 if they have none. An unseen level arrives as a missing value, and so has a term
    /// of its own like a level seen once.
    pub fn raw(few: &Features) -> Self {
        let of_column = |(column, kind): (usize, &Kind)| {
            let term = |form, centre| Term { column, form, centre, scale: 1.0 };
            let present = few.columns[column].iter().filter(|value| !value.is_nan()).map(|&value| value.into());
            let mut terms = match *kind {
                Kind::Number => vec![term(Form::Value { lowest: f64::MIN, highest: f64::MAX }, mean(present))],
                Kind::Category { levels } => (0..levels).map(|code| term(Form::IsLevel(code as f32), 0.0)).collect(),
            };
            terms.push(term(Form::IsGap, 0.0));
            terms
        };
        Self(few.kinds.iter().enumerate().flat_map(of_column).take(MOST_TERMS).collect())
    }

    /// The same terms, free to leave the training range.
    pub fn unbounded(mut self) -> Self {
        for term in &mut self.0 {
            if let Form::Value { lowest, highest } = &mut term.form {
                (*lowest, *highest) = (f64::MIN, f64::MAX);
            }
        }
        self
    }

    pub fn terms(&self) -> usize {
        self.0.len()
    }

    /// The covariate behind each term.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|term| term.column)
    }

    /// How many rows a linear model needs at most: more would cost memory and change little.
    pub fn enough_rows(&self) -> usize {
        (2_000_000 / self.terms().max(1)).max(50 * self.terms())
    }

    /// The terms of the first `rows` rows, stored column by column.
    pub fn matrix(&self, x: &Features, rows: usize) -> Array2<f64> {
        let mut values = vec![0.0; rows * self.terms()];
        for (values, term) in values.chunks_mut(rows.max(1)).zip(&self.0) {
            add_term(values, 1.0, term, &x.columns[term.column][..rows]);
        }
        Array2::from_shape_vec((rows, self.terms()).f(), values).expect("every term has a value in every row")
    }

    /// Each row's linear combination. A row's sum has the same bits whichever rows come with it.
    pub fn combine(&self, x: &Features, line: &Line) -> Vec<f64> {
        let mut sums = vec![line.intercept; x.rows];
        for (k, sums) in sums.chunks_mut(Features::BATCH).enumerate() {
            for (term, &slope) in self.0.iter().zip(&line.slopes).filter(|(_, slope)| **slope != 0.0) {
                add_term(sums, slope, term, &x.columns[term.column][k * Features::BATCH..]);
            }
        }
        sums
    }
}

/// The coefficients of a design's terms.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    pub intercept: f64,
    pub slopes: Vec<f64>,
}
