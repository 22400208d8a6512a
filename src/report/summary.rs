//! The sections of a study's summary.

use super::{Block, Section, Topic, or_dash, table};
use crate::summary::{
    Arm, Balance, Coverage, Diagnostics, Intervals, NewSubjects, Selection, Signs, Summary, Weighting,
};
use crate::words::{count, counted, list, number, percent};
use crate::{Calibration, OutcomeType, Population, Side, Sign, Spelling};

/// The summary's own claims and warnings are shown as they stand. `spelling` is for the sentences that are made here.
pub(super) fn sections(summary: &Summary, spelling: Spelling) -> Vec<Section> {
    let mut sections = vec![finding(summary, spelling)];
    sections.extend(summary.selection.as_ref().map(responders));
    sections.push(Topic::Claim.section("What this run may claim", vec![Block::Paragraph(summary.claim.text.clone())]));
    sections.extend(super::warnings(&summary.warnings));
    sections.push(method(summary));
    if let Some(diagnostics) = &summary.diagnostics {
        sections.extend(
            [overlap(diagnostics), balance(diagnostics), Some(coverage(summary, diagnostics))].into_iter().flatten(),
        );
    }
    sections.extend(groups(summary).into_iter().chain(sensitivity(summary)));
    sections
}

fn size(Summary { intervals, side, outcome_type, .. }: &Summary) -> String {
    let share = intervals.unbounded_share;
    let unbounded = if share > 0.0 { format!("{} are unbounded", percent(share)) } else { "none is unbounded".into() };
    match (intervals.mean_set_size, intervals.median_width) {
        (Some(labels), _) => format!("A set has {} labels on average.", number(labels)),
        _ if *outcome_type == OutcomeType::Binary => "Their ends are -1, 0 or 1.".into(),
        (_, Some(width)) => format!("The median width is {}, and {unbounded}.", number(width)),
        _ if *side == Side::Both => format!("The median width is infinite: {unbounded}."),
        _ => format!("They are {side} bounds, and {unbounded}."),
    }
}

fn signs(summary: &Summary, signs: &Signs) -> String {
    let (raises, lowers) = (count(signs.raises), count(signs.lowers));
    let by_chance = count((signs.by_chance.round() as usize).max(1));
    if signs.raises + signs.lowers == 0 && summary.outcome_type != OutcomeType::Binary {
        return format!("None excludes 0. With no effect at all, up to about {by_chance} could by chance.");
    }
    let counts = if summary.outcome_type == OutcomeType::Binary {
        format!(
            "They say that treatment raises the outcome for {raises}, lowers it for {lowers} and leaves it alone for {}; {} are undecided.",
            count(signs.no_change),
            count(signs.undecided)
        )
    } else {
        format!(
            "{} exclude 0: {raises} say that treatment raises the outcome, and {lowers} that it lowers it.",
            count(signs.raises + signs.lowers)
        )
    };
    let pointer =
        if summary.command == "analyze" && summary.selection.is_none() { "; `select` finds responders" } else { "" };
    format!(
        "{counts} With no effect at all, up to about {by_chance} could exclude 0 by chance, so these are not discoveries{pointer}."
    )
}

