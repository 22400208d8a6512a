//! A study's costs of treatment.

use super::costs::{Costs, Price};
use super::{Columns, Study};
use crate::Result;
use crate::base::error::ensure;
use crate::base::stats::share;

impl Costs {
    /// A column of what was spent on each subject gives their arm away, and any gain that followed from it would be false.
    pub fn check_not_spent(&self, study: &Study) -> Result<()> {
        let arms = study.by_arm(&study.cohort.enrolled());
        for (arm, need) in (1..).zip(&self.prices).filter_map(|(arm, price)| Some((arm, price.need()?))) {
            let paying = |rows: &[usize]| share(rows.iter().map(|&row| self.of(arm, row) != 0.0));
            ensure!(
                arms[0].len() < 10 || paying(&arms[0]) > 0.0 || paying(&arms[arm]) < 0.9,
                Data,
                "`cost`: the column '{}' is 0 for every control, but it must say what treating each subject would cost",
                need.name
            );
        }
        Ok(())
    }
}

impl Study {
    /// States costs that differ, in place of `Settings::cost`. `costs` is the name of one of the `columns`, or has a number
    /// or a name for each treated arm, as in `mail=0.2,call=fee`. New subjects then need those columns.
    pub fn with_costs(mut self, costs: &str, columns: &Columns) -> Result<Self> {
        super::columns::check_length("the costs", columns.rows, self.arm_of.len())?;
        let prices = Price::parse(costs, &self.arms.labels)?;
        let costs = Costs::read(&prices, columns, self.cohort.enrolled().into_iter())?;
        costs.check_not_spent(&self)?;
        self.costs = Some(costs);
        Ok(self)
    }

    /// Its own costs, or else the one for all.
    pub(crate) fn costs(&self, flat: Option<f64>) -> Costs {
        let treated = self.arm_count() - 1;
        self.costs.clone().unwrap_or_else(|| Costs {
            prices: vec![Price::Flat(flat.unwrap_or(0.0)); treated],
            values: vec![Vec::new(); treated],
        })
    }
}
