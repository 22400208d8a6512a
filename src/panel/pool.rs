//! The units that may serve as controls, and those that a wave takes.

use std::sync::OnceLock;

use rand::Rng;

use super::Panel;
use super::grid::Course;
use super::wave::Wave;
use crate::Settings;
use crate::base::seed::Seed;

/// A wave takes this many controls for each of its units, and at least `ENOUGH_CONTROLS` while there are no more waves
/// than that. The work then grows with the number of treated units, however many waves they make.
const CONTROLS_PER_UNIT: usize = 20;
pub(super) const ENOUGH_CONTROLS: usize = 1000;
/// A variance needs the first number of controls, and is fair from the second on.
pub(super) const FEWEST_CONTROLS: usize = 3;
const FAIR_CONTROLS: usize = 9;

pub(super) struct Pool<'a> {
    panel: &'a Panel,
    /// In random order. Each wave takes a run of them.
    units: Vec<usize>,
    /// For each of those in turn, the `bits` of its untouched periods. A wave may have to look through most of them.
    seen: Vec<u64>,
    /// What the smallest wave takes.
    enough: usize,
    /// How many controls a period needs for an effect.
    pub fewest: usize,
    pub seed: Seed,
    course: OnceLock<Course>,
}

impl<'a> Pool<'a> {
    /// For some waves, of all units but the `excluded`, which are in order.
    pub fn new(panel: &'a Panel, waves: &[Wave], excluded: &[usize], settings: &Settings) -> Self {
        let units = Vec::from_iter((0..panel.units.len()).filter(|unit| excluded.binary_search(unit).is_err()));
        let (seed, share) = (settings.seed_for("panel"), CONTROLS_PER_UNIT * ENOUGH_CONTROLS / waves.len().max(1));
        // Ten controls beyond a cutoff steady it.
        let enough = share.min(ENOUGH_CONTROLS).max(10 * (settings.level().rows_needed() + 1));
        let (fewest, units) = (fewest(panel, waves, &units), seed.shuffled(&units));
        let seen = |&unit: &usize| bits(panel, (0..panel.onset(unit)).filter(|&t| panel.seen(unit, t).is_some()));
        Self {
            panel,
            fewest,
            seen: units.iter().flat_map(seen).collect(),
            units,
            enough,
            seed,
            course: OnceLock::new(),
        }
    }

    pub fn course(&self) -> &Course {
        self.course.get_or_init(|| Course::new(self.panel))
    }

    /// Those that can serve a wave in some period, or a random sample of them. Many come in random order.
    ///
    /// A control that never varied says nothing of a unit that did. Unless so many as `needed` are like units that never
    /// varied, those take any.
    pub fn controls(&self, wave: &Wave, needed: usize) -> Vec<usize> {
        let (panel, all) = (self.panel, self.units.len());
        let first = self.seed.nth(wave.units[0]).nth(wave.start).stream().random_range(0..all.max(1));
        let (past, future) = (bits(panel, wave.past.clone()), bits(panel, wave.future.iter().copied()));
        let is_seen = |&place: &usize| {
            let own = &self.seen[place * past.len()..];
            let among =
                |periods: &[u64]| periods.iter().zip(own).map(|(a, b)| (a & b).count_ones() as usize).sum::<usize>();
            among(&future) > 0 && among(&past) >= wave.past.len().min(2)
        };
        let take = |is_alike: bool| {
            let can_serve = |&unit: &usize| {
                panel.onset(unit) > wave.onset && (!is_alike || panel.varies(unit, wave.past.clone()) == wave.varies)
            };
            let units = (first..all).chain(0..first).filter(is_seen).map(|place| self.units[place]).filter(can_serve);
            Vec::from_iter(units.take(self.enough.max(CONTROLS_PER_UNIT * wave.units.len())))
        };
        let mut controls =
            Some(take(true)).filter(|alike| wave.varies || alike.len() >= needed).unwrap_or_else(|| take(false));
        if controls.len() <= ENOUGH_CONTROLS {
            controls.sort_unstable();
        }
        controls
    }
}

/// A set of the panel's periods, with a bit for each.
fn bits(panel: &Panel, periods: impl Iterator<Item = usize>) -> Vec<u64> {
    let mut words = vec![0; panel.periods.len().div_ceil(64)];
    periods.for_each(|period| words[period / 64] |= 1 << (period % 64));
    words
}

/// Those of the periods in which at least `fewest` of the controls are seen.
pub(super) fn served(
    panel: &Panel,
    controls: &[usize],
    periods: impl IntoIterator<Item = usize>,
    fewest: usize,
) -> Vec<usize> {
    let seen = |period: usize| controls.iter().filter(move |&&unit| panel.untouched(unit, period).is_some());
    periods.into_iter().filter(|&period| seen(period).nth(fewest - 1).is_some()).collect()
}

/// Where later waves use up nearly all of many controls, the last few would carry most of the average and leave it with
/// useless limits. One or two serve only where there are no more.
fn fewest(panel: &Panel, waves: &[Wave], units: &[usize]) -> usize {
    let Some(onset) = waves.iter().map(|wave| wave.onset).min() else { return 1 };
    let controls = || units.iter().filter(|&&unit| panel.onset(unit) > onset);
    let seen = |&period: &usize| controls().filter(|&&unit| panel.untouched(unit, period).is_some()).count();
    let periods = waves.iter().filter(|wave| wave.onset == onset).flat_map(Wave::counted);
    let most = std::collections::BTreeSet::from_iter(periods).into_iter().map(seen).max().unwrap_or(0);
    let lasting = controls().filter(|&&unit| panel.starts[unit].is_none()).count();
    let wanted = if lasting >= FEWEST_CONTROLS { 0 } else { most / 5 };
    wanted.clamp(FEWEST_CONTROLS, FAIR_CONTROLS).min(most.max(1))
}
