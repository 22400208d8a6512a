//! What a panel's result leads with: its title, its data and its answers.

use crate::base::stats::Sorted;
use crate::base::words::{count, counted, list, number, percent, shorten};
use crate::report::section::{Block, Facts, Section, Topic};
use crate::report::wording::p_value;
use crate::results::{Estimand, Estimate, PanelAverage, PanelSummary, Ranking, Scale, UnitEffect};

/// With more units than this, their average comes before any one of them.
const FEW_UNITS: usize = 8;
/// A smaller widening is not worth a line.
const NOTABLE_WIDENING: f64 = 1.05;

impl PanelSummary {
    /// The treated units that have an effect.
    pub(in crate::report) fn estimated(&self) -> Vec<&UnitEffect> {
        self.units.iter().filter(|unit| unit.effect.is_some()).collect()
    }

    pub(super) fn leads_with_average(&self) -> bool {
        self.estimated().len() > FEW_UNITS
    }

    pub(super) fn limits(&self) -> String {
        format!("{} CI", percent(self.confidence))
    }

    pub(super) fn interval(&self) -> String {
        format!("{} interval", percent(1.0 - self.alpha))
    }
}

fn ranged(estimate: &Estimate, level: &str, show: impl Fn(f64) -> String) -> String {
    format!("{} ({level} {} to {})", show(estimate.estimate), show(estimate.lower), show(estimate.upper))
}

pub(super) fn signed_percent(share: f64) -> String {
    if share.is_finite() { format!("{:+.1}%", 100.0 * share) } else { number(share) }
}

pub(in crate::report) fn title(summary: &PanelSummary) -> String {
    match (summary.plan, &summary.estimated()[..]) {
        (Some(periods), _) => format!("A test of {} over {}, planned", summary.outcome, counted(periods, "period")),
        (None, [only]) => format!("The effect on {} in {}", summary.outcome, shorten(&only.unit, 40)),
        (None, all) => format!("The effect on {} in each of {} treated units", summary.outcome, count(all.len())),
    }
}

fn outline(summary: &PanelSummary) -> Facts {
    let (periods, rows) = (&summary.periods, &summary.rows);
    let span = format!("{} from {} to {}", counted(periods.len(), "period"), periods[0], periods[periods.len() - 1]);
    let starts = std::collections::BTreeSet::from_iter(summary.units.iter().filter_map(|unit| unit.start.as_ref()));
    let units = match summary.plan {
        Some(_) => format!("{} in {span}.", counted(summary.units.len(), "unit")),
        None => format!(
            "{} treated and {} never, in {span}. First treated: {}.",
            counted(summary.units.len(), "unit"),
            count(summary.never_treated),
            list(periods.iter().filter(|period| starts.contains(period)), 5)
        ),
    };
    let aside = list(rows.set_aside.iter().map(|aside| format!("{} with {}", count(aside.rows), aside.reason)), 6);
    let mut facts = vec![("Panel", units)];
    facts.extend((!aside.is_empty()).then(|| ("Set aside", format!("Of {}: {aside}.", counted(rows.read, "row")))));
    facts.extend((!summary.input_notes.is_empty()).then(|| ("File", format!("{}.", summary.input_notes.join("; ")))));
    facts
}

/// An effect for each period, and the same as a percent and, of an amount, as a sum.
struct Effect<'a> {
    mean: &'a Estimate,
    p_value: f64,
    relative: Option<&'a Estimate>,
    total: Option<&'a Estimate>,
}

impl Effect<'_> {
    fn sentences(&self, level: &str, each: &str, all: &str) -> String {
        let [estimate, lower, upper] = [self.mean.estimate, self.mean.lower, self.mean.upper].map(number);
        let mut text = vec![format!("{estimate} {each} ({level} {lower} to {upper}; {}).", p_value(self.p_value))];
        let relative = self.relative.map(|own| ranged(own, level, signed_percent));
        text.extend(relative.map(|own| format!("Against no treatment that is {own}.")));
        text.extend(self.total.map(|own| format!("{all} it sums to {}.", ranged(own, level, number))));
        text.join(" ")
    }
}

fn of_one(summary: &PanelSummary, unit: &UnitEffect) -> Option<String> {
    let total = unit.total.as_ref().filter(|_| unit.periods > 1 && summary.scale == Scale::Amount);
    let effect =
        Effect { mean: unit.effect.as_ref()?, p_value: unit.p_value?, relative: unit.relative.as_ref(), total };
    Some(effect.sentences(&summary.interval(), "a period", &format!("Over {}", counted(unit.periods, "period"))))
}

fn of_units(summary: &PanelSummary) -> String {
    let effects = || summary.units.iter().filter_map(|unit| unit.effect.as_ref());
    let by_chance = (summary.alpha * effects().count() as f64).round() as usize;
    format!(
        "The {} of the mean effect lies above 0 in {} of {} units, and below it in {}.{}",
        summary.interval(),
        count(effects().filter(|own| own.lower > 0.0).count()),
        count(effects().count()),
        count(effects().filter(|own| own.upper < 0.0).count()),
        if by_chance > 0 {
            format!(" With no effect, about {} would exclude 0 by chance.", count(by_chance))
        } else {
            String::new()
        }
    )
}