fn finding(summary: &Summary, spelling: Spelling) -> Section {
    let Summary { intervals, outcome, .. } = summary;
    let outcome = match &summary.labels[..] {
        [_, event] if summary.outcome_type == OutcomeType::Binary => format!("{outcome} = {event}"),
        _ => outcome.clone(),
    };
    let what = match (&intervals.signs, intervals.mean_set_size) {
        (Some(_), _) => format!("intervals for the effect on {outcome}"),
        (_, Some(_)) if summary.command == "analyze" => format!("sets for the missing value of {outcome}"),
        (_, Some(_)) if summary.new_subjects.is_some() => {
            format!("sets for {outcome} in each arm (the figures are for the treated one)")
        }
        (_, Some(_)) => format!("sets for {outcome}"),
        _ => format!("intervals for {outcome}"),
    };
    let (rows, level) = (count(intervals.rows), percent(1.0 - summary.alpha));
    let lead = if summary.command == "fit" {
        format!("The model gives {level} {what}. It was tried on {rows} of the study's rows, as if they were new.")
    } else {
        format!("{rows} rows have {level} {what}.")
    };
    let mut paragraphs = vec![format!("{lead} {}", size(summary))];
    paragraphs.extend(intervals.signs.as_ref().map(|found| spelling.apply(&signs(summary, found))));
    paragraphs.extend(summary.average_effect.as_ref().map(|average| {
        let [estimate, lower, upper, plain] = [average.estimate, average.interval.lower, average.interval.upper, average.plain_difference].map(number);
        format!("For reference, the doubly robust average effect is {estimate} (95% confidence interval {lower} to {upper}). The plain difference of the arms is {plain}.")
    }));
    Topic::Finding.section("Finding", paragraphs.into_iter().map(Block::Paragraph).collect())
}

fn responders(selection: &Selection) -> Section {
    let verb = if selection.sign == Sign::Positive { "raises" } else { "lowers" };
    let text = format!(
        "{} of {} treated subjects are selected as ones whose outcome treatment {verb}. {} The treated were held against {} controls drawn by the seed, so the smallest p-value within reach is {}. With few controls, another seed can change the selection.",
        count(selection.selected),
        count(selection.candidates),
        selection.claim.text,
        count(selection.held_out_controls),
        number(selection.smallest_reachable_p)
    );
    Topic::Responders.section("Responders", vec![Block::Paragraph(text)])
}

pub(super) fn weighting(weighting: &Weighting) -> String {
    match (weighting.model, weighting.value, &weighting.column) {
        (Some(model), ..) if weighting.log_loss.len() > 1 => {
            let losses = list(weighting.log_loss.iter().map(|(model, loss)| format!("{model} {loss:.3}")), 9);
            format!("estimated out-of-fold by the {model} model, chosen by held-out log loss ({losses})")
        }
        (Some(model), ..) => format!("estimated out-of-fold by the {model} model"),
        (_, Some(value), _) => format!("known to be {value}"),
        (_, _, Some(column)) if weighting.source == "strata" => format!("the treated share in each block of {column}"),
        (_, _, column) => format!("known from the column {}", column.as_deref().unwrap_or_default()),
    }
}

pub(super) fn recipe(arm: &Arm) -> String {
    let mut shares: Vec<(&String, &f64)> = arm.learners.iter().collect();
    shares.sort_by(|a, b| b.1.total_cmp(a.1));
    let learner = match shares[..] {
        [] => "another model's predictions".to_owned(),
        [(only, _)] => format!("the {only} learner"),
        _ => format!(
            "a blend ({})",
            list(shares.iter().map(|(name, share)| format!("{name} {:.0}%", 100.0 * **share)), 9)
        ),
    };
    let models = if arm.models > 1 || arm.calibration == Calibration::CvPlus {
        format!(" over {} models", arm.models)
    } else {
        String::new()
    };
    let groups =
        arm.group_training.map(|training| format!(", with {training} training of the groups")).unwrap_or_default();
    format!("{learner}, the {} score and {} calibration{models}{groups}", arm.score, arm.calibration)
}

fn new_subjects(method: &NewSubjects) -> String {
    let whom = match method.population {
        Population::Treated => "the treated",
        Population::Control => "the controls",
        _ => "the whole study",
    };
    let details = [
        method.ite_method.map(|name| format!("; effects by the {name} method")),
        method.rho.map(|rho| format!(" with rho = {rho}")),
        method.second_step_rows.map(|rows| format!(", whose second step holds out {}", counted(rows, "subject"))),
        method.reason.as_ref().map(|reason| format!(", since {reason}")),
    ];
    format!("like {whom}{}", details.into_iter().flatten().collect::<String>())
}

