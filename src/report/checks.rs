//! The sections of the checks on a study.

use super::contrast::Contrast;
use super::details::{points, whom};
use super::section::{Block, Section, Topic, line, table};
use super::wording::or_dash;
use crate::base::words::{count, counted, list, number, percent, shorten};
use crate::results::{Balance, Coverage, Estimand, Intervals, Summary};

/// Those that have something to say. Hidden confounding is no matter in a trial, unless it was asked about.
pub(super) fn sections(summary: &Summary) -> Vec<Section> {
    let may_be_confounded = summary.gamma_values || summary.gamma > 1.0 || !summary.is_randomized();
    let contrasts = summary.contrasts();
    let mut sections: Vec<Section> =
        contrasts.iter().flat_map(|&pair| [overlap(pair), balance(pair)]).flatten().collect();
    sections.extend(coverage(summary).into_iter().chain(groups(summary)));
    sections.extend(contrasts.into_iter().filter(|_| may_be_confounded).filter_map(sensitivity));
    sections
}

fn overlap(contrast: Contrast) -> Option<Section> {
    let arms = <&[_; 2]>::try_from(&contrast.results.diagnostics.as_ref()?.overlap[..]).ok()?;
    let [control, treated] =
        arms.each_ref().map(|arm| format!("from {:.3} to {:.3} (median {:.3})", arm.lowest, arm.highest, arm.median));
    let text = format!("Propensities run {control} among controls, and {treated} among the treated.");
    let varies = arms.iter().any(|arm| arm.lowest < arm.highest) || arms[0].median != arms[1].median;
    varies.then(|| Topic::Overlap(contrast.place).section(contrast.title("Overlap"), vec![Block::Paragraph(text)]))
}

pub(super) fn covariate(balance: &Balance) -> String {
    balance.level.as_ref().map_or_else(|| balance.covariate.clone(), |level| format!("{} = {level}", balance.covariate))
}

/// Whether the weights move any covariate at all.
pub(super) fn is_reweighted(balance: &[Balance]) -> bool {
    balance.iter().any(|row| (row.before - row.after).abs() > 1e-6)
}

fn balance(contrast: Contrast) -> Option<Section> {
    let balance = &contrast.results.diagnostics.as_ref()?.balance;
    let worst = |difference: fn(&Balance) -> f64| {
        let worst = balance.iter().max_by(|a, b| difference(a).abs().total_cmp(&difference(b).abs()))?;
        Some(format!("{:.2} ({})", difference(worst).abs(), covariate(worst)))
    };
    let (before, after) = (worst(|row| row.before)?, worst(|row| row.after)?);
    let weighted = if is_reweighted(balance) { format!(" before weighting, and {after} after") } else { String::new() };
    let whose = Some(Estimand::from(contrast.summary.population)).filter(|&own| own != Estimand::Average);
    let whose = whose.map(|own| format!(" The weights are for the effect {}.", whom(own))).unwrap_or_default();
    let text = format!("The largest standardized mean difference is {before}{weighted}.{whose}");
    Some(Topic::Balance(contrast.place).section(contrast.title("Balance"), vec![Block::Paragraph(text)]))
}

pub(super) fn with_error(coverage: &Coverage) -> String {
    format!("{}% ± {}", points(coverage.share), points(coverage.standard_error))
}

pub(super) fn coverage(summary: &Summary) -> Option<Section> {
    let (diagnostics, title) = (summary.diagnostics.as_ref()?, "Coverage of observed outcomes");
    let Some(overall) = &diagnostics.coverage else {
        return Some(
            Topic::Coverage.section(title, vec![Block::Paragraph("There are too few rows to check it.".into())]),
        );
    };
    let limit = if summary.is_causal() {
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
            let cell = |decile: &Option<Coverage>| or_dash(decile.as_ref().map(value), points);
            line(name, diagnostics.coverage_by_variance.iter().map(cell))
        };
        blocks.push(Block::Table(vec![
            line("variance decile", (1..=10).map(|decile| decile.to_string())),
            row("covered, %", |decile| decile.share),
            row("standard error", |decile| decile.standard_error),
        ]));
    }
    Some(Topic::Coverage.section(title, blocks))
}

fn groups(summary: &Summary) -> Option<Section> {
    let rows = summary.groups.iter().map(|group| {
        let Intervals { rows, median_width, mean_set_size, unbounded_share, signs } = &group.intervals;
        let excluded =
            signs.as_ref().map(|signs| format!("{} ({:.0})", count(signs.raises + signs.lowers), signs.by_chance));
        let [excluded, covered] =
            [excluded, group.coverage.as_ref().map(with_error)].map(|cell| cell.unwrap_or_else(|| "-".into()));
        let size = or_dash(mean_set_size.or(*median_width), number);
        [group.label.clone(), count(*rows), size, percent(*unbounded_share), excluded, covered]
    });
    let size = if summary.intervals.mean_set_size.is_some() { "mean set size" } else { "median width" };
    let header = ["group", "rows", size, "unbounded", "exclude 0 (chance)", "observed coverage"];
    let is_unchecked = summary.diagnostics.is_some() && summary.groups.iter().any(|group| group.coverage.is_none());
    let footnote = is_unchecked.then(|| Block::Paragraph("A dash under coverage: too few rows to check it.".into()));
    let blocks = std::iter::once(table(header, rows)).chain(footnote).collect();
    Some(Topic::Groups.section(format!("Groups of {}", summary.group_column.as_ref()?), blocks))
}

/// A tipping point, cut down so that the finding holds at the figure shown.
pub(super) fn tipping_point(gamma: f64) -> String {
    if gamma.is_finite() { format!("{:.2}", (100.0 * gamma).floor() / 100.0) } else { "no bound".into() }
}

/// The Γ at which the average's finding tips, beside the factor of the strongest measured covariate.
pub(super) fn tipping(contrast: Contrast) -> Option<String> {
    let finding = match contrast.results.tipping_gamma? {
        1.0 => "The confidence interval includes 0 even with no hidden confounding (Γ = 1).".to_owned(),
        f64::INFINITY => "No hidden confounder could bring the confidence interval to 0.".to_owned(),
        gamma => format!(
            "The confidence interval first reaches 0 when a hidden confounder may move the odds of treatment by a factor of {} (Γ).",
            tipping_point(gamma)
        ),
    };
    let balance = contrast.results.diagnostics.iter().flat_map(|diagnostics| &diagnostics.balance);
    let scale = balance.max_by(|a, b| a.odds_factor.total_cmp(&b.odds_factor)).map(|own| {
        let (name, factor) = (shorten(&own.covariate, 60), number(own.odds_factor));
        format!(" The strongest measured covariate, {name}, moves the odds by a factor of {factor}.")
    });
    Some(finding + &scale.unwrap_or_default())
}

fn sensitivity(contrast: Contrast) -> Option<Section> {
    let rungs = Some(&contrast.results.sensitivity).filter(|rungs| !rungs.is_empty())?;
    let ladder = vec![
        line("odds moved by a factor (gamma)", rungs.iter().map(|rung| rung.gamma.to_string())),
        line("intervals that exclude 0, %", rungs.iter().map(|rung| points(rung.excludes_zero))),
    ];
    let mut strongest: Vec<&Balance> =
        contrast.results.diagnostics.iter().flat_map(|diagnostics| &diagnostics.balance).collect();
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
    Some(
        Topic::Sensitivity(contrast.place).section(
            contrast.title("Hidden confounding"),
            std::iter::once(Block::Table(ladder)).chain(scale).collect(),
        ),
    )
}
