//! A small SVG plot in data coordinates.

use maud::{Markup, html};

use crate::conformal::Interval;
use crate::words::shorten;

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
pub(super) const BLUE: &str = "#0072b2";
pub(super) const ORANGE: &str = "#d55e00";
pub(super) const GREY: &str = "#8c8c8c";
pub(super) const PALE: &str = "#c9c9c9";
pub(super) const INK: &str = "#1a1a1a";

pub(super) const WIDTH: f64 = 720.0;
/// A generous mean width of a character, for laying out labels without a font at hand.
const CHARACTER: f64 = 7.2;

/// An axis: its range, its title, and its labelled positions.
pub(super) struct Axis {
    range: Interval,
    title: String,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// With about `steps` round steps.
    pub fn numbers(title: &str, lower: f64, upper: f64, steps: f64) -> Self {
        let (lower, upper) = if upper > lower { (lower, upper) } else { (lower - 1.0, lower + 1.0) };
        let power = 10f64.powf(((upper - lower) / steps).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|factor| factor * power)
            .find(|step| (upper - lower) / step <= steps * 1.3)
            .unwrap_or(10.0 * power);
        let label = |value: f64| match step {
            1.0..1e9 => {
                format!("{}{}", if value < 0.0 { "−" } else { "" }, crate::words::count(value.abs().round() as usize))
            }
            1e-5..1.0 => format!("{:.*}", -step.log10().floor() as usize, value + 0.0).replace('-', "−"),
            _ => format!("{value:.1e}"),
        };
        let multiples = (lower / step - 1e-9).ceil() as i64..=(upper / step + 1e-9).floor() as i64;
        Self {
            range: Interval { lower, upper },
            title: title.to_owned(),
            ticks: multiples.take(20).map(|k| (k as f64 * step, label(k as f64 * step))).collect(),
        }
    }

    /// Name k stands at position k, counted downwards on a vertical axis.
    pub fn names(names: impl Iterator<Item = String>) -> Self {
        let ticks: Vec<(f64, String)> = names.enumerate().map(|(k, name)| (k as f64, shorten(&name, 28))).collect();
        Self { range: Interval { lower: ticks.len() as f64 - 0.5, upper: -0.5 }, title: String::new(), ticks }
    }

