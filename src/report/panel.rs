//! The sections of a panel's result.

use std::fmt::{self, Display, Formatter};

use super::section::{Block, Facts, Section, Topic, table, warnings};
use super::text;
use super::wording::{or_dash, p_value};
use crate::Spelling;
use crate::base::words::{count, counted, list, number, percent, shorten};
use crate::results::{Estimate, PanelSummary, Ranking, UnitEffect};

/// The short text lists this many units, and a page this many.
const BRIEF_UNITS: usize = 8;
const MOST_UNITS: usize = 500;

fn ranged(estimate: &Estimate, show: impl Fn(f64) -> String) -> String {
    format!("{} ({} to {})", show(estimate.estimate), show(estimate.lower), show(estimate.upper))
}

fn signed_percent(share: f64) -> String {
    if share.is_finite() { format!("{:+.1}%", 100.0 * share) } else { number(share) }
}

pub(super) fn title(summary: &PanelSummary) -> String {
    match (summary.plan, &summary.units[..]) {
        (Some(periods), _) => format!("A test of {} over {}, planned", summary.outcome, counted(periods, "period")),
        (None, [only]) => format!("The effect on {} in {}", summary.outcome, shorten(&only.unit, 40)),
        (None, all) => format!("The effect on {} in each of {} treated units", summary.outcome, count(all.len())),
    }
}

fn outline(summary: &PanelSummary) -> Facts {
    let (periods, rows) = (&summary.periods, &summary.rows);
    let span = format!("{} from {} to {}", counted(periods.len(), "period"), periods[0], periods[periods.len() - 1]);
    let starts = Vec::from_iter(
        periods.iter().filter(|&period| summary.units.iter().any(|unit| unit.start.as_ref() == Some(period))),
    );
    let units = match summary.plan {
        Some(_) => format!("{} in {span}.", counted(summary.units.len(), "unit")),
        None => format!(
            "{} treated and {} never, in {span}. Treatment starts in {}.",
            counted(summary.units.len(), "unit"),
            count(summary.never_treated),
            list(starts, 5)
        ),
    };
    let aside = list(rows.set_aside.iter().map(|aside| format!("{} with {}", count(aside.rows), aside.reason)), 6);
    let mut facts = vec![("Panel", units)];
    facts.extend((!aside.is_empty()).then(|| ("Set aside", format!("Of {}: {aside}.", counted(rows.read, "row")))));
    facts.extend((!summary.input_notes.is_empty()).then(|| ("File", format!("{}.", summary.input_notes.join("; ")))));
    facts
}

fn of_units(summary: &PanelSummary) -> String {
    let level = percent(1.0 - summary.alpha);
    if let [UnitEffect { effect: Some(effect), total: Some(total), p_value: Some(p), relative, periods, .. }] =
        &summary.units[..]
    {
        let relative =
            relative.as_ref().map(|own| format!(" Against no treatment that is {}.", ranged(own, signed_percent)));
        return format!(
            "{} a period, with its {level} interval; {}. Over {} it sums to {}.{}",
            ranged(effect, number),
            p_value(*p),
            counted(*periods, "period"),
            ranged(total, number),
            relative.unwrap_or_default()
        );
    }
    let effects = || summary.units.iter().filter_map(|unit| unit.effect.as_ref());
    let (above, below) =
        (effects().filter(|own| own.lower > 0.0).count(), effects().filter(|own| own.upper < 0.0).count());
    format!(
        "The {level} interval of the mean effect lies above 0 in {} of {} units, and below it in {}. With no effect at all, about {} would miss 0.",
        count(above),
        count(effects().count()),
        count(below),
        count((summary.alpha * effects().count() as f64).round() as usize)
    )
}

fn answers(summary: &PanelSummary) -> Facts {
    let limits = format!("{} limits", percent(summary.confidence));
    if summary.plan.is_some() {
        let chosen = || summary.units.iter().filter(|unit| unit.is_chosen);
        let usual = crate::base::stats::mean(chosen().filter_map(|unit| unit.mean_outcome));
        let group = summary.detectable_effect.map(|least| {
            let share = if summary.has_shares && usual > 0.0 {
                format!(", or {} of their recent outcomes,", percent(least / usual))
            } else {
                String::new()
            };
            let units = counted(chosen().count(), "chosen unit");
            (
                "Group",
                format!(
                    "A mean effect of {}{share} in the {units} would be found 80% of the time, by {limits}.",
                    number(least)
                ),
            )
        });
        let alone = crate::base::stats::Sorted::new(summary.units.iter().filter_map(|unit| unit.detectable_effect));
        let alone = format!(
            "One unit's own {} interval would show a mean effect of {} as often, at the median of the units.",
            percent(1.0 - summary.alpha),
            number(alone.quantile(0.5))
        );
        return group.into_iter().chain([("Alone", alone)]).collect();
    }
    let mut facts = vec![(if summary.units.len() == 1 { "Effect" } else { "Units" }, of_units(summary))];
    facts.extend(summary.average_effect.iter().filter(|_| summary.units.len() > 1).map(|own| {
        let share = if summary.has_shares && own.mean0 > 0.0 {
            format!(" That is {} of the untreated outcome.", signed_percent(own.estimate / own.mean0))
        } else {
            String::new()
        };
        let [estimate, lower, upper] = [own.estimate, own.interval.lower, own.interval.upper].map(number);
        (
            "Average",
            format!(
                "{estimate} for a treated unit and period ({limits} {lower} to {upper}; {}).{share}",
                p_value(own.p_value)
            ),
        )
    }));
    facts.extend(summary.backtest.iter().map(|own| {
        let held = own.coverage.map(|share| {
            format!(" The periods' intervals hold 0 in {} of {}.", percent(share), counted(own.intervals, "case"))
        });
        let effect = format!(
            "With the start moved into the past, the effect is {}; {}.",
            ranged(&own.effect, number),
            p_value(own.p_value)
        );
        ("Backtest", effect + &held.unwrap_or_default())
    }));
    facts
}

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
            Block::Paragraph(format!("These are the two ends, with {} between them.", counted(more, "more unit")))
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
            .filter(|(least, usual)| summary.has_shares && least.is_finite() && *usual > 0.0);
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
            "What each unit could show alone",
            table(["unit", "detectable", "of its outcome", "chosen"], units.iter().map(planned)),
        ),
        None => (
            "Each unit's mean effect",
            table(["unit", "effect", "lower", "upper", "p", "relative", "start"], units.iter().map(row)),
        ),
    };
    Topic::Units.section(title, std::iter::once(rows).chain(more).collect())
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
    let early = counted(summary.anticipation, "period");
    facts.extend(
        (summary.anticipation > 0)
            .then(|| ("Anticipation", format!("{early} before each start, left out of the past and of the means."))),
    );
    Topic::Method.section("The method", vec![Block::Facts(facts)])
}

