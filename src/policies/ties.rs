//! Identical rows share a coin, so a saved rule treats all of them or none, which may break its limit.

use super::market::{Cutoff, Limit, Market, Whom};
use super::saved::{Cates, Chooser, Rule, Subjects};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::percent;
use crate::learn::plan::limits;

/// A limit that is kept on average may be missed by this share of it, by three standard errors, or by this many rows.
const SLACK: f64 = 0.05;
const FEW_ROWS: f64 = 10.0;

/// The rows that share their coin with another, in a sample of this `size`.
#[derive(Default)]
pub(crate) struct Twins {
    pub rows: Vec<usize>,
    size: usize,
}

impl Rule {
    /// That of the rule over all arms, if its coin decides for anyone.
    fn tied_cutoff(&self) -> Option<Cutoff> {
        let Chooser::Cutoff(cutoff) = self.choosers.last()? else { return None };
        Some(*cutoff).filter(|cutoff| cutoff.tied > 0.0)
    }

    /// None count where no coin decides, or where these very rows set the cutoff.
    pub fn twins(&self, subjects: &Subjects, rows: &[usize]) -> Twins {
        if self.tied_cutoff().is_none() || subjects.whom == Whom::These {
            return Twins::default();
        }
        let sample = subjects.seed.child("twins").sample(rows, limits::SAMPLE_ROWS);
        let mut coins = Vec::from_iter(sample.iter().map(|&row| (subjects.coin(row).to_bits(), row)));
        coins.sort_unstable();
        let shared = coins.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1);
        Twins { rows: shared.flatten().map(|&(_, row)| row).collect(), size: sample.len() }
    }

    /// Holds what the twins use of the limit against what they would use with a coin each.
    pub fn unsplit_ties(&self, subjects: &Subjects, cates: Cates, twins: &Twins) -> Option<Warning> {
        let cutoff = self.tied_cutoff()?;
        let swings = |_, market: Market| {
            let usage = |row: usize, coin: f64| match market.choose(row, Cutoff { coin, ..cutoff }) {
                0 => 0.0,
                arm => Limit::usage(self.limit, subjects.costs.of(arm, row)),
            };
            let swings = twins.rows.iter().map(|&row| (row, usage(row, 1.0) - usage(row, 0.0)));
            Vec::from_iter(swings.filter(|&(_, swing)| swing > 0.0))
        };
        let tied = self.each_market(subjects, cates, swings).pop().filter(|tied| !tied.is_empty())?;
        let luck = |&(row, swing): &(usize, f64)| swing * (f64::from(subjects.coin(row) < cutoff.coin) - cutoff.coin);
        // In rows, each of which uses as much as a tied one.
        let unit = crate::base::stats::mean(tied.iter().map(|&(_, swing)| swing));
        let (excess, planned) =
            (tied.iter().map(luck).sum::<f64>() / unit, Limit::allowance(self.limit, twins.size as f64) / unit);
        let share = tied.len() as f64 / twins.size as f64;
        let message = format!(
            "{} of the rows tie for the last of the budget, and identical rows can only be treated all alike. So the rule would use {} {} than the budget allows.",
            percent(share),
            percent((excess.abs() / planned * 100.0).round() / 100.0),
            if excess > 0.0 { "more" } else { "less" }
        );
        let remedy =
            "Name a column that tells the rows apart in `id`, or give `budget` or `spend` for these very rows.";
        (excess.abs() > (SLACK * planned).max(3.0 * planned.sqrt()).max(FEW_ROWS))
            .then(|| WarningKind::UnsplitTies.warn(share, message, remedy).stopping(true))
    }
}
