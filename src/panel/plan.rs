//! Before a test: the effect that could be detected, from rehearsals on the latest periods.

use super::tally::Tally;
use super::verdicts::POWER;
use super::wave::{SHORTEST_PAST, Wave};
use super::{Panel, PanelAnalysis, cells, judge_all, warnings};
use crate::base::error::ensure;
use crate::base::stats::mean;
use crate::base::words::counted;
use crate::estimands::inference::Mean;
use crate::results::{PanelSummary, UnitEffect};
use crate::settings::Job;
use crate::{Result, Settings};

/// Up to this many units, each is rehearsed against all others. More are dealt into `FOLDS`.
const MOST_ALONE: usize = 40;
const FOLDS: usize = 10;
/// A group's test is rehearsed in this many windows, as far as half of the past remains.
const MOST_REHEARSALS: usize = 3;

/// The mean effect over so many coming `periods` that would be found four times in five: in each unit by its own
/// interval, and in the `group`, which may be empty, by the test of its average. No unit may be treated yet.
pub fn plan_panel(
    panel: &Panel,
    periods: usize,
    group: &[impl AsRef<str>],
    settings: &Settings,
) -> Result<PanelAnalysis> {
    settings.check(Job::Panel)?;
    let (units, length, group) = (panel.units.len(), panel.periods.len(), panel.find(group)?);
    ensure!(periods > 0, Settings, "`plan` must be at least 1 period");
    ensure!(panel.starts.iter().all(Option::is_none), Settings, "`plan` is for a panel with no treatment yet");
    ensure!(group.len() < units, Data, "there are no controls: `treated_units` names every unit");
    let lead = panel.anticipation.saturating_add(periods);
    ensure!(
        length >= lead.saturating_add(SHORTEST_PAST),
        Data,
        "too short a past: a plan rehearses the test on the last {} and learns from at least {SHORTEST_PAST} before them, but there are {length}",
        counted(lead, "period")
    );
    // Hands on the verdicts on a pretended test of some units, which ends before the period `end`.
    let rehearse = |some: &[usize], end: usize, take: &mut dyn FnMut(super::Verdicts)| {
        let mut is_excluded = vec![false; units];
        some.iter().for_each(|&unit| is_excluded[unit] = true);
        let waves = Wave::all(panel, some, |_| (end - lead, end - periods), end);
        let waves: Vec<_> = waves.into_iter().map(|wave| ((), wave)).collect();
        judge_all(panel, &waves, &is_excluded, settings, |(), _, verdicts| take(verdicts))
    };

    let mut summary = PanelSummary { plan: Some(periods), ..PanelSummary::new(panel, settings) };
    let entry = |(position, name): (usize, &String)| UnitEffect {
        unit: name.clone(),
        position,
        is_chosen: group.binary_search(&position).is_ok(),
        ..UnitEffect::default()
    };
    summary.units = panel.units.iter().enumerate().map(entry).collect();
    let folds = if units <= MOST_ALONE { units } else { FOLDS };
    for fold in 0..folds {
        rehearse(&Vec::from_iter((fold..units).step_by(folds)), length, &mut |verdicts| {
            for unit in &verdicts.units {
                let entry = &mut summary.units[unit.unit];
                entry.describe(panel, &verdicts, unit);
                if let Some(mean) = &unit.mean {
                    (entry.periods, entry.mean_outcome) = (mean.periods, Some(mean.outcome));
                    entry.detectable_effect = Some(mean.detectable);
                }
            }
        })?;
    }

    let ends = (0..MOST_REHEARSALS).map_while(|k| length.checked_sub(k * periods));
    let mut means: Vec<Mean> = Vec::new();
    for end in ends.filter(|&end| !group.is_empty() && (end == length || end >= lead + length / 2)) {
        let mut tally = Tally::default();
        rehearse(&group, end, &mut |verdicts| tally.add(&verdicts.total))?;
        means.extend(tally.mean());
    }
    ensure!(
        group.is_empty() || !means.is_empty(),
        Data,
        "`treated_units` have too short a past, or no controls beside it"
    );
    summary.detectable_effect = (!means.is_empty()).then(|| {
        let least =
            |mean: &Mean| mean.standard_error * (mean.critical(settings.confidence) + mean.critical(2.0 * POWER - 1.0));
        mean(means.iter().map(|mean| least(mean).powi(2))).sqrt()
    });
    summary.warnings = [cells::check(panel, settings)?, warnings::of_plan(&summary)].concat();
    warnings::finish(&mut summary)?;
    Ok(PanelAnalysis { summary, ..PanelAnalysis::default() })
}
