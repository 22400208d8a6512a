//! The sections of a panel's result.

mod findings;

use std::fmt::{self, Display, Formatter};

pub(super) use self::findings::title;
use self::findings::{findings, signed_percent};
use super::section::{Block, Facts, Section, Topic, table, warnings};
use super::text;
use super::wording::or_dash;
use crate::Spelling;
use crate::base::words::{count, counted, list, number, percent, shorten};
use crate::results::{Estimand, Estimate, PanelSummary, Ranking, Scale, UnitEffect};

/// The short text lists this many units, and a page this many.
const BRIEF_UNITS: usize = 8;
const MOST_UNITS: usize = 500;
/// Donors weigh about alike if the heaviest has under this many even shares.
const ALIKE: f64 = 1.5;

/// The largest effects first or, in a plan, the units that are easiest to test.
pub(super) fn in_order(summary: &PanelSummary) -> Vec<usize> {
    let key = |k: usize| {
        let unit = &summary.units[k];
        unit.effect.as_ref().map(|effect| -effect.estimate).or(unit.detectable_effect).unwrap_or(f64::INFINITY)
    };
    let mut order: Vec<usize> = (0..summary.units.len()).collect();
    order.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
    order
}

/// At most `most` of the units in order: all, or both ends.
fn listed(summary: &PanelSummary, most: usize) -> (Vec<&UnitEffect>, Option<Block>) {
    let mut units: Vec<&UnitEffect> = in_order(summary).into_iter().map(|k| &summary.units[k]).collect();
    if units.len() > most {
        units.retain(|unit| unit.periods > 0);
    }
    let more = units.len().checked_sub(most + 1).map(|more| more + 1);
    units.drain(more.map_or(0..0, |more| most / 2..most / 2 + more));
    (
        units,
        more.map(|more| {
            Block::Paragraph(format!(
                "These are the first and the last in order, with {} between them.",
                counted(more, "more unit")
            ))
        }),
    )
}

fn units(summary: &PanelSummary, most: usize) -> Section {
    let (units, more) = listed(summary, most);
    let row = |unit: &&UnitEffect| {
        let part = |part: fn(&Estimate) -> f64| or_dash(unit.effect.as_ref().map(part), number);
        [
            unit.unit.clone(),
            part(|own| own.estimate),
            part(|own| own.lower),
            part(|own| own.upper),
            or_dash(unit.p_value, |p| if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") }),
            or_dash(unit.relative.as_ref().map(|own| own.estimate), signed_percent),
            unit.start.clone().unwrap_or_default(),
        ]
    };
    let planned = |unit: &&UnitEffect| {
        let share = unit
            .detectable_effect
            .zip(unit.mean_outcome)
            .filter(|(least, usual)| summary.scale == Scale::Amount && least.is_finite() && *usual > 0.0);
        let share = or_dash(share.map(|(least, usual)| least / usual), |share| format!("{:.1}%", 100.0 * share));
        [
            unit.unit.clone(),
            or_dash(unit.detectable_effect, number),
            share,
            if unit.is_chosen { "yes" } else { "" }.into(),
        ]
    };
    let (title, rows) = match summary.plan {
        Some(_) => (
            format!("What each unit's {} could show alone", summary.interval()),
            table(["unit", "detectable", "of its outcome", "chosen"], units.iter().map(planned)),
        ),
        None => (
            format!("Each unit's mean effect, with its {}", summary.interval()),
            table(["unit", "effect", "lower", "upper", "p", "relative", "start"], units.iter().map(row)),
        ),
    };
    Topic::Units.section(title, std::iter::once(rows.without_blank_columns()).chain(more).collect())
}

fn method(summary: &PanelSummary) -> Section {
    let ranked =
        |ranking: Ranking| Vec::from_iter(summary.units.iter().filter(|unit| unit.calibration == Some(ranking)));
    let controls = |units: &[&UnitEffect]| {
        let (fewest, most) =
            units.iter().fold((usize::MAX, 0), |(low, high), unit| (low.min(unit.controls), high.max(unit.controls)));
        format!("{}{}", if fewest < most { count(fewest) + " to " } else { String::new() }, counted(most, "control"))
    };
    let (across, timed, mut facts) = (ranked(Ranking::Units), ranked(Ranking::Time), Facts::new());
    if !across.is_empty() {
        let form = match across.iter().filter(|unit| unit.is_ratio).count() {
            0 => "differences",
            ratios if ratios == across.len() => "ratios to each unit's past mean",
            _ => "ratios or differences, whichever suited a wave's controls",
        };
        facts.push((
            "Forecast",
            format!(
                "A ridge regression across {}, of the change since the start on the past, in {form}.",
                controls(&across)
            ),
        ));
        facts.push((
            "Ranking",
            "Each control is forecast without itself. Errors are scaled by a unit's past noise, and ranked.".into(),
        ));
    }
    if !timed.is_empty() {
        let text = format!(
            "For {}, with {}: a ridge regression over time on the controls, ranked among its errors in earlier windows.",
            counted(timed.len(), "unit"),
            controls(&timed)
        );
        facts.push(("Across time", text));
    }
    facts.extend(
        (!summary.covariates.is_empty()).then(|| ("Covariates", format!("{}.", list(&summary.covariates, 12)))),
    );
    let cluster = |name| format!("Units with the same {name} share shocks. A control is forecast without its cluster.");
    facts.extend(summary.cluster.as_ref().map(|name| ("Clusters", cluster(name))));
    let weight = |name| format!("In the averages, each unit counts by its last {name} before the treatment.");
    facts.extend(summary.weight.as_ref().map(|name| ("Weights", weight(name))));
    let early = counted(summary.anticipation, "period");
    facts.extend(
        (summary.anticipation > 0)
            .then(|| ("Anticipation", format!("{early} before each start, left out of the past and of the means."))),
    );
    Topic::Method.section("The method", vec![Block::Facts(facts)])
}

/// A table of estimates, each with its name and its number of units.
fn averages<'a>(name: &str, rows: impl Iterator<Item = (String, &'a Estimate, usize)>) -> Block {
    let row = |(name, own, units): (String, &Estimate, usize)| {
        [name, number(own.estimate), number(own.lower), number(own.upper), count(units)]
    };
    table([name, "effect", "lower", "upper", "units"], rows.map(row))
}

