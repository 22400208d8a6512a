//! Covariates as learners see them.

use std::sync::Arc;

use ndarray::Array2;
use rayon::prelude::*;

use super::memo::Memo;
use crate::base::stats::gather;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Number,
    /// Values are codes in `0..levels`.
    Category {
        levels: usize,
    },
}

/// Columns of equal length, in which NaN is a missing value. Clones share them.
#[derive(Clone, Debug)]
pub(crate) struct Features {
    pub rows: usize,
    pub kinds: Vec<Kind>,
    pub columns: Vec<Arc<[f32]>>,
    /// Whatever is made of these features inherits it.
    pub memo: Memo,
}

impl Features {
    pub fn new(rows: usize, kinds: Vec<Kind>, columns: Vec<Arc<[f32]>>) -> Self {
        Self { rows, kinds, columns, memo: Memo::default() }
    }

    /// Without a column.
    pub fn none(rows: usize) -> Self {
        Self::new(rows, Vec::new(), Vec::new())
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let per_task = if rows.len() > 20_000 { 1 } else { usize::MAX };
        let of = |column: &Arc<[f32]>| rows.iter().map(|&row| column[row]).collect();
        let columns = self.columns.par_iter().with_min_len(per_task).map(of).collect();
        Self { rows: rows.len(), kinds: self.kinds.clone(), columns, memo: self.memo.clone() }
    }

    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let kept = columns.iter().map(|&j| self.columns[j].clone()).collect();
        Self { rows: self.rows, kinds: gather(&self.kinds, columns), columns: kept, memo: self.memo.clone() }
    }

    /// With more numbers for each row, from the start of each of `columns`.
    pub fn beside(mut self, columns: &[&[f64]]) -> Self {
        for values in columns {
            self.columns.push(values[..self.rows].iter().map(|&value| value as f32).collect());
            self.kinds.push(Kind::Number);
        }
        self
    }

    /// The rows of `self`, then those of `other`.
    pub fn stacked(&self, other: &Self) -> Self {
        let columns = self.columns.iter().zip(&other.columns).map(|(a, b)| [&a[..], &b[..]].concat().into()).collect();
        Self { rows: self.rows + other.rows, kinds: self.kinds.clone(), columns, memo: self.memo.clone() }
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.columns.iter().map(move |column| f64::from(column[row]))
    }

    pub fn to_array(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.rows, self.columns.len()), |(row, j)| self.columns[j][row].into())
    }

    /// Applies `work` to the rows in batches that fit the cache, in parallel, and joins the results in order.
    pub fn in_batches<T: Send>(&self, rows: &[usize], work: impl Fn(&Self) -> Vec<T> + Sync) -> Vec<T> {
        rows.par_chunks(Self::BATCH).flat_map_iter(|batch| work(&self.select(batch))).collect()
    }

    pub fn try_in_batches<T: Send>(
        &self,
        rows: &[usize],
        work: impl Fn(&Self) -> crate::Result<Vec<T>> + Sync,
    ) -> crate::Result<Vec<T>> {
        let batches: crate::Result<Vec<_>> =
            rows.par_chunks(Self::BATCH).map(|batch| work(&self.select(batch))).collect();
        let mut all = Vec::with_capacity(rows.len());
        batches?.into_iter().for_each(|batch| all.extend(batch));
        Ok(all)
    }

    pub const BATCH: usize = 1024;

    #[cfg(test)]
    pub fn numeric(columns: Vec<Vec<f32>>) -> Self {
        Self::new(columns[0].len(), vec![Kind::Number; columns.len()], columns.into_iter().map(Arc::from).collect())
    }
}
