//! A panel's page and its figures: paths against their forecasts, effects in order, the event study and the placebos.

use maud::html;

use super::figures::{Figure, NARROW, WIDE};
use super::plot::{Axis, BLUE, Drawing, GREY, INK, MIST, Mark, ORANGE, PALE, Plot};
use super::{layout, unit_methods};
use crate::base::words::{count, percent, shorten};
use crate::report::panel;
use crate::report::section::{Section, Topic};
use crate::results::{Estimand, Estimate, PanelSummary, Ranking, UnitEffect};
use crate::{PanelAnalysis, Spelling};

const MOST_PATHS: usize = 12;
pub(super) const MOST_NAMED: usize = 40;
pub(super) const MOST_MARKS: usize = 240;

impl PanelAnalysis {
    /// A self-contained page. `command` is what would reproduce the result, and `spelling` how it names settings.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        let show = |mut part: Section| {
            let [wide, narrow] = [WIDE, NARROW].map(|width| figures(self, part.topic, width));
            if part.topic == Topic::Finding {
                part.title = "Findings".into();
            }
            let drawn = html! { @for (wide, narrow) in wide.iter().zip(&narrow) { (layout::figure(&wide.drawing, &narrow.drawing)) } };
            (!part.blocks.is_empty() || !wide.is_empty()).then(|| layout::section(&part, drawn))
        };
        let sections = panel::full(&self.summary.spelled(spelling), true);
        let body = html! {
            @for part in sections.into_iter().filter_map(show) { (part) }
            (unit_methods::of_panel(&self.summary).section())
        };
        layout::page(&panel::title(&self.summary), body, command, self.summary.seed)
    }

    /// The page's figures in its order, each as a name and a standalone SVG document: `path:` and the label of each of
    /// up to twelve units, then those of `effects`, `event_study` and `placebos` that apply.
    pub fn figures(&self) -> Vec<(String, String)> {
        let topics = [Topic::Paths, Topic::Units, Topic::Events, Topic::Placebos];
        let figures = topics.into_iter().flat_map(|topic| figures(self, topic, WIDE));
        figures.map(|Figure { name, drawing }| (name, drawing.document())).collect()
    }
}

/// At most `most` items, evenly spaced from the first to the last.
pub(super) fn spaced<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let shown = items.len().min(most);
    (0..shown).map(|k| items[k * (items.len() - 1) / (shown - 1).max(1)]).collect()
}

fn figures(analysis: &PanelAnalysis, topic: Topic, width: f64) -> Vec<Figure> {
    let summary = &analysis.summary;
    let order = || Vec::from_iter(panel::in_order(summary).into_iter().filter(|&k| summary.units[k].effect.is_some()));
    let (name, drawing) = match topic {
        Topic::Paths => {
            let (all, name) = (order(), |k: usize| format!("path:{}", summary.units[k].unit));
            let draw = |(place, k)| Figure {
                name: name(k),
                drawing: path(analysis, k, width, (place == 0).then_some(all.len())),
            };
            return spaced(&all, MOST_PATHS).into_iter().enumerate().map(draw).collect();
        }
        Topic::Units => ("effects", effects(summary, &order(), width)),
        Topic::Events => ("event_study", event_study(summary, width)),
        Topic::Placebos => ("placebos", placebos(analysis, width)),
        _ => return Vec::new(),
    };
    drawing.map(|drawing| Figure { name: name.into(), drawing }).into_iter().collect()
}

/// Draws estimates as a line in a band, broken wherever a position is skipped. Each reaches half a step to either side.
fn band(plot: &mut Plot, points: &[(f64, &Estimate)], [fill, line]: [&str; 2]) {
    for run in points.chunk_by(|a, b| a.0 + 1.0 == b.0) {
        let (first, last) = (run[0], run[run.len() - 1]);
        let along = |value: fn(&Estimate) -> f64| {
            let all = [(first.0 - 0.5, first.1)].into_iter().chain(run.iter().copied()).chain([(last.0 + 0.5, last.1)]);
            Vec::from_iter(all.map(|(x, own)| (x, value(own))))
        };
        let outline = along(|own| own.lower).into_iter().chain(along(|own| own.upper).into_iter().rev());
        plot.area(&Vec::from_iter(outline), fill);
        plot.line(&along(|own| own.estimate), line, 1.6);
    }
}