/// `None` of one unit, whose event study is its path.
fn events(summary: &PanelSummary, is_page: bool) -> Option<Section> {
    let average = summary.average_effect.as_ref().filter(|_| summary.estimated().len() > 1)?;
    let near = summary.event_study.iter().filter(|event| is_page || event.since >= -8);
    let ended = summary.estimates.of(None).subgroups(Estimand::Afterwards);
    let ended = ended.into_iter().map(|(since, row)| (format!("{}, ended", since.level), &row.value, since.rows));
    let rows = near.map(|event| (event.since.to_string(), &event.effect, event.units)).chain(ended);
    let title = format!("Event study: the average effect by periods since the start, with its {}", summary.limits());
    Some(Topic::Events.section(title, vec![averages("since", rows), Block::Claim(average.claim.text.clone())]))
}

/// `None` of one wave, or of more than `most`.
fn waves(summary: &PanelSummary, most: usize) -> Option<Section> {
    let mut waves = summary.estimates.of(None).subgroups(Estimand::Average);
    waves.retain(|(wave, _)| wave.column == "start");
    let rows = waves.iter().map(|(wave, row)| (wave.level.clone(), &row.value, wave.rows));
    let title = format!("The average effect by start (cohort), with its {}", summary.limits());
    (2..=most).contains(&waves.len()).then(|| Topic::Waves.section(title, vec![averages("start", rows)]))
}

fn backtest(summary: &PanelSummary) -> Section {
    let held = |share: Option<f64>, of: usize| {
        share.map_or("None is bounded.".into(), |share| format!("{} of {} include 0.", percent(share), count(of)))
    };
    let blocks = summary.backtest.iter().flat_map(|own| {
        let about = format!(
            "The start was moved into the past, where every effect is 0, in up to {}. About {} of the intervals should include 0, though those of one unit miss together. The real intervals are widened for what these show.",
            counted(own.windows, "window"),
            percent(1.0 - summary.alpha)
        );
        let facts = vec![("Periods", held(own.coverage, own.intervals)), ("Units' means", held(own.unit_coverage, own.unit_intervals))];
        [Block::Paragraph(about), Block::Facts(facts)]
    });
    Topic::Placebos.section("Placebos and the backtest", blocks.collect())
}

