//! The sections of a simulation's result.

use super::section::{Block, Section, Topic, line};
use super::wording::or_dash;
use crate::IteMethod;
use crate::base::words::{count, counted, number, percent};
use crate::simulate::{Comparison, NO_DESIGN, Performance, Scenario, Target};

impl Comparison {
    /// The targets worth showing, each with its results. Where Y(0) is a constant, Y(1) says it all.
    pub(super) fn shown(&self) -> Vec<(Target, Vec<&Performance>)> {
        let of = |target| self.results.iter().filter(|result| result.target == target).collect::<Vec<_>>();
        let is_for_effects =
            |result: &Performance| result.method == "analyze" || result.method.parse::<IteMethod>().is_ok();
        let targets: &[Target] = match self.noise_correlation {
            Some(_) => &[Target::Effect, Target::Y1, Target::Y0],
            None if self.results.iter().any(is_for_effects) => &[Target::Y1, Target::Effect],
            None => &[Target::Y1],
        };
        targets.iter().map(|&target| (target, of(target))).filter(|(_, results)| !results.is_empty()).collect()
    }
}

fn share(value: f64) -> String {
    format!("{value:.3}")
}

fn by_decile(title: &str, results: &[&Performance], deciles: fn(&Performance) -> [Option<f64>; 10]) -> Option<Block> {
    let header = line(title, (1..=10).map(|k| format!("{}", 10 * k)));
    let cell = |decile: Option<f64>| or_dash(decile, |value| format!("{value:.2}"));
    let row = |result: &&Performance| line(&result.method, deciles(result).map(cell));
    let varies = results.iter().any(|result| deciles(result).iter().any(Option::is_some));
    varies.then(|| Block::Table(std::iter::once(header).chain(results.iter().map(row)).collect()))
}

type Cell = fn(&Performance) -> Option<String>;

fn figures(results: &[&Performance]) -> Block {
    let columns: [(&str, Cell); 8] = [
        ("method", |result| Some(result.method.clone())),
        ("coverage", |result| Some(share(result.coverage))),
        ("MC err", |result| result.coverage_error.map(share)),
        ("width", |result| result.mean_width.map(number)),
        ("vs oracle", |result| result.width_ratio.map(|ratio| format!("{ratio:.2}"))),
        ("unbounded", |result| Some(percent(result.unbounded_share))),
        ("worst slab", |result| result.worst_slab.map(share)),
        ("cate RMSE", |result| result.cate_rmse.map(number)),
    ];
    let filled = || columns.iter().filter(|(_, cell)| results.iter().any(|result| cell(result).is_some()));
    let row = |result: &&Performance| filled().map(|(_, cell)| cell(result).unwrap_or_else(|| "-".into())).collect();
    let header = filled().map(|(name, _)| (*name).to_owned()).collect();
    Block::Table(std::iter::once(header).chain(results.iter().map(row)).collect())
}

/// What a scenario's design means for the figures.
fn design(scenario: Scenario) -> Option<&'static str> {
    match scenario {
        Scenario::Clusters => Some("The new subjects come from new clusters."),
        Scenario::Censoring => Some("The outcome is the time to the event or the horizon, whichever comes first."),
        Scenario::CompetingEvents => Some(
            "The outcome is the time to the event or the horizon. The oracle knows who will have a competing event, as no method can.",
        ),
        Scenario::NonCompliance => {
            Some("The effects are those of assignment. The oracle knows who would refuse, as no method can.")
        }
        Scenario::Dropout => Some("The new subjects include those who would have dropped out."),
        Scenario::SurveyWeights => Some("All figures are weighted, and so are over the population."),
        Scenario::SeveralArms => {
            Some("The figures are for arm 1 against arm 0, on new subjects like those of all three arms.")
        }
        _ => None,
    }
}

pub(super) fn sections(comparison: &Comparison) -> Vec<Section> {
    let Comparison { scenario, rows, dim, reps, test_rows, .. } = comparison;
    let origin = if scenario == "like" { "like yours".to_owned() } else { format!("from the scenario {scenario}") };
    let noise = comparison
        .noise_correlation
        .map_or_else(|| "Y(0) is 0".to_owned(), |correlation| format!("The arms' noise has correlation {correlation}"));
    let covariates = counted(*dim, "covariate");
    let (reps, rows, level) = (count(*reps), count(*rows), percent(1.0 - comparison.alpha));
    let mut about = vec![match scenario.parse() {
        Ok(Scenario::Panel) => format!(
            "{reps} panels, each of {rows} units by {dim} periods, of which a quarter of the units are treated. Their intervals should cover {level}, in each period and for a unit's mean. The oracle knows all but a period's noise."
        ),
        Ok(Scenario::Crossover) => format!(
            "{reps} crossovers, each of {rows} units by {dim} periods. Their intervals should cover {level}. The oracle has a unit's own contrast and knows its noise, but borrows nothing from the others."
        ),
        Ok(Scenario::Doses) => format!(
            "{reps} studies of doses, each of {rows} subjects with {covariates}. Their intervals for the change from a subject's own dose to another should cover {level}. The oracle knows all but the noise at the other dose."
        ),
        _ => format!(
            "{reps} studies {origin}, each of {rows} subjects and {covariates}, tried on {} new subjects. {noise}, and the propensity is {}. Intervals should cover {level}. The oracle knows the true distribution.",
            count(*test_rows),
            if comparison.known_propensity { "known" } else { "estimated" }
        ),
    }];
    if comparison.results.iter().any(|result| result.method == "analyze") {
        about.push("The method analyze is tried on the study's own subjects. They show one outcome each, so it can be narrower than the oracle for new subjects.".into());
    }
    about.extend(scenario.parse().ok().and_then(design).map(String::from));
    if comparison.results.iter().any(|result| result.method.ends_with(NO_DESIGN)) {
        about.push(format!("A method that ends in {NO_DESIGN} takes the complete rows of two arms as independent, equally weighted and continuous."));
    }
    if scenario == "like" {
        about.push(
            "This shows what your study's size, covariates and overlap allow if the models fitted to it are true. It cannot show hidden \
             confounding, which it leaves out by construction, nor structure that those models missed, and it favours learners like them."
                .into(),
        );
    }
    about.splice(0..0, comparison.effect.zip(comparison.power).map(|(effect, power)| {
        let least = comparison.detectable_effect.map_or("No effect".into(), |least| format!("An effect of {}", number(least)));
        let (effect, power) = (super::wording::given(effect), percent(power));
        format!(
            "Power: with {rows} subjects, the test of the average effect finds a true effect of {effect} in {power} of studies. {least} is found in 80%."
        )
    }));
    about.extend((!comparison.input_notes.is_empty()).then(|| format!("File: {}.", comparison.input_notes.join("; "))));
    let mut sections = vec![Topic::Finding.section("Simulation", about.into_iter().map(Block::Paragraph).collect())];
    for (target, results) in comparison.shown() {
        let deciles = [
            by_decile("coverage by variance percentile", &results, |result| result.by_variance),
            by_decile("by percentile of mean effect", &results, |result| result.by_effect),
        ];
        let title = match target {
            Target::Y1 => "Intervals for Y(1)",
            Target::Y0 => "Intervals for Y(0)",
            Target::Effect => "Intervals for the effect",
        };
        sections.push(
            Topic::Results(target)
                .section(title, std::iter::once(figures(&results)).chain(deciles.into_iter().flatten()).collect()),
        );
    }
    sections.extend(super::section::warnings(&comparison.warnings).into_iter().flatten());
    sections
}