/// The first path explains them all, and is told how many units there are.
fn path(analysis: &PanelAnalysis, k: usize, width: f64, all: Option<usize>) -> Drawing {
    let (summary, unit) = (&analysis.summary, &analysis.summary.units[k]);
    let length = summary.periods.len();
    let rows = &analysis.rows[k * length..][..length];
    let start = -rows[0].since as f64;
    // A long past would crowd out the test.
    let rows = &rows[(start as usize).saturating_sub(60.max(4 * (length - start as usize)))..];
    let (from, to) = (rows[0].period, length - 1);
    let ticks =
        (from..=to).step_by((to - from).div_ceil(10).max(1)).map(|t| (t as f64, shorten(&summary.periods[t], 12)));
    let x = Axis::numbers("", from as f64 - 0.5, to as f64 + 0.5, 1.0).with_ticks(ticks);
    let ends =
        rows.iter().flat_map(|row| row.y0.iter().flat_map(|y0| [y0.lower, y0.estimate, y0.upper]).chain(row.outcome));
    let y = Axis::around(&shorten(&summary.outcome, 24), ends, 4.0);
    let mut plot = Plot::new(x, y, (width, 230.0)).titled(&unit.unit);
    for (is_treated, colours) in [(false, ["#ececec", GREY]), (true, [MIST, BLUE])] {
        let own = rows.iter().filter(|row| row.is_treated == is_treated);
        band(&mut plot, &Vec::from_iter(own.filter_map(|row| Some((row.period as f64, row.y0.as_ref()?)))), colours);
    }
    let switches = Vec::from_iter(rows.windows(2).filter(|pair| pair[0].is_treated != pair[1].is_treated));
    switches.iter().for_each(|pair| plot.vertical_rule(pair[1].period as f64 - 0.5));
    let seen = Vec::from_iter(rows.iter().filter_map(|row| Some((row.period as f64, row.outcome?))));
    for run in seen.chunk_by(|a, b| a.0 + 1.0 == b.0) {
        match run {
            &[(x, y)] => plot.line(&[(x - 0.2, y), (x + 0.2, y)], INK, 2.0),
            _ => plot.line(run, INK, 2.0),
        }
    }
    let mut caption = format!("The unit {}, against its forecast without treatment.", shorten(&unit.unit, 40));
    if let Some(all) = all {
        plot.legend(Mark::Line, INK, "seen");
        plot.legend(Mark::Line, BLUE, "without treatment");
        plot.legend(Mark::Line, GREY, "forecast while untreated");
        caption += &format!(
            " The band is each period's {} interval, and a dashed line is where the treatment {}. Before the start, each stretch of grey is forecast from the periods before that stretch.",
            percent(1.0 - summary.alpha),
            if summary.estimates.get(Estimand::Afterwards).is_some() { "starts or ends" } else { "starts" }
        );
        if all > MOST_PATHS {
            caption +=
                &format!(" {MOST_PATHS} of the {} units are drawn, from the highest effect to the lowest.", count(all));
        }
    }
    plot.drawing(&caption)
}

fn effects(summary: &PanelSummary, order: &[usize], width: f64) -> Option<Drawing> {
    let units: Vec<&UnitEffect> = spaced(order, MOST_MARKS).into_iter().map(|k| &summary.units[k]).collect();
    let effects =
        Some(Vec::from_iter(units.iter().filter_map(|unit| unit.effect.as_ref()))).filter(|all| all.len() > 1)?;
    let scale = Axis::around(
        "mean effect",
        effects.iter().flat_map(|own| [own.lower, own.estimate, own.upper]).chain([0.0]),
        6.0,
    );
    let colour = |own: &Estimate| match () {
        () if own.lower > 0.0 => BLUE,
        () if own.upper < 0.0 => ORANGE,
        () => PALE,
    };
    let (shades, placed) =
        ([(BLUE, "above 0"), (ORANGE, "below 0"), (PALE, "includes 0")], (0..).map(f64::from).zip(&effects));
    let mut plot;
    if units.len() <= MOST_NAMED {
        let names = Axis::names(units.iter().map(|unit| unit.unit.clone()));
        plot = Plot::new(scale, names, (width, 56.0 + 19.0 * units.len() as f64));
        plot.vertical_rule(0.0);
        for (y, own) in placed {
            plot.line(&[(own.lower, y), (own.upper, y)], colour(own), 3.0);
            plot.mark(Mark::Dot, own.estimate, y, if colour(own) == PALE { GREY } else { colour(own) });
        }
    } else {
        let x = Axis::numbers("units, by their estimated effect", -1.0, units.len() as f64, 1.0).without_ticks();
        plot = Plot::new(x, scale, (width, 300.0));
        for (shade, _) in shades {
            let bars = placed.clone().filter(|(_, own)| colour(own) == shade).map(|(x, own)| (x, own.lower, own.upper));
            plot.uprights(bars, shade, (0.66 * width / units.len() as f64).min(5.0));
        }
        plot.line(&Vec::from_iter(placed.map(|(x, own)| (x, own.estimate))), INK, 1.2);
        plot.horizontal_rule(0.0);
    }
    shades.into_iter().for_each(|(shade, name)| plot.legend(Mark::Square, shade, name));
    let which =
        if order.len() > units.len() { format!("{} of the {}", units.len(), count(order.len())) } else { "all".into() };
    Some(plot.drawing(&format!(
        "The {} intervals of the mean effect in {which} units. Sorting puts the luckiest errors at the ends, so the intervals there cover less often.",
        percent(1.0 - summary.alpha)
    )))
}

