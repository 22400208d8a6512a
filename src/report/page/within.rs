//! The page of `within`: the units in order, and the distribution of their effects.

use maud::html;

use super::answer_figures::colours;
use super::figures::{NARROW, WIDE};
use super::panel::{MOST_MARKS, MOST_NAMED, spaced};
use super::plot::{Axis, BLUE, Drawing, GREY, INK, Mark, PALE, Plot};
use super::{layout, unit_methods};
use crate::base::stats::{Sorted, mean, normal_cdf};
use crate::base::words::{count, percent};
use crate::report::section::Topic;
use crate::results::Estimate;
use crate::{Spelling, WithinAnalysis, WithinUnit};

const BINS: usize = 24;

impl WithinAnalysis {
    /// A self-contained page. `command` is what would reproduce the result, and `spelling` how it names settings.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        let mut sections = self.summary.spelled(spelling).sections(true);
        sections[0].title = "Findings".into();
        let [wide, narrow] = [WIDE, NARROW].map(|width| self.drawings(width));
        let figures = |topic| {
            html! { @if topic == Topic::Finding { @for (wide, narrow) in wide.iter().zip(&narrow) { (layout::figure(&wide.1, &narrow.1)) } } }
        };
        let body = html! {
            @for part in &sections { (layout::section(part, figures(part.topic))) }
            (unit_methods::of_within(&self.summary).section())
        };
        layout::page(&self.summary.title(), body, command, self.summary.seed)
    }

    /// The page's figures, each as a name and a standalone SVG document: `effects` and, with repeats, `distribution`.
    pub fn figures(&self) -> Vec<(String, String)> {
        self.drawings(WIDE).into_iter().map(|(name, drawing)| (name.to_owned(), drawing.document())).collect()
    }

    fn drawings(&self, width: f64) -> Vec<(&'static str, Drawing)> {
        let mut units = Vec::from_iter(self.units.iter().filter_map(|unit| Some((unit, unit.effect.as_ref()?))));
        units.sort_by(|a, b| b.1.estimate.total_cmp(&a.1.estimate));
        let distribution = self.summary.heterogeneity.p_value.map(|_| ("distribution", distribution(&units, width)));
        [("effects", self.effects(&units, width))].into_iter().chain(distribution).collect()
    }

    fn effects(&self, all: &[(&WithinUnit, &Estimate)], width: f64) -> Drawing {
        let (units, summary) = (spaced(all, MOST_MARKS), &self.summary);
        let ends =
            units.iter().flat_map(|(unit, own)| [own.lower, own.estimate, own.upper].into_iter().chain(unit.net));
        let (scale, is_named) = (Axis::around("effect", ends.chain([0.0]), 6.0), units.len() <= MOST_NAMED);
        let mut plot = if is_named {
            let names = Axis::names(units.iter().map(|own| own.0.unit.clone()));
            Plot::new(scale, names, (width, 56.0 + 19.0 * units.len() as f64))
        } else {
            let order = Axis::numbers("units, by their estimated effect", -1.0, units.len() as f64, 1.0);
            Plot::new(order.without_ticks(), scale, (width, 320.0))
        };
        let [up, down] = colours(summary.better);
        for (place, (unit, own)) in (0..).map(f64::from).zip(&units) {
            let at = |value: f64| if is_named { (value, place) } else { (place, value) };
            let colour = match () {
                () if own.lower > summary.margin => up,
                () if own.upper < -summary.margin => down,
                () => PALE,
            };
            plot.line(&[at(own.lower), at(own.upper)], colour, (0.6 * width / units.len() as f64).min(3.0));
            let marks = unit.net.map(|net| (net, Mark::Ring, GREY)).into_iter().chain([(own.estimate, Mark::Dot, INK)]);
            for (value, mark, colour) in marks {
                match at(value) {
                    (x, y) if is_named => plot.mark(mark, x, y, colour),
                    (x, y) => plot.line(&[(x - 0.5, y), (x + 0.5, y)], colour, 2.5),
                }
            }
        }
        if is_named {
            plot.vertical_rule(0.0)
        } else {
            plot.horizontal_rule(0.0)
        }
        let [raised, lowered] = summary.directions();
        [(up, raised), (down, lowered), (PALE, "unsettled")]
            .into_iter()
            .for_each(|own| plot.legend(Mark::Square, own.0, own.1));
        plot.legend(if is_named { Mark::Dot } else { Mark::Line }, INK, "estimate");
        plot.legend(if is_named { Mark::Ring } else { Mark::Line }, GREY, "own contrast");
        let which =
            if all.len() > units.len() { format!("{} of the {}", units.len(), count(all.len())) } else { "all".into() };
        plot.drawing(&format!(
            "The {} intervals of the effect in {which} units. An estimate is the unit's own contrast, net of any periods and covariates, shrunk as far as it may be noise.",
            percent(1.0 - summary.alpha)
        ))
    }
}

fn distribution(units: &[(&WithinUnit, &Estimate)], width: f64) -> Drawing {
    let (contrasts, sample) = (Sorted::new(units.iter().filter_map(|own| own.0.net)), spaced(units, 10 * MOST_MARKS));
    let [least, most] = [0.002, 0.998].map(|level| contrasts.quantile(level));
    let bins = BINS.min(3 + contrasts.values().len() / 3);
    let step = ((most - least) / (bins - 1) as f64).max(f64::MIN_POSITIVE);
    let edge = |place: f64| least + (place - 0.5) * step;
    let below =
        |end: f64| contrasts.values().partition_point(|&own| own < end) as f64 / contrasts.values().len() as f64;
    let bars = Vec::from_iter((0..bins).map(|k| k as f64).map(|k| (k, below(edge(k + 1.0)) - below(edge(k)))));
    let pooled = |end: f64| {
        mean(sample.iter().map(|(unit, own)| normal_cdf((end - own.estimate) / unit.error.max(1e-9 * step))))
    };
    let point = |k: usize| {
        (edge(k as f64 / 4.0), 4.0 * (pooled(edge((k as f64 + 0.5) / 4.0)) - pooled(edge((k as f64 - 0.5) / 4.0))))
    };
    let curve = Vec::from_iter((0..=4 * bins).map(point));
    let top = bars.iter().chain(&curve).fold(0.0, |top: f64, own| top.max(own.1));
    let (x, y) = (Axis::numbers("effect", edge(0.0), edge(bins as f64), 6.0), Axis::numbers("", 0.0, 1.05 * top, 1.0));
    let mut plot = Plot::new(x, y.without_ticks(), (width, 240.0));
    bars.iter().for_each(|&(k, share)| plot.rectangle((edge(k + 0.04), 0.0), (edge(k + 0.96), share), PALE));
    plot.line(&curve, BLUE, 2.2);
    plot.legend(Mark::Square, PALE, "own contrasts");
    plot.legend(Mark::Line, BLUE, "true effects");
    plot.drawing("The contrasts, and the true effects as far as the data show them. The line pools what is known of each unit, so it blurs any peaks, and has some width even if all effects are equal.")
}
