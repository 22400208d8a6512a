//! Sections as one self-contained HTML page, and its figures as SVG files. All text passes through maud, which escapes it.

mod answer_figures;
mod check_figures;
mod doses;
mod figures;
mod layout;
mod methods;
mod panel;
mod paragraph;
mod plot;
mod simulation_figures;
mod sources;
mod subject_figures;
mod subjects;
mod tree_figure;
mod unit_methods;
mod within;

use maud::{Markup, html};

use self::figures::{Figure, NARROW, Shown, WIDE};
use self::subjects::{Case, Picks};
use super::section::Topic;
use super::summary;
use crate::simulate::Comparison;
use crate::{Analysis, DoseAnalysis, Predictions, Readout, Spelling, Summary};

impl Summary {
    /// A self-contained page. `command` is what would reproduce the result, and `spelling` how it names settings.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        of_summary(self, &Shown::default(), spelling, command)
    }

    /// The page's figures in its order, each as a name and a standalone SVG document.
    ///
    /// Of `effects`, `subject`, `average`, `fifths`, `calibration`, `drivers`, `curves`, `subgroups`, `tree`, `qini`,
    /// `survival`, `overlap`, `balance`, `coverage`, `groups` and `sensitivity`, it has those that apply. The first two need
    /// the subjects, so a summary alone lacks them.
    /// With listed arms, the name of a comparison's figure ends in a colon and the arm's label, as in `qini:B`.
    pub fn figures(&self) -> Vec<(String, String)> {
        standalone(self, &Shown::default())
    }
}

impl Analysis {
    fn shown(&self) -> Shown {
        let case = |position| Case::of_subject(self.subject(position));
        Shown { picks: Picks::of_each(self.summary(), self.subjects().len(), case), ..Shown::default() }
    }

    /// The page of [`Summary::to_html`], with a plot of the effect on each subject.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        of_summary(self.summary(), &self.shown(), spelling, command)
    }

    /// The figures of [`Summary::figures`], with those of the subjects.
    pub fn figures(&self) -> Vec<(String, String)> {
        standalone(self.summary(), &self.shown())
    }
}

impl DoseAnalysis {
    fn shown(&self) -> Shown {
        Shown { courses: self.courses(), ..Shown::default() }
    }

    /// The page of [`Summary::to_html`], with a few subjects' own intervals along the dose.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        of_summary(self.summary(), &self.shown(), spelling, command)
    }

    /// Of `curve`, `doses`, `subjects` and `coverage`, those that apply, as [`Summary::figures`] gives them.
    pub fn figures(&self) -> Vec<(String, String)> {
        standalone(self.summary(), &self.shown())
    }
}

impl Readout {
    /// A self-contained page that opens with a table and a forest plot of all outcomes, and then has each one's own.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        let summary = self.summary().spelled(spelling);
        let [wide, narrow] =
            [WIDE, NARROW].map(|width| answer_figures::overview(&Vec::from_iter(&summary.outcomes), width));
        let mut sections = summary.sections(spelling);
        sections[0].title = "The study".into();
        sections.sort_by_key(|part| part.topic != Topic::Overview);
        let forest = |topic| {
            html! {
                @if let (Topic::Overview, Some(wide), Some(narrow)) = (topic, &wide, &narrow) { (layout::figure(wide, narrow)) }
            }
        };
        let body = html! {
            @for part in &sections { (layout::section(part, forest(part.topic))) }
            h2 { "Each outcome" }
            @for (own, analysis) in summary.outcomes.iter().zip(self.analyses()) {
                details.outcome { summary { (summary::title(own)) } (body(own, &analysis.shown(), spelling)) }
            }
        };
        layout::page(&summary.title(), body, command, summary.seed)
    }

    /// The forest plot `average`, and then each outcome's figures after its name and a slash, as in `spend/effects`.
    pub fn figures(&self) -> Vec<(String, String)> {
        let forest = answer_figures::overview(&Vec::from_iter(&self.summary().outcomes), WIDE);
        let named = |own: &Analysis| {
            Vec::from_iter(
                own.figures().into_iter().map(|(name, svg)| (format!("{}/{name}", own.summary().outcome), svg)),
            )
        };
        let forest = forest.map(|drawing| ("average".to_owned(), drawing.document()));
        forest.into_iter().chain(self.analyses().iter().flat_map(named)).collect()
    }
}

impl Predictions {
    fn shown(&self) -> Shown {
        let mut picks =
            Picks::of_each(&self.summary, self.rows.len(), |position| Case::of_prediction(&self.rows[position]));
        // The rows may be a sample.
        picks.iter_mut().for_each(|picks| picks.all = self.summary.rows.used);
        Shown { picks, courses: self.courses() }
    }

    /// The page of [`Summary::to_html`], with a plot of the effect on each row.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        of_summary(&self.summary, &self.shown(), spelling, command)
    }

    /// The figures of [`Summary::figures`], with those of the rows.
    pub fn figures(&self) -> Vec<(String, String)> {
        standalone(&self.summary, &self.shown())
    }
}

impl Comparison {
    /// A self-contained page. `command` is what would reproduce the result, and `spelling` how it names settings.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        let mut spelled = self.clone();
        spelled.spell(spelling);
        let (shown, nominal) = (self.shown(), 1.0 - self.alpha);
        let figures = |topic| {
            let results = shown.iter().filter(|(target, _)| Topic::Results(*target) == topic);
            let at =
                |width| results.clone().flat_map(move |(_, results)| simulation_figures::all(results, nominal, width));
            html! { @for (wide, narrow) in at(WIDE).zip(at(NARROW)) { (layout::figure(&wide, &narrow)) } }
        };
        let body = html! { @for part in super::comparison::sections(&spelled) { (layout::section(&part, figures(part.topic))) } };
        layout::page("Coverage and width in simulated studies", body, command, self.seed)
    }
}

fn standalone(summary: &Summary, shown: &Shown) -> Vec<(String, String)> {
    let sections = summary::full(summary, Spelling::Keywords);
    let figures = sections.iter().flat_map(|section| figures::of(section.topic, summary, shown, WIDE));
    figures.map(|Figure { name, drawing }| (name, drawing.document())).collect()
}

fn of_summary(summary: &Summary, shown: &Shown, spelling: Spelling, command: &str) -> String {
    layout::page(&summary::title(summary), body(&summary.spelled(spelling), shown, spelling), command, summary.seed)
}

/// Of a summary that is spelled already.
fn body(summary: &Summary, shown: &Shown, spelling: Spelling) -> Markup {
    let title = summary::title(summary);
    let show = |mut part: super::section::Section| {
        let [wide, narrow] = [WIDE, NARROW].map(|width| figures::of(part.topic, summary, shown, width));
        if part.title == title {
            part.title = "Findings".into();
        }
        let figures = html! {
            @for (wide, narrow) in wide.iter().zip(&narrow) { (layout::figure(&wide.drawing, &narrow.drawing)) }
            @if part.topic == Topic::Method && !summary.arms.is_empty() { (layout::flow(summary)) }
        };
        (!part.blocks.is_empty() || !wide.is_empty()).then(|| layout::section(&part, figures))
    };
    html! {
        @for part in summary::full(summary, spelling).into_iter().filter_map(show) { (part) }
        (methods::of(summary).section())
    }
}
