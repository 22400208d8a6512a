//! The figures of a study of doses: the curve, the histogram, and a few subjects' own bands.

use super::plot::{Axis, BLUE, Drawing, GREY, INK, MIST, Mark, ORANGE, PALE, Plot};
use crate::base::words::percent;
use crate::conformal::{Interval, Region};
use crate::report::doses::Doses;
use crate::report::section::Topic;
use crate::results::DosePoint;
use crate::{DoseAnalysis, Expected, Predictions};

/// The subjects that are drawn have these quantiles of their curve's rise, among at most so many.
const PICKED: [f64; 3] = [0.1, 0.5, 0.9];
const CANDIDATES: usize = 500;

/// One subject along the dose.
pub(super) struct Course {
    row: usize,
    /// The dose and the outcome that it had.
    own: Option<(f64, f64)>,
    /// At each dose with a bound: that dose, the interval and the expected outcome.
    points: Vec<(f64, Interval, f64)>,
}

impl Course {
    fn point(dose: f64, region: Option<&Region>, expected: Option<Expected>) -> Option<(f64, Interval, f64)> {
        Some((dose, region?.hull(), Some(expected?.mean1).filter(|mean| !mean.is_nan())?))
    }

    fn rise(&self) -> f64 {
        self.points[self.points.len() - 1].2 - self.points[0].2
    }

    /// Of those that have a bound at the most doses.
    fn pick(subjects: usize, course: impl Fn(usize) -> Self) -> Vec<Self> {
        let mut all = Vec::from_iter((0..subjects).step_by(subjects.div_ceil(CANDIDATES).max(1)).map(course));
        let most = all.iter().map(|own| own.points.len()).max().unwrap_or(0).max(1);
        all.retain(|own| own.points.len() == most);
        all.sort_by(|a, b| a.rise().total_cmp(&b.rise()));
        let places = PICKED.map(|level| (level * all.len() as f64) as usize);
        all.into_iter().enumerate().filter(|own| places.contains(&own.0)).map(|own| own.1).collect()
    }
}

impl DoseAnalysis {
    pub(super) fn courses(&self) -> Vec<Course> {
        let each = self.dosings.len();
        Course::pick(self.doses.len(), |row| {
            let point = |place: usize| {
                let own = self.subject(each * row + place);
                Course::point(self.dosings[place].given(self.doses[row]), own.y1.as_ref(), own.expected)
            };
            let own = self.subject(each * row).outcome.map(|outcome| (self.doses[row], outcome));
            Course { row, own, points: (0..each).filter_map(point).collect() }
        })
    }
}

impl Predictions {
    /// None for a shift, whose doses are not kept.
    pub(super) fn courses(&self) -> Vec<Course> {
        let doses =
            self.summary.doses.iter().filter(|found| !found.is_shift).flat_map(|_| &self.summary.arm_labels[1..]);
        let doses = Vec::from_iter(doses.filter_map(|label| label.parse::<f64>().ok()));
        Course::pick(self.rows.len().checked_div(doses.len()).unwrap_or(0), |k| {
            let rows = &self.rows[k * doses.len()..][..doses.len()];
            let points =
                rows.iter().zip(&doses).filter_map(|(own, &dose)| Course::point(dose, own.y1.as_ref(), own.expected));
            Course { row: rows[0].row, own: None, points: points.collect() }
        })
    }
}

