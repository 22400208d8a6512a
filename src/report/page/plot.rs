//! A small SVG plot in data coordinates.

use maud::{Markup, html};

use crate::base::words::{printable, shorten};
use crate::conformal::Interval;

// From Okabe and Ito's palette, which colour-blind readers can tell apart.
pub(super) const BLUE: &str = "#0072b2";
pub(super) const ORANGE: &str = "#d55e00";
pub(super) const GREY: &str = "#8c8c8c";
pub(super) const PALE: &str = "#c9c9c9";
pub(super) const INK: &str = "#1a1a1a";
pub(super) const MIST: &str = "#d9eaf4";
/// For the arms, the control first.
pub(super) const PALETTE: [&str; 7] = [ORANGE, BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK];

/// A generous mean width of a character, for laying out labels without a font at hand.
const CHARACTER: f64 = 6.8;
const LEGEND_LINE: f64 = 19.0;

fn text_width(text: &str) -> f64 {
    let width = |c: char| match c {
        ' ' | ',' | '.' | '\'' => 0.6,
        _ if c.is_lowercase() || c.is_ascii_digit() => 1.1,
        _ => 1.3,
    };
    CHARACTER * text.chars().map(width).sum::<f64>()
}

pub(super) fn fitted(text: &str, room: f64) -> String {
    let mut cuts = (1..=80).rev().map(|most| shorten(text, most));
    cuts.find(|cut| text_width(cut) <= room).unwrap_or_default()
}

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
                format!(
                    "{}{}",
                    if value < 0.0 { "−" } else { "" },
                    crate::base::words::count(value.abs().round() as usize)
                )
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

    /// With a little room around the finite ones of `values`.
    pub fn around(title: &str, values: impl IntoIterator<Item = f64>, steps: f64) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (lower, upper) =
            finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let room = (upper - lower) * 0.06;
        Self::numbers(title, lower - room, upper + room, steps)
    }

    /// Name k stands at position k, counted downwards on a vertical axis.
    pub fn names(names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<(f64, String)> = names.into_iter().enumerate().map(|(k, name)| (k as f64, name)).collect();
        Self { range: Interval { lower: ticks.len() as f64 - 0.5, upper: -0.5 }, title: String::new(), ticks }
    }

    pub fn without_ticks(self) -> Self {
        self.with_ticks([])
    }

    pub fn with_ticks(self, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        Self { ticks: ticks.into_iter().collect(), ..self }
    }

    pub fn span(&self) -> f64 {
        self.range.width()
    }

    /// Drops ticks evenly until their labels fit side by side in this many pixels. One at 0 stays.
    fn thin(&mut self, length: f64) {
        let [first, second, ..] = &self.ticks[..] else { return };
        let widest = self.ticks.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max);
        let stride = ((widest + 6.0) / (length * (second.0 - first.0) / self.span())).ceil().max(1.0) as usize;
        let kept = self.ticks.iter().position(|tick| tick.0 == 0.0).unwrap_or(0);
        self.ticks = std::mem::take(&mut self.ticks).into_iter().skip(kept % stride).step_by(stride).collect();
    }
}

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Dot,
    Ring,
    Square,
    Dashes,
    Line,
}