fn of_average(summary: &PanelSummary, own: &PanelAverage) -> String {
    let mean = Estimate { estimate: own.estimate, lower: own.interval.lower, upper: own.interval.upper };
    let total = own.total.as_ref().filter(|_| summary.scale == Scale::Amount);
    let effect = Effect { mean: &mean, p_value: own.p_value, relative: own.relative.as_ref(), total };
    let (mut each, mut all) =
        ("for a treated unit and period".to_owned(), format!("Over {}", counted(own.cells, "outcome")));
    if let Some(weight) = &summary.weight {
        each += &format!(", weighted by {weight}");
        all += &format!(", each times its {weight},");
    }
    format!("The ATT is {}", effect.sentences(&summary.limits(), &each, &all))
}

/// What the past added to the limits that the controls alone would give.
fn widened(summary: &PanelSummary, average: &PanelAverage) -> Option<String> {
    let is_one = summary.estimated().len() == 1;
    let factors = [
        (if is_one { "the interval" } else { "the units' intervals" }, summary.widening),
        ("the average's confidence interval", if is_one { 1.0 } else { average.widening }),
    ];
    let factors = factors
        .iter()
        .filter(|own| own.1 >= NOTABLE_WIDENING)
        .map(|own| format!("{} by a factor of {:.1}", own.0, own.1));
    let factors = Vec::from_iter(factors).join(" and ");
    let mut text = Vec::from_iter((!factors.is_empty()).then(|| {
        format!("Before the start, the treated were harder to forecast than the controls. That widens {factors}.")
    }));
    if (average.rival - average.estimate).abs()
        > (NOTABLE_WIDENING - 1.0) * (average.interval.upper - average.interval.lower)
    {
        let cause = match summary.calibration {
            Ranking::Time => "follows the controls' common move in another way",
            _ => "allows for a past level or trend in which the treated differ from the controls",
        };
        text.push(format!(
            "A second forecast, which {cause}, gives an effect of {}. The confidence interval spans both.",
            number(average.rival)
        ));
    }
    (!text.is_empty()).then(|| text.join(" "))
}

fn of_backtest(summary: &PanelSummary) -> Option<String> {
    let own = summary.backtest.as_ref()?;
    let held = own.coverage.map(|share| {
        format!(
            " The periods' {}s include 0 in {} of {}.",
            summary.interval(),
            percent(share),
            counted(own.intervals, "case")
        )
    });
    let effect = ranged(&own.effect, &summary.limits(), number);
    Some(format!(
        "With the start moved into the past, as a placebo, the effect is {effect}.{}",
        held.unwrap_or_default()
    ))
}

fn answers(summary: &PanelSummary) -> Facts {
    let Some(average) = &summary.average_effect else { return plan(summary) };
    let mut facts = match &summary.estimated()[..] {
        [only] => Vec::from_iter(of_one(summary, only).map(|text| ("Effect", text))),
        _ => vec![("Units", of_units(summary)), ("Average", of_average(summary, average))],
    };
    if summary.leads_with_average() {
        facts.reverse();
    }
    let afterwards = summary.estimates.get(Estimand::Afterwards).map(|own| {
        format!("Once the treatment has ended, the effect is {} a period.", ranged(own, &summary.limits(), number))
    });
    let more = [("Afterwards", afterwards), ("Backtest", of_backtest(summary)), ("Widened", widened(summary, average))];
    facts.extend(more.into_iter().filter_map(|(name, text)| Some((name, text?))));
    facts
}

fn plan(summary: &PanelSummary) -> Facts {
    let mut facts = Facts::new();
    if let Some(least) = summary.detectable_effect {
        let lift = summary.detectable_lift.map(|lift| format!(", or {},", signed_percent(lift))).unwrap_or_default();
        let group = format!(
            "A mean effect of {}{lift} in the {} would be found by the {} in 80% of tests.",
            number(least),
            counted(summary.chosen.len(), "chosen unit"),
            summary.limits()
        );
        facts.extend([("Chosen", format!("{}.", list(&summary.chosen, 30))), ("Group", group)]);
    }
    let alone = Sorted::new(summary.units.iter().filter_map(|unit| unit.detectable_effect));
    let alone = format!(
        "One unit's own {} would show a mean effect of {} in 80% of tests, at the median of the units.",
        summary.interval(),
        number(alone.quantile(0.5))
    );
    facts.push(("Alone", alone));
    facts
}

pub(super) fn findings(summary: &PanelSummary) -> Section {
    let left_out = Vec::from_iter((!summary.left_out.is_empty()).then(|| ("Left out", summary.left_out.join(" "))));
    Topic::Finding.section(title(summary), vec![Block::Facts([outline(summary), answers(summary), left_out].concat())])
}