    pub fn without_ticks(self) -> Self {
        Self { ticks: Vec::new(), ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Dot,
    Ring,
    Square,
    Dashes,
}

pub(super) struct Plot {
    x: Axis,
    y: Axis,
    size: (f64, f64),
    /// The left and top margins.
    corner: (f64, f64),
    shapes: Vec<Markup>,
    legend_end: f64,
}

fn rounded(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

impl Plot {
    /// `has_heading` leaves room for a legend or a title.
    pub fn new(x: Axis, y: Axis, size: (f64, f64), has_heading: bool) -> Self {
        let longest = y
            .ticks
            .iter()
            .map(|(_, label)| {
                label.chars().map(|c| if c.is_lowercase() || c.is_ascii_digit() { 1.0 } else { 1.25 }).sum::<f64>()
            })
            .fold(0.0, f64::max);
        let left = longest * CHARACTER + if y.title.is_empty() { 12.0 } else { 32.0 };
        Self { x, y, size, corner: (left, if has_heading { 30.0 } else { 10.0 }), shapes: Vec::new(), legend_end: left }
    }

    /// A point outside the axes' ranges lands on the frame.
    fn at(&self, x: f64, y: f64) -> (f64, f64) {
        let along = |axis: &Axis, value: f64| ((value - axis.range.lower) / axis.range.width()).clamp(0.0, 1.0);
        let (right, bottom) = (self.size.0 - 20.0, self.size.1 - 42.0);
        (
            rounded(self.corner.0 + along(&self.x, x) * (right - self.corner.0)),
            rounded(bottom - along(&self.y, y) * (bottom - self.corner.1)),
        )
    }

    pub fn line(&mut self, points: &[(f64, f64)], colour: &str, width: f64) {
        let points: Vec<String> = points.iter().map(|&(x, y)| self.at(x, y)).map(|(x, y)| format!("{x},{y}")).collect();
        self.shapes
            .push(html! { polyline points=(points.join(" ")) fill="none" stroke=(colour) stroke-width=(width) {} });
    }

    fn dashed(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        self.shapes.push(html! { line x1=(x1) y1=(y1) x2=(x2) y2=(y2) stroke=(INK) stroke-dasharray="5 4" {} });
    }

    pub fn horizontal_rule(&mut self, y: f64) {
        self.dashed(self.at(f64::MIN, y), self.at(f64::MAX, y));
    }

    pub fn vertical_rule(&mut self, x: f64) {
        self.dashed(self.at(x, f64::MIN), self.at(x, f64::MAX));
    }

    pub fn rectangle(&mut self, from: (f64, f64), to: (f64, f64), colour: &str) {
        let ((x1, y1), (x2, y2)) = (self.at(from.0, from.1), self.at(to.0, to.1));
        self.shapes.push(html! { rect x=(x1.min(x2)) y=(y1.min(y2)) width=(rounded((x2 - x1).abs())) height=(rounded((y2 - y1).abs())) fill=(colour) {} });
    }

    fn draw(&mut self, mark: Mark, (x, y): (f64, f64), colour: &str) {
        match mark {
            Mark::Dot => self.shapes.push(html! { circle cx=(x) cy=(y) r="4" fill=(colour) {} }),
            Mark::Ring => {
                self.shapes.push(html! { circle cx=(x) cy=(y) r="4" fill="#fff" stroke=(colour) stroke-width="1.6" {} })
            }
            Mark::Square => {
                self.shapes.push(html! { rect x=(x - 5.0) y=(y - 5.0) width="10" height="10" fill=(colour) {} })
            }
            Mark::Dashes => self.dashed((x - 7.0, y), (x + 7.0, y)),
        }
    }

    pub fn mark(&mut self, mark: Mark, x: f64, y: f64, colour: &str) {
        self.draw(mark, self.at(x, y), colour);
    }

    /// An arrowhead on the top or bottom of the frame, for a line that goes on without end.
    pub fn arrow(&mut self, x: f64, is_up: bool, colour: &str) {
        let ((x, y), reach) = if is_up { (self.at(x, f64::MAX), -7.0) } else { (self.at(x, f64::MIN), 7.0) };
        self.shapes.push(html! { path d=(format!("M{},{y}h5l-2.5,{reach}z", rounded(x - 2.5))) fill=(colour) {} });
    }

    /// Text just right of a point.
    pub fn label(&mut self, x: f64, y: f64, text: &str) {
        let (x, y) = self.at(x, y);
        self.shapes.push(html! { text x=(x + 6.0) y=(y + 4.0) { (text) } });
    }

    pub fn legend(&mut self, mark: Option<(Mark, &str)>, text: &str) {
        if let Some((mark, colour)) = mark {
            self.draw(mark, (self.legend_end + 7.0, 11.0), colour);
            self.legend_end += 18.0;
        }
        self.shapes.push(
            html! { text x=(rounded(self.legend_end)) y="15" font-weight=[mark.is_none().then_some("600")] { (text) } },
        );
        self.legend_end += text.chars().count() as f64 * CHARACTER + 12.0;
    }

    /// The plot, with its top left corner at `origin`.
    pub fn placed(&self, origin: (f64, f64)) -> Markup {
        let ((left, top), right, bottom) = (self.corner, self.size.0 - 20.0, self.size.1 - 42.0);
        html! {
            g transform=(format!("translate({},{})", origin.0, origin.1)) fill=(INK) {
                @for (value, label) in &self.y.ticks {
                    @let y = self.at(0.0, *value).1;
                    line x1=(left) x2=(right) y1=(y) y2=(y) stroke="#ececec" {}
                    text x=(left - 6.0) y=(y + 4.0) text-anchor="end" { (label) }
                }
                @for (value, label) in &self.x.ticks {
                    @let x = self.at(*value, 0.0).0;
                    line x1=(x) x2=(x) y1=(bottom) y2=(bottom + 4.0) stroke=(GREY) {}
                    text x=(x) y=(bottom + 17.0) text-anchor="middle" { (label) }
                }
                line x1=(left) x2=(right) y1=(bottom) y2=(bottom) stroke=(GREY) {}
                text x=(left.midpoint(right)) y=(bottom + 35.0) text-anchor="middle" { (self.x.title) }
                text transform=(format!("translate(13,{}) rotate(-90)", top.midpoint(bottom))) text-anchor="middle" { (self.y.title) }
                @for shape in &self.shapes { (shape) }
            }
        }
    }

    pub fn figure(&self, caption: &str) -> Markup {
        figure(self.placed((0.0, 0.0)), self.size.1, caption)
    }
}

pub(super) fn figure(contents: Markup, height: f64, caption: &str) -> Markup {
    html! { figure { svg viewBox=(format!("0 0 {WIDTH} {height}")) role="img" aria-label=(caption) { (contents) } figcaption { (caption) } } }
}