fn dashes((x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> Markup {
    html! { line x1=(x1) y1=(y1) x2=(x2) y2=(y2) stroke=(INK) stroke-dasharray="5 4" {} }
}

impl Mark {
    fn draw(self, (x, y): (f64, f64), colour: &str) -> Markup {
        match self {
            Self::Dot => html! { circle cx=(x) cy=(y) r="4" fill=(colour) {} },
            Self::Ring => html! { circle cx=(x) cy=(y) r="4" fill="#fff" stroke=(colour) stroke-width="1.6" {} },
            Self::Square => {
                html! { rect x=(rounded(x - 5.0)) y=(rounded(y - 5.0)) width="10" height="10" fill=(colour) {} }
            }
            Self::Dashes => dashes((x - 7.0, y), (x + 7.0, y)),
            Self::Line => html! { path d=(format!("M{},{y}h14", x - 7.0)) stroke=(colour) stroke-width="2.2" {} },
        }
    }
}

pub(super) struct Plot {
    x: Axis,
    y: Axis,
    size: (f64, f64),
    /// The left and top margins.
    corner: (f64, f64),
    shapes: Vec<Markup>,
    legend: Vec<(Mark, &'static str, String)>,
}

fn rounded(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

impl Plot {
    pub fn new(mut x: Axis, mut y: Axis, size: (f64, f64)) -> Self {
        y.ticks.iter_mut().for_each(|(_, label)| *label = fitted(label, (0.45 * size.0).min(230.0)));
        let longest = y.ticks.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max);
        let left = rounded(longest + if y.title.is_empty() { 12.0 } else { 30.0 });
        x.thin(size.0 - 20.0 - left);
        x.title = fitted(&x.title, size.0);
        Self { x, y, size, corner: (left, 10.0), shapes: Vec::new(), legend: Vec::new() }
    }

    /// With a title above it. Call this before anything is drawn.
    pub fn titled(mut self, title: &str) -> Self {
        self.corner.1 = 30.0;
        self.shapes.push(html! { text x="24" y="18" font-weight="600" { (fitted(title, self.size.0 - 24.0)) } });
        self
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

    fn points(&self, points: &[(f64, f64)]) -> String {
        points.iter().map(|&(x, y)| self.at(x, y)).map(|(x, y)| format!("{x},{y}")).collect::<Vec<_>>().join(" ")
    }

    pub fn line(&mut self, points: &[(f64, f64)], colour: &str, width: f64) {
        self.shapes
            .push(html! { polyline points=(self.points(points)) fill="none" stroke=(colour) stroke-width=(width) {} });
    }

    pub fn area(&mut self, outline: &[(f64, f64)], colour: &str) {
        self.shapes.push(html! { polygon points=(self.points(outline)) fill=(colour) {} });
    }

    /// Upright lines, each at an x and between two heights.
    pub fn uprights(&mut self, lines: impl Iterator<Item = (f64, f64, f64)>, colour: &str, width: f64) {
        let stroke = |(x, from, to)| format!("M{},{}V{}", self.at(x, from).0, self.at(x, from).1, self.at(x, to).1);
        let path: String = lines.map(stroke).collect();
        self.shapes.push(html! { path d=(path) stroke=(colour) stroke-width=(rounded(width)) {} });
    }

    fn dashed(&mut self, from: (f64, f64), to: (f64, f64)) {
        self.shapes.push(dashes(from, to));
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

    pub fn mark(&mut self, mark: Mark, x: f64, y: f64, colour: &str) {
        self.shapes.push(mark.draw(self.at(x, y), colour));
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

    /// A bold line across the whole plot, over whatever was drawn there.
    pub fn heading(&mut self, y: f64, text: &str) {
        let y = self.at(0.0, y).1;
        self.shapes.push(html! {
            rect x="0" y=(rounded(y - 9.0)) width=(self.size.0) height="18" fill="#f3f3f3" {}
            text x="4" y=(rounded(y + 4.0)) font-weight="600" { (fitted(text, self.size.0 - 8.0)) }
        });
    }

    /// An entry that is there already is not added again.
    pub fn legend(&mut self, mark: Mark, colour: &'static str, text: &str) {
        let text = fitted(text, 300.0);
        if !self.legend.iter().any(|entry| (entry.1, &entry.2) == (colour, &text)) {
            self.legend.push((mark, colour, text));
        }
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
                text x=(rounded(left.midpoint(right).min(self.size.0 - text_width(&self.x.title) / 2.0))) y=(bottom + 35.0) text-anchor="middle" { (self.x.title) }
                text transform=(format!("translate(13,{}) rotate(-90)", top.midpoint(bottom))) text-anchor="middle" { (self.y.title) }
                @for shape in &self.shapes { (shape) }
            }
        }
    }

    /// Plots of one width under each other.
    pub fn stacked(plots: &[Self], caption: &str) -> Option<Drawing> {
        let tops = plots.iter().scan(0.0, |top, plot| Some(std::mem::replace(top, *top + plot.size.1)));
        let contents = html! { @for (plot, top) in plots.iter().zip(tops) { (plot.placed((0.0, top))) } };
        let size = (plots.first()?.size.0, plots.iter().map(|plot| plot.size.1).sum());
        Some(Drawing { contents, size, caption: printable(caption) })
    }

    /// The plot under its legend, which takes as many lines as it needs.
    pub fn drawing(&self, caption: &str) -> Drawing {
        let (mut x, mut height, mut entries) = (f64::INFINITY, 0.0, Vec::new());
        for (mark, colour, text) in &self.legend {
            let length = (20.0 + text_width(text)).round();
            if x + length > self.size.0 {
                (x, height) = (4.0, height + LEGEND_LINE);
            }
            entries.push(html! { (mark.draw((x + 7.0, height - 9.0), colour)) text x=(x + 19.0) y=(height - 5.0) fill=(INK) { (text) } });
            x += length + 10.0;
        }
        let contents = html! { @for entry in entries { (entry) } (self.placed((0.0, height))) };
        Drawing { contents, size: (self.size.0, self.size.1 + height), caption: printable(caption) }
    }
}

/// A finished figure.
pub(super) struct Drawing {
    pub contents: Markup,
    pub size: (f64, f64),
    pub caption: String,
}

impl Drawing {
    fn view(&self) -> String {
        format!("0 0 {} {}", self.size.0, self.size.1)
    }

    /// For a page, which has the font and the caption. A screen reader gets the caption's first sentence here.
    pub fn inline(&self, class: &str) -> Markup {
        let label = self.caption.split(". ").next();
        html! { svg class=(class) viewBox=(self.view()) role="img" aria-label=[label] { (self.contents) } }
    }

    /// A file of its own, whose title is the caption.
    pub fn document(&self) -> String {
        let (width, height) = self.size;
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox=(self.view()) width=(width) height=(height) role="img"
                font-family="system-ui, Helvetica, Arial, sans-serif" font-size="12" {
                title { (self.caption) }
                rect width=(width) height=(height) fill="#fff" {}
                (self.contents)
            }
        };
        svg.into_string()
    }
}