fn findings(summary: &PanelSummary) -> Section {
    Topic::Finding.section(title(summary), vec![Block::Facts([outline(summary), answers(summary)].concat())])
}

fn brief(summary: &PanelSummary, spelling: Spelling) -> Vec<Section> {
    let [alarms, warnings] = warnings(&summary.warnings);
    let more = spelling.apply("`verbose` shows the details and the method.");
    let claim =
        Topic::Claim.section("", vec![Block::Facts(vec![("Claim", summary.claim.text.clone()), ("More", more)])]);
    let units = (summary.units.len() > 1).then(|| units(summary, BRIEF_UNITS));
    [alarms, Some(findings(summary)), units, Some(claim), warnings].into_iter().flatten().collect()
}

/// Some sections hold only a page's figures.
pub(super) fn full(summary: &PanelSummary, is_page: bool) -> Vec<Section> {
    let ([alarms, warnings], most) = (warnings(&summary.warnings), if is_page { MOST_UNITS } else { 30 });
    let claim = Topic::Claim.section("What this run may claim", vec![Block::Paragraph(summary.claim.text.clone())]);
    let mut sections = Vec::from_iter([alarms, Some(findings(summary)), Some(claim), warnings].into_iter().flatten());
    sections.extend(is_page.then(|| Topic::Paths.section("Each unit against its forecast", Vec::new())));
    sections.push(units(summary, most));
    // The event study of one unit is its path.
    if let Some(average) = summary.average_effect.as_ref().filter(|_| summary.units.len() > 1) {
        let row = |event: &crate::results::Event| {
            let [estimate, lower, upper] = [event.effect.estimate, event.effect.lower, event.effect.upper].map(number);
            [event.since.to_string(), estimate, lower, upper, count(event.units)]
        };
        let near = summary.event_study.iter().filter(|event| is_page || event.since >= -8);
        let blocks = vec![
            table(["since", "effect", "lower", "upper", "units"], near.map(row)),
            Block::Claim(average.claim.text.clone()),
        ];
        sections.push(Topic::Events.section("The average effect, by periods since the start", blocks));
    }
    let held = |share: Option<f64>, of: usize| {
        share.map_or("None is bounded.".into(), |share| format!("{} of {} hold 0.", percent(share), count(of)))
    };
    let backtest = summary.backtest.iter().flat_map(|own| {
        let about = format!(
            "The start was moved into the past, where every effect is 0, in up to {}. About {} of the intervals should hold 0, though those of one unit err together.",
            counted(own.windows, "window"),
            percent(1.0 - summary.alpha)
        );
        let facts = vec![("Periods", held(own.coverage, own.intervals)), ("Units' means", held(own.unit_coverage, own.unit_intervals))];
        [Block::Paragraph(about), Block::Facts(facts)]
    });
    sections.push(Topic::Placebos.section("Placebos and the backtest", backtest.collect()));
    let donors = |unit: &&UnitEffect| {
        let donor = |k: usize| unit.donors.get(k).map(|own| format!("{} {:+.2}", shorten(&own.unit, 22), own.weight));
        [unit.unit.clone(), donor(0).unwrap_or_default(), donor(1).unwrap_or_default(), donor(2).unwrap_or_default()]
    };
    let with_donors = Vec::from_iter(listed(summary, most).0.into_iter().filter(|unit| !unit.donors.is_empty()));
    if !with_donors.is_empty() && summary.plan.is_none() {
        let about = "A weight is how much of a control's change the forecast takes on. It can be negative, and many controls have some.";
        let blocks = vec![
            Block::Paragraph(about.into()),
            table(["unit", "first", "second", "third"], with_donors.iter().map(donors)),
        ];
        sections.push(Topic::Donors.section("The heaviest donors", blocks));
    }
    sections.push(method(summary));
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