fn donors(summary: &PanelSummary, most: usize) -> Option<Section> {
    let is_alike = |unit: &&UnitEffect| {
        unit.calibration == Some(Ranking::Units) && unit.donors[0].weight.abs() * (unit.controls as f64) < ALIKE
    };
    let all = listed(summary, most).0.into_iter().filter(|unit| !unit.donors.is_empty() && summary.plan.is_none());
    let (alike, others): (Vec<&UnitEffect>, Vec<&UnitEffect>) = all.partition(is_alike);
    let row = |unit: &&UnitEffect| {
        let donor = |k: usize| unit.donors.get(k).map(|own| format!("{} {:+.2}", shorten(&own.unit, 22), own.weight));
        [unit.unit.clone(), donor(0).unwrap_or_default(), donor(1).unwrap_or_default(), donor(2).unwrap_or_default()]
    };
    let mut blocks = Vec::new();
    if !others.is_empty() {
        let about = "A weight is how much of a control's change the forecast takes on. It can be negative, and many controls have some.";
        blocks =
            vec![Block::Paragraph(about.into()), table(["unit", "first", "second", "third"], others.iter().map(row))];
    }
    if !alike.is_empty() {
        let names = list(alike.iter().map(|unit| shorten(&unit.unit, 22)), 8);
        blocks.push(Block::Paragraph(format!("For {names}, the controls weigh about alike, and none stands out.")));
    }
    (!blocks.is_empty()).then(|| Topic::Donors.section("The heaviest donors", blocks))
}

fn brief(summary: &PanelSummary, spelling: Spelling) -> Vec<Section> {
    let [alarms, warnings] = warnings(&summary.warnings);
    let more = spelling.apply("`verbose` shows the details and the method.");
    let claim =
        Topic::Claim.section("", vec![Block::Facts(vec![("Claim", summary.claim.text.clone()), ("More", more)])]);
    let units = (summary.units.len() > 1).then(|| units(summary, BRIEF_UNITS));
    [alarms, Some(findings(summary)), waves(summary, BRIEF_UNITS), units, Some(claim), warnings]
        .into_iter()
        .flatten()
        .collect()
}

/// Some sections hold only a page's figures.
pub(super) fn full(summary: &PanelSummary, is_page: bool) -> Vec<Section> {
    let ([alarms, warnings], most) = (warnings(&summary.warnings), if is_page { MOST_UNITS } else { 30 });
    let claim = Topic::Claim.section("What this run may claim", vec![Block::Paragraph(summary.claim.text.clone())]);
    let mut sections = Vec::from_iter([alarms, Some(findings(summary)), Some(claim), warnings].into_iter().flatten());
    let paths = is_page.then(|| Topic::Paths.section("Each unit against its forecast", Vec::new()));
    let mut parts = [[paths, Some(units(summary, most))], [events(summary, is_page), waves(summary, most)]];
    if summary.leads_with_average() {
        parts.reverse();
    }
    sections.extend(parts.into_iter().flatten().flatten());
    sections.extend([Some(backtest(summary)), donors(summary, most), Some(method(summary))].into_iter().flatten());
    sections.retain(|section| is_page || !section.blocks.is_empty());
    sections
}

impl PanelSummary {
    /// The answers, the claim and the warnings. Settings are spelled as a front end's users would type them.
    pub fn to_text(&self, spelling: Spelling) -> String {
        fmt::from_fn(|f| text::write(f, &brief(&self.spelled(spelling), spelling), spelling, false)).to_string()
    }

    /// [`to_text`](Self::to_text) with more units, the event study, the backtest, the donors and the method.
    pub fn to_full_text(&self, spelling: Spelling) -> String {
        fmt::from_fn(|f| text::write(f, &full(&self.spelled(spelling), false), spelling, true)).to_string()
    }
}

/// The full text.
impl Display for PanelSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_full_text(Spelling::Keywords))
    }
}
