//! The tables of `generate` and `simulate`.

use super::Table;
use super::results::{Batch, Copies, Identified, Tabular};
use crate::simulate::synthetic::DesignColumn;
use crate::simulate::{Comparison, Performance, Synthetic};
use crate::study::Values;

impl Synthetic {
    /// What an analyst would see: the covariates, `treatment`, `outcome` and any columns of the design.
    pub fn to_table(&self) -> Table {
        Observed(self).batch(0..self.treated.len())
    }

    /// What only a simulation knows: each `row`'s `propensity`, `y0`, `y1` and `ite`.
    pub fn truth_table(&self) -> Table {
        Identified(&Hidden(self), &Copies::default()).batch(0..self.treated.len())
    }
}

impl Comparison {
    /// A row for each method and target.
    pub fn to_table(&self) -> Table {
        self.batch(0..self.rows())
    }
}

/// What an analyst would see of a synthetic study.
pub(crate) struct Observed<'a>(pub &'a Synthetic);

impl Tabular for Observed<'_> {
    fn rows(&self) -> usize {
        self.0.treated.len()
    }

    fn fill(&self, batch: &mut Batch) {
        let (study, rows) = (self.0, batch.rows.clone());
        for (name, values) in &study.covariates.columns {
            match values {
                Values::Numbers(numbers) if study.over_time().is_some() => {
                    batch.counts(name, rows.clone().map(|row| Some(numbers[row] as i64)))
                }
                Values::Numbers(numbers) | Values::Dates(numbers) => {
                    batch.numbers(name, rows.clone().map(|row| Some(numbers[row])))
                }
                Values::Labels(labels) => batch.text(name, rows.clone().map(|row| labels.name(row))),
            }
        }
        match study.doses() {
            [] => batch.counts("treatment", rows.clone().map(|row| Some(study.arm(row) as i64))),
            doses => batch.numbers("dose", rows.clone().map(|row| Some(doses[row]))),
        }
        batch.numbers("outcome", rows.clone().map(|row| study.observed(row)));
        for (name, column) in study.design_columns() {
            match column {
                DesignColumn::Counts(count) => batch.counts(name, rows.clone().map(|row| Some(count(row) as i64))),
                DesignColumn::Numbers(values) => batch.numbers(name, rows.clone().map(|row| Some(values[row]))),
            }
        }
    }
}

/// What only a simulation knows.
pub(crate) struct Hidden<'a>(pub &'a Synthetic);

impl Tabular for Hidden<'_> {
    fn rows(&self) -> usize {
        self.0.treated.len()
    }

    fn fill(&self, batch: &mut Batch) {
        let (study, rows) = (self.0, batch.rows.clone());
        for (name, values) in [("propensity", &study.propensity), ("y0", &study.y0), ("y1", &study.y1)] {
            batch.numbers(name, rows.clone().map(|row| Some(values[row])));
        }
        batch.numbers("ite", rows.map(|row| Some(study.y1[row] - study.y0[row])));
    }
}

impl Tabular for Comparison {
    fn rows(&self) -> usize {
        self.results.len()
    }

    fn fill(&self, batch: &mut Batch) {
        let results = &self.results[batch.rows.clone()];
        batch.text("method", results.iter().map(|result| Some(&result.method)));
        batch.text("target", results.iter().map(|result| Some(result.target.to_string())));
        let mut column =
            |name: &str, value: &dyn Fn(&Performance) -> Option<f64>| batch.numbers(name, results.iter().map(value));
        column("coverage", &|result| Some(result.coverage));
        column("coverage_error", &|result| result.coverage_error);
        column("mean_width", &|result| result.mean_width);
        column("width_ratio", &|result| result.width_ratio);
        column("unbounded_share", &|result| Some(result.unbounded_share));
        column("worst_slab", &|result| result.worst_slab);
        (0..10).for_each(|k| column(&format!("variance_decile_{}", k + 1), &|result| result.by_variance[k]));
        (0..10).for_each(|k| column(&format!("effect_decile_{}", k + 1), &|result| result.by_effect[k]));
        column("cate_rmse", &|result| result.cate_rmse);
    }
}