fn event_study(summary: &PanelSummary, width: f64) -> Option<Drawing> {
    let events = Some(&summary.event_study).filter(|_| summary.estimated().len() > 1)?;
    let side = |is_treated: bool| {
        let own = events.iter().filter(|own| (own.since >= 0) == is_treated);
        Vec::from_iter(own.map(|own| (own.since as f64, &own.effect)))
    };
    let ended = summary.estimates.of(None).subgroups(Estimand::Afterwards);
    let ended = Vec::from_iter(ended.iter().filter_map(|(since, row)| Some((since.level.parse().ok()?, &row.value))));
    let series = [
        (side(false), ["#ececec", GREY], "before the start"),
        (ended, ["#fbe7d5", ORANGE], "ended"),
        (side(true), [MIST, BLUE], "treated"),
    ];
    let points = || series.iter().flat_map(|own| &own.0);
    let (first, last) = points().fold((-1.0, 0.0), |(first, last), point| (point.0.min(first), point.0.max(last)));
    let ends = points().flat_map(|(_, own)| [own.lower, own.estimate, own.upper]).chain([0.0]);
    let x = Axis::numbers("periods since the start", first - 0.5, last + 0.5, (last - first).min(7.0));
    let mut plot = Plot::new(x, Axis::around("average effect", ends, 5.0), (width, 280.0));
    for (points, colours, name) in series.iter().filter(|own| !own.0.is_empty()) {
        band(&mut plot, points, *colours);
        plot.legend(Mark::Line, colours[1], name);
    }
    // Where some units are still treated, their band would hide this line.
    band(&mut plot, &series[1].0, ["none", ORANGE]);
    plot.horizontal_rule(0.0);
    plot.vertical_rule(-0.5);
    Some(plot.drawing(&format!(
        "The average effect at each distance from the start, with its {} confidence interval. Before the start it should be near 0, and each window of the backtest begins afresh. The intervals there are not widened, since they are the evidence for that. With several waves, the later periods have fewer units.",
        percent(summary.confidence)
    )))
}

fn placebos(analysis: &PanelAnalysis, width: f64) -> Option<Drawing> {
    const EDGE: f64 = 5.0;
    let summary = &analysis.summary;
    let placebos = Some(spaced(&analysis.placebos, MOST_MARKS)).filter(|all| !all.is_empty())?;
    let treated = Vec::from_iter(summary.units.iter().map(|unit| unit.score).filter(|score| score.is_normal()));
    let rows = [(placebos, Mark::Ring, GREY), (spaced(&treated, MOST_MARKS), Mark::Dot, BLUE)];
    let ends = rows.iter().flat_map(|row| &row.0).map(|score| score.clamp(-EDGE, EDGE)).chain([-1.0, 1.0]);
    let names = Axis::names(["placebos", "treated"].map(String::from));
    let mut plot = Plot::new(Axis::around("mean error, in cutoffs", ends, 6.0), names, (width, 190.0));
    for (y, (scores, mark, colour)) in (0..).map(f64::from).zip(rows) {
        // Steps of the golden ratio keep neighbours apart.
        let height = |k: usize| y + 0.7 * ((0.5 + k as f64 * 0.618_034).fract() - 0.5);
        scores.iter().enumerate().for_each(|(k, &score)| plot.mark(mark, score, height(k), colour));
    }
    let bounds = [(summary.side.has_upper(), -1.0), (summary.side.has_lower(), 1.0)];
    bounds.into_iter().filter(|bound| bound.0).for_each(|(_, x)| plot.vertical_rule(x));
    let what = match summary.calibration {
        Ranking::Time => "A placebo is an earlier window, or a control, forecast as if treated",
        _ => "A placebo is a control, forecast as if it had been treated",
    };
    Some(plot.drawing(&format!(
        "Each treated unit's estimate among the placebos. {what}. Beyond a dashed line, a unit's interval excludes 0. Marks far outside stand on the edge."
    )))
}
