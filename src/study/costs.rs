//! What treating a subject costs: one number, a column, or one of those for each arm.

use super::{ColumnType, Columns, Need, label_finder};
use crate::base::error::ensure;
use crate::base::words::list;
use crate::{Error, Result};

/// Where one arm's cost comes from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Price {
    Flat(f64),
    Column(String),
}

/// The parts of `mail=0.2,call=fee`, or the one part of `fee`, each with its arm if it names one.
pub(crate) fn parts(text: &str) -> Vec<(Option<&str>, Price)> {
    let price = |text: &str| text.trim().parse().map_or_else(|_| Price::Column(text.trim().to_owned()), Price::Flat);
    let by_arm = |pairs: Vec<_>| pairs.into_iter().map(|(arm, cost)| (Some(arm), price(cost))).collect();
    super::lists::pairs(text).map_or_else(|| vec![(None, price(text))], by_arm)
}

impl Price {
    /// One for each of these arms but the first, which is the control.
    pub fn parse(text: &str, arms: &[String]) -> Result<Vec<Self>> {
        let (treated, find) = (&arms[1..], label_finder(arms));
        let mut prices = vec![None; treated.len()];
        for (arm, price) in parts(text) {
            ensure!(!matches!(price, Self::Flat(cost) if !cost.is_finite()), Settings, "`cost` must be finite");
            let Some(arm) = arm else { return Ok(vec![price; treated.len()]) };
            let unknown =
                || Error::Settings(format!("`cost`: '{arm}' is no treated arm; those are {}", list(treated, 12)));
            let Some(place) = find(arm).ok_or_else(unknown)?.checked_sub(1) else {
                ensure!(price == Self::Flat(0.0), Settings, "`cost` is what an arm costs beyond the control, '{arm}'");
                continue;
            };
            ensure!(prices[place].replace(price).is_none(), Settings, "`cost` names the arm '{arm}' twice");
        }
        let named = |(price, arm): (Option<Self>, &String)| {
            price.ok_or_else(|| Error::Settings(format!("`cost` leaves out the arm '{arm}'; give 0 if it is free")))
        };
        prices.into_iter().zip(treated).map(named).collect()
    }

    pub fn need(&self) -> Option<Need<'_>> {
        let Self::Column(name) = self else { return None };
        Some(Need { name, kind: ColumnType::Number, role: "the cost" })
    }
}

/// The costs of some rows.
#[derive(Clone, Debug)]
pub(crate) struct Costs {
    /// By treated arm.
    pub prices: Vec<Price>,
    /// By treated arm and row. Empty for a flat price.
    pub(super) values: Vec<Vec<f64>>,
}

impl Costs {
    /// Each of `rows` must have its costs.
    pub fn read(prices: &[Price], columns: &Columns, rows: impl Iterator<Item = usize> + Clone) -> Result<Self> {
        let read = |price: &Price| {
            let Some(need) = price.need() else { return Ok(Vec::new()) };
            let costs = columns.numbers(need)?;
            match rows.clone().find(|&row| costs[row].is_nan()) {
                Some(row) => Err(Error::value(need.name, row, "", "is missing, but every subject needs a cost")),
                None => Ok(costs.to_vec()),
            }
        };
        Ok(Self { prices: prices.to_vec(), values: prices.iter().map(read).collect::<Result<_>>()? })
    }

    /// The control is free.
    pub fn of(&self, arm: usize, row: usize) -> f64 {
        match arm.checked_sub(1).map(|place| (&self.prices[place], &self.values[place])) {
            None => 0.0,
            Some((Price::Flat(cost), _)) => *cost,
            Some((Price::Column(_), costs)) => costs[row],
        }
    }

    /// An amount can be spent only on what costs something, and nothing may pay it back.
    pub fn check_spendable(&self) -> Result<()> {
        let is_free = |price: &Price| *price == Price::Flat(0.0);
        ensure!(
            !self.prices.iter().all(is_free),
            Settings,
            "`spend` needs `cost`; for a share of subjects, use `budget`"
        );
        for (price, costs) in self.prices.iter().zip(&self.values) {
            match (price, costs.iter().position(|&cost| cost < 0.0)) {
                (Price::Column(name), Some(row)) => {
                    return Err(Error::value(name, row, costs[row], "is negative, which `spend` cannot allow for"));
                }
                (Price::Flat(cost), _) => ensure!(*cost >= 0.0, Settings, "`spend` needs a `cost` of 0 or more"),
                _ => {}
            }
        }
        Ok(())
    }
}
