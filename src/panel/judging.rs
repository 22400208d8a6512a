//! Takes waves through their backtests, their forecasts and their verdicts.

use rayon::prelude::*;

use super::backtest::Record;
use super::forecast::Forecast;
use super::pool::{Pool, served};
use super::verdicts::Verdicts;
use super::wave::Wave;
use super::{Panel, across_time, across_units};
use crate::{Result, Settings};

/// Forecasts are made this many at a time, and are then added up in their order and dropped.
const AT_ONCE: usize = 16;
/// Each wave gets between so many backtests, and fewer as the waves are more, since their evidence is pooled.
const BACKTESTS: [usize; 2] = [3, 8];
const ENOUGH_BACKTESTS: usize = 100;

pub(super) struct Judging<'a> {
    panel: &'a Panel,
    pool: Pool<'a>,
    settings: &'a Settings,
}

impl<'a> Judging<'a> {
    /// For these waves, whose controls are any units but the `excluded`.
    pub fn new(panel: &'a Panel, waves: &[Wave], excluded: &[usize], settings: &'a Settings) -> Self {
        Self { panel, pool: Pool::new(panel, waves, excluded, settings), settings }
    }

    /// Across the controls if they are enough for an interval, and else across time if the past is long enough. Failing
    /// both, the intervals are unbounded. `None` if no period that counts has the fewest controls.
    fn forecast(&self, wave: &Wave) -> Result<Option<Forecast>> {
        let (panel, fewest, needed) = (self.panel, self.pool.fewest, self.settings.level().rows_needed());
        self.settings.progress.check()?;
        let controls = self.pool.controls(wave, needed);
        let serves = |fewest: usize| !served(panel, &controls, wave.counted().iter().copied(), fewest).is_empty();
        if !serves(needed)
            && serves(fewest)
            && let Some(forecast) = across_time::forecast(panel, wave, &controls, fewest)?
        {
            return Ok(Some(forecast));
        }
        let past = served(panel, &controls, wave.past.clone(), 1);
        let shares_past = |&unit: &usize| past.iter().any(|&period| panel.seen(unit, period).is_some());
        if !serves(fewest) || !wave.units.iter().all(shares_past) {
            return Ok(None);
        }
        let future = served(panel, &controls, wave.future.iter().copied(), fewest);
        across_units::forecast(panel, wave, controls, future, needed, &self.pool).map(Some)
    }

    /// Judges each wave that has controls, and hands on its position and its verdicts, in order.
    pub fn judge(&self, waves: &[Wave], widening: f64, mut take: impl FnMut(usize, Verdicts)) -> Result<()> {
        let stage = self.settings.progress.stage("forecasting", waves.len());
        let judge = |wave: &Wave| {
            let forecast = stage.run(1, || self.forecast(wave))?;
            Ok(forecast.map(|forecast| Verdicts::new(self.panel, wave, &forecast, widening, self.settings)))
        };
        for (chunk, some) in waves.chunks(AT_ONCE).enumerate() {
            let judged: Vec<Result<Option<Verdicts>>> = some.par_iter().with_max_len(1).map(judge).collect();
            for (k, verdicts) in judged.into_iter().enumerate() {
                verdicts?.into_iter().for_each(|verdicts| take(chunk * AT_ONCE + k, verdicts));
            }
        }
        Ok(())
    }

    /// Hands on each backtest's verdicts with the real start of its wave.
    pub fn backtest(&self, waves: &[Wave], mut take: impl FnMut(usize, &Verdicts)) -> Result<Record> {
        let most = (ENOUGH_BACKTESTS / waves.len().max(1)).clamp(BACKTESTS[0], BACKTESTS[1]);
        let (mut tags, mut moved, mut record) = (Vec::new(), Vec::new(), Record::default());
        for wave in waves {
            for (window, own) in wave.backtests(self.panel, most).into_iter().enumerate() {
                tags.extend(own.iter().map(|_| (wave.start, window)));
                moved.extend(own);
            }
        }
        self.judge(&moved, 1.0, |k, verdicts| {
            record.add(self.panel, tags[k].1, &verdicts);
            take(tags[k].0, &verdicts);
        })?;
        Ok(record)
    }
}