fn method(summary: &Summary) -> Section {
    let rows = &summary.rows;
    let aside = list(rows.set_aside.iter().map(|aside| format!("{} ({})", count(aside.rows), aside.reason)), 9);
    let mut facts = vec![(
        "Rows",
        format!(
            "{} used of {}{}{aside}",
            count(rows.used),
            count(rows.read),
            if aside.is_empty() { "" } else { "; set aside: " }
        ),
    )];
    facts.extend((!summary.input_notes.is_empty()).then(|| ("File", summary.input_notes.join("; "))));
    if matches!(summary.command, "analyze" | "fit") {
        let names = if summary.covariates.is_empty() { "none".to_owned() } else { list(&summary.covariates, 20) };
        facts.push(("Covariates", names));
    }
    facts.extend(
        (!summary.constant_covariates.is_empty())
            .then(|| ("Constant", format!("left out: {}", list(&summary.constant_covariates, 10)))),
    );
    facts.extend(
        summary
            .weighting
            .as_ref()
            .map(|source| (if summary.arms.len() == 2 { "Propensity" } else { "Weights" }, weighting(source))),
    );
    for arm in &summary.arms {
        let (name, label) = match arm.name {
            "control" => ("Controls", format!(" labelled '{}'", arm.label)),
            "treated" => ("Treated", format!(" labelled '{}'", arm.label)),
            _ => ("Sample", String::new()),
        };
        let clipped = if summary.weighting.as_ref().is_some_and(|source| source.clip.is_some()) {
            format!(", {} clipped", count(arm.clipped))
        } else {
            String::new()
        };
        let sizes = format!(
            "{}{label}{clipped}; {} calibrate, with an effective size of {}",
            counted(arm.size, "row"),
            count(arm.calibration_rows),
            count(arm.effective_size.round() as usize)
        );
        facts.extend([(name, sizes), ("", recipe(arm))]);
    }
    facts.extend(summary.new_subjects.as_ref().map(|method| ("New subjects", new_subjects(method))));
    Topic::Method.section("Data and method", vec![Block::Facts(facts)])
}

fn overlap(diagnostics: &Diagnostics) -> Option<Section> {
    let [control, treated] = <&[_; 2]>::try_from(&diagnostics.overlap[..]).ok()?;
    let text = if control.lowest == treated.highest && control.highest == treated.lowest {
        format!("Every subject has the propensity {}.", number(control.median))
    } else {
        let [control, treated] = [control, treated]
            .map(|arm| format!("from {:.3} to {:.3} (median {:.3})", arm.lowest, arm.highest, arm.median));
        format!("Propensities run {control} among controls, and {treated} among the treated.")
    };
    Some(Topic::Overlap.section("Overlap", vec![Block::Paragraph(text)]))
}

pub(super) fn covariate(balance: &Balance) -> String {
    balance.level.as_ref().map_or_else(|| balance.covariate.clone(), |level| format!("{} = {level}", balance.covariate))
}

fn balance(diagnostics: &Diagnostics) -> Option<Section> {
    let worst = |difference: fn(&Balance) -> f64| {
        let worst = diagnostics.balance.iter().max_by(|a, b| difference(a).abs().total_cmp(&difference(b).abs()))?;
        Some(format!("{:.2} ({})", difference(worst).abs(), covariate(worst)))
    };
    let text = format!(
        "The largest standardized mean difference is {} before weighting, and {} after.",
        worst(|row| row.before)?,
        worst(|row| row.after)?
    );
    Some(Topic::Balance.section("Balance", vec![Block::Paragraph(text)]))
}

fn with_error(coverage: &Coverage) -> String {
    format!("{:.1}% ± {:.1}", 100.0 * coverage.share, 100.0 * coverage.standard_error)
}

