//! The figures of a simulation's page: coverage, width, and coverage by variance percentile.

use maud::html;

use super::plot::{Axis, BLUE, Drawing, GREY, Mark, Plot};
use crate::base::words::{number, percent};
use crate::simulate::Performance;

fn by_method(results: &[&Performance], x: Axis, width: f64) -> Plot {
    Plot::new(
        x,
        Axis::names(results.iter().map(|result| result.method.clone())),
        (width, 56.0 + 24.0 * results.len() as f64),
    )
}

fn floor(shares: impl Iterator<Item = f64>, nominal: f64) -> f64 {
    (shares.fold(2.0 * nominal - 1.0, f64::min) - 0.02).max(0.0)
}

fn coverage(results: &[&Performance], nominal: f64, width: f64) -> Drawing {
    let reach = |result: &Performance| 2.0 * result.coverage_error.unwrap_or(0.0);
    let mut plot = by_method(
        results,
        Axis::numbers(
            "coverage",
            floor(results.iter().map(|result| result.coverage - reach(result)), nominal),
            1.0,
            6.0,
        ),
        width,
    );
    plot.vertical_rule(nominal);
    for (y, result) in (0..).map(f64::from).zip(results) {
        plot.line(&[(result.coverage - reach(result), y), (result.coverage + reach(result), y)], BLUE, 1.5);
        plot.mark(Mark::Dot, result.coverage, y, BLUE);
    }
    plot.drawing("Coverage, with two Monte Carlo standard errors. The dashed line is the level asked for.")
}

fn widths(results: &[&Performance], width: f64) -> Option<Drawing> {
    let widest = results.iter().filter_map(|result| result.mean_width).reduce(f64::max)?;
    let room = if results.iter().any(|result| result.unbounded_share > 0.0) {
        1.0 + 360.0 / width
    } else {
        1.0 + 110.0 / width
    };
    let mut plot = by_method(results, Axis::numbers("mean width", 0.0, widest.max(1e-9) * room, 6.0), width);
    for (y, result) in (0..).map(f64::from).zip(results) {
        let width = result.mean_width.unwrap_or(0.0);
        plot.rectangle((0.0, y - 0.3), (width, y + 0.3), if result.method == "oracle" { GREY } else { BLUE });
        let unbounded =
            (result.unbounded_share > 0.0).then(|| format!("{} unbounded", percent(result.unbounded_share)));
        plot.label(
            width,
            y,
            &result.mean_width.map(number).into_iter().chain(unbounded).collect::<Vec<_>>().join("; "),
        );
    }
    Some(plot.drawing("The mean width of the bounded intervals. A narrow interval is a gain only if it covers."))
}

fn by_variance(results: &[&Performance], nominal: f64, width: f64) -> Option<Drawing> {
    let across = (width / 240.0).floor() as usize;
    let size = (width / across as f64, 190.0);
    let shares: Vec<f64> = results.iter().flat_map(|result| result.by_variance).flatten().collect();
    let lowest = (!shares.is_empty()).then(|| floor(shares.into_iter(), nominal))?;
    let panel = |(k, result): (usize, &&Performance)| {
        let y = Axis::numbers(if k % across == 0 { "coverage" } else { " " }, lowest, 1.0, 4.0);
        let mut plot = Plot::new(Axis::numbers("variance percentile", 0.0, 100.0, 2.0), y, size).titled(&result.method);
        plot.horizontal_rule(nominal);
        plot.line(
            &(0..10)
                .filter_map(|decile| Some((10.0 * decile as f64 + 5.0, result.by_variance[decile]?)))
                .collect::<Vec<_>>(),
            BLUE,
            2.5,
        );
        plot.placed(((k % across) as f64 * size.0, (k / across) as f64 * size.1))
    };
    let panels = html! { @for panel in results.iter().enumerate().map(panel) { (panel) } };
    let caption = "Coverage by percentile of the true conditional variance. The guarantee is for the average; a flat line shows that noisy subjects are covered too.";
    Some(Drawing {
        contents: panels,
        size: (width, results.len().div_ceil(across) as f64 * size.1),
        caption: caption.into(),
    })
}

pub(super) fn all(results: &[&Performance], nominal: f64, width: f64) -> Vec<Drawing> {
    [Some(coverage(results, nominal, width)), widths(results, width), by_variance(results, nominal, width)]
        .into_iter()
        .flatten()
        .collect()
}