impl Doses<'_> {
    /// The figures of a section, each with its name.
    pub(super) fn drawings(self, topic: Topic, courses: &[Course], width: f64) -> Vec<(&'static str, Option<Drawing>)> {
        match topic {
            Topic::Finding => vec![("curve", self.curve(width)), ("doses", self.histogram(width))],
            Topic::Subjects(_) => vec![("subjects", self.subjects(courses, width))],
            _ => Vec::new(),
        }
    }

    fn axis(self) -> Axis {
        let bins = self.found.histogram.iter().flat_map(|bin| [bin.lower, bin.upper]);
        Axis::around(&self.name(), bins.chain(self.found.curve.iter().map(|point| point.dose)), 7.0)
    }

    fn curve(self, width: f64) -> Option<Drawing> {
        let (points, scale) =
            (Some(&self.found.curve).filter(|points| !points.is_empty())?, self.summary.effect_scale());
        let title = if self.summary.is_binary() { "probability, %" } else { "mean outcome" };
        let ends = points.iter().flat_map(|point| [scale * point.band_lower, scale * point.band_upper]);
        let mut plot = Plot::new(self.axis(), Axis::around(title, ends, 6.0), (width, 320.0));
        for run in points.chunk_by(|_, next| next.is_joined) {
            let along =
                |value: fn(&DosePoint) -> f64| Vec::from_iter(run.iter().map(|own| (own.dose, scale * value(own))));
            let outline = |lower, upper| Vec::from_iter(along(lower).into_iter().chain(along(upper).into_iter().rev()));
            let (band, limits) =
                (outline(|own| own.band_lower, |own| own.band_upper), outline(|own| own.lower, |own| own.upper));
            if let [only] = run {
                plot.line(&band, PALE, 6.0);
                plot.line(&limits, BLUE, 2.0);
                plot.mark(Mark::Dot, only.dose, scale * only.estimate, BLUE);
            } else {
                plot.area(&band, "#ebebeb");
                plot.area(&limits, MIST);
                plot.line(&along(|own| own.estimate), BLUE, 2.2);
            }
        }
        plot.legend(Mark::Line, BLUE, "if everyone had the dose");
        plot.legend(Mark::Square, MIST, "at each dose");
        plot.legend(Mark::Square, "#ebebeb", "at all doses at once");
        Some(plot.drawing(&format!(
            "The dose-response curve of {}, with {} confidence intervals and a simultaneous band. It is drawn where nearly all subjects could have had the dose.",
            self.summary.outcome_name(),
            percent(self.summary.confidence)
        )))
    }

    fn histogram(self, width: f64) -> Option<Drawing> {
        let top = self.found.histogram.iter().map(|bin| 105.0 * bin.share).reduce(f64::max)?;
        let mut plot = Plot::new(self.axis(), Axis::numbers("rows, %", 0.0, top, 3.0), (width, 170.0));
        for bin in &self.found.histogram {
            if bin.lower < bin.upper {
                plot.rectangle((bin.lower, 0.0), (bin.upper - (bin.upper - bin.lower) / 12.0, 100.0 * bin.share), PALE);
            } else {
                plot.line(&[(bin.lower, 0.0), (bin.lower, 100.0 * bin.share)], GREY, 4.0);
                plot.legend(Mark::Line, GREY, "a dose that many share");
            }
        }
        Some(plot.drawing("The doses that the subjects had."))
    }

    fn subjects(self, courses: &[Course], width: f64) -> Option<Drawing> {
        let (points, owns) =
            (|| courses.iter().flat_map(|own| &own.points), || courses.iter().filter_map(|own| own.own));
        let of_course = |course: &Course| {
            let doses = Axis::around(&self.name(), points().map(|own| own.0).chain(owns().map(|own| own.0)), 7.0);
            let ends = points().flat_map(|own| [own.1.lower, own.1.upper, own.2]).chain(owns().map(|own| own.1));
            let mut plot = Plot::new(doses, Axis::around("outcome", ends, 4.0), (width, 210.0))
                .titled(&format!("Row {}", course.row + 1));
            let along =
                |value: fn(&(f64, Interval, f64)) -> f64| course.points.iter().map(move |own| (own.0, value(own)));
            plot.area(&Vec::from_iter(along(|own| own.1.lower).chain(along(|own| own.1.upper).rev())), MIST);
            plot.uprights(course.points.iter().map(|own| (own.0, own.1.lower, own.1.upper)), BLUE, 2.0);
            plot.line(&Vec::from_iter(along(|own| own.2)), INK, 1.4);
            along(|own| own.2).for_each(|(dose, mean)| plot.mark(Mark::Ring, dose, mean, INK));
            course.own.into_iter().for_each(|(dose, outcome)| plot.mark(Mark::Dot, dose, outcome, ORANGE));
            plot
        };
        let own = if owns().next().is_some() { " The orange dot is what the subject had and showed." } else { "" };
        Plot::stacked(
            &Vec::from_iter(courses.iter().map(of_course)),
            &format!(
                "The {} intervals of a few subjects' own outcomes, each of which covers at its dose alone. Rings are the expected outcomes.{own}",
                percent(1.0 - self.summary.alpha)
            ),
        )
    }
}