fn coverage(summary: &Summary, diagnostics: &Diagnostics) -> Section {
    let Some(overall) = &diagnostics.coverage else {
        return Topic::Coverage.section(
            "Coverage of observed outcomes",
            vec![Block::Paragraph("There are too few rows to check it.".into())],
        );
    };
    let limit = if summary.arms.len() == 2 {
        "hidden confounding or a wrong propensity"
    } else {
        "a shift in new rows or wrong weights"
    };
    let mut blocks = vec![Block::Paragraph(format!(
        "{} (one standard error) on {} that neither trained nor calibrated their own interval. This check cannot reveal {limit}.",
        with_error(overall),
        counted(overall.rows, "row")
    ))];
    if diagnostics.coverage_by_variance.iter().any(Option::is_some) {
        let row = |name: &str, value: fn(&Coverage) -> f64| {
            let cells = diagnostics
                .coverage_by_variance
                .iter()
                .map(|decile| or_dash(decile.as_ref().map(value), |share| format!("{:.1}", 100.0 * share)));
            std::iter::once(name.to_owned()).chain(cells).collect()
        };
        let header =
            std::iter::once("variance decile".to_owned()).chain((1..=10).map(|decile| decile.to_string())).collect();
        blocks.push(Block::Table(vec![
            header,
            row("covered, %", |decile| decile.share),
            row("standard error", |decile| decile.standard_error),
        ]));
    }
    Topic::Coverage.section("Coverage of observed outcomes", blocks)
}

fn groups(summary: &Summary) -> Option<Section> {
    let rows = summary.groups.iter().map(|group| {
        let Intervals { rows, median_width, mean_set_size, unbounded_share, signs } = &group.intervals;
        let excluded =
            signs.as_ref().map(|signs| format!("{} ({:.0})", count(signs.raises + signs.lowers), signs.by_chance));
        let cells = [Some(percent(*unbounded_share)), excluded, group.coverage.as_ref().map(with_error)]
            .map(|cell| cell.unwrap_or_else(|| "-".into()));
        let [unbounded, excluded, covered] = cells;
        [
            group.label.clone(),
            count(*rows),
            or_dash(mean_set_size.or(*median_width), number),
            unbounded,
            excluded,
            covered,
        ]
    });
    let size = if summary.intervals.mean_set_size.is_some() { "mean set size" } else { "median width" };
    let header = ["group", "rows", size, "unbounded", "exclude 0 (chance)", "observed coverage"];
    let is_unchecked = summary.diagnostics.is_some() && summary.groups.iter().any(|group| group.coverage.is_none());
    let footnote = is_unchecked.then(|| Block::Paragraph("A dash under coverage: too few rows to check it.".into()));
    let blocks = std::iter::once(table(header, rows)).chain(footnote).collect();
    Some(Topic::Groups.section(format!("Groups of {}", summary.group_column.as_ref()?), blocks))
}

fn sensitivity(summary: &Summary) -> Option<Section> {
    let row =
        |name: &str, cells: &mut dyn Iterator<Item = String>| std::iter::once(name.to_owned()).chain(cells).collect();
    let rungs = Some(&summary.sensitivity).filter(|rungs| !rungs.is_empty())?;
    let ladder = vec![
        row("odds moved by a factor (gamma)", &mut rungs.iter().map(|rung| rung.gamma.to_string())),
        row("intervals that exclude 0, %", &mut rungs.iter().map(|rung| format!("{:.1}", 100.0 * rung.excludes_zero))),
    ];
    let mut strongest: Vec<&Balance> =
        summary.diagnostics.iter().flat_map(|diagnostics| &diagnostics.balance).collect();
    strongest.sort_by(|a, b| b.odds_factor.total_cmp(&a.odds_factor));
    let factors = list(
        strongest.iter().take(4).map(|balance| format!("{} ({})", number(balance.odds_factor), balance.covariate)),
        4,
    );
    let scale = (!factors.is_empty()).then(|| {
        Block::Paragraph(format!(
            "For scale, the strongest measured covariates move the odds of treatment by factors of {factors}."
        ))
    });
    Some(Topic::Sensitivity.section("Hidden confounding", std::iter::once(Block::Table(ladder)).chain(scale).collect()))
}
