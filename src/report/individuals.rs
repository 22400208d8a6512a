//! What the individual intervals or sets say, and the selection of responders.

use super::contrast::Contrast;
use super::wording::given;
use crate::base::words::{count, counted, number, percent};
use crate::results::{Command, Intervals, Selection, Signs, Summary};
use crate::{Better, Side, Sign};

pub(super) fn describe(contrast: Contrast) -> String {
    let (summary, intervals) = (contrast.summary, &contrast.results.intervals);
    let outcome = summary.outcome_name();
    let what = match (&intervals.signs, intervals.mean_set_size) {
        (Some(_), _) => "intervals for their own effect (ITE)".to_owned(),
        (_, Some(_)) if summary.command == Command::Analyze => format!("sets for the missing value of {outcome}"),
        (_, Some(_)) if summary.is_causal() => {
            format!("sets for {outcome} in each arm (the figures are for the treated one)")
        }
        (_, Some(_)) => format!("sets for {}", summary.outcome),
        _ => format!("intervals for {outcome}"),
    };
    let (rows, level) = (count(intervals.rows), percent(1.0 - summary.alpha));
    let whom = if summary.is_causal() { "subjects" } else { "rows" };
    let lead = if summary.command == Command::Fit {
        format!("New {whom} get {level} {what}. These figures take {rows} of the study's {whom} as new.")
    } else if summary.command == Command::Calibrate {
        format!("{rows} new {whom} have {level} {what}.")
    } else {
        format!("{rows} {whom} have {level} {what}.")
    };
    let sentences = [Some(lead), size(summary, intervals), intervals.signs.as_ref().map(|found| signs(summary, found))];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn size(summary: &Summary, intervals: &Intervals) -> Option<String> {
    let share = intervals.unbounded_share;
    let unbounded = if share > 0.0 { format!(", and {} are unbounded", percent(share)) } else { String::new() };
    Some(match (intervals.mean_set_size, intervals.median_width) {
        (Some(labels), _) => format!("A set has {} labels on average.", number(labels)),
        _ if summary.is_binary() || intervals.rows == 0 => return None,
        _ if summary.side != Side::Both => format!("They are {} bounds{unbounded}.", summary.side),
        (_, Some(width)) => format!("The median width is {}{}{unbounded}.", given(width), summary.effect_unit()),
        _ => format!("The median width is infinite{unbounded}."),
    })
}

/// What an interval above the margin says of its subject, and what one below it says.
pub(super) fn directions(summary: &Summary) -> [&'static str; 2] {
    match summary.better {
        Some(Better::Higher) => ["helped", "harmed"],
        Some(_) => ["harmed", "helped"],
        None => ["raised", "lowered"],
    }
}

fn signs(summary: &Summary, signs: &Signs) -> String {
    let (decided, by_chance) = (signs.raises + signs.lowers, count((signs.by_chance.round() as usize).max(1)));
    let (has_margin, [up, down]) = (summary.margin > 0.0, directions(summary));
    let (does, all_do) =
        if has_margin { ("lies beyond the margin", "lie beyond the margin") } else { ("excludes 0", "exclude 0") };
    let counts = format!(
        "In all, {} {} ({} {up}, {} {down})",
        count(decided),
        if decided == 1 { does } else { all_do },
        count(signs.raises),
        count(signs.lowers)
    );
    let can_select = summary.command == Command::Analyze
        && summary.selection.is_none()
        && summary.gamma == 1.0
        && !summary.lists_arms
        && summary.doses.is_none()
        && summary.comparisons[0].uptake.is_none()
        && summary.design.weight_column.is_none()
        && summary.design.clusters.is_none()
        && summary.design.horizon.is_none()
        && !summary.is_binary();
    let pointer = if can_select { "; `select` finds responders" } else { "" };
    let main = if decided == 0 {
        format!("None {does}.")
    } else if signs.is_beyond_chance {
        format!(
            "{counts}, far more than the {by_chance} that chance would give. Any single one may still be wrong{pointer}."
        )
    } else if decided as f64 > signs.by_chance.round() {
        format!(
            "{counts}. With no effect, up to about {by_chance} would on average, and this many in some studies, so these are not discoveries{pointer}."
        )
    } else {
        format!(
            "{counts}. With no effect, up to about {by_chance} would by chance, so these are not discoveries{pointer}."
        )
    };
    match count(signs.no_change) {
        _ if signs.no_change == 0 => main,
        same if summary.is_binary() => {
            format!(
                "{main} For {same} the interval is [0, 0]: the same outcome in both arms is the likeliest, though not certain."
            )
        }
        within if has_margin => format!("{main} For {within} the interval lies within the margin."),
        same => format!("{main} For {same} the interval is [0, 0]."),
    }
}

pub(super) fn responders(summary: &Summary, selection: &Selection) -> String {
    let direction = directions(summary)[usize::from(selection.sign != Sign::Positive)];
    let what =
        if summary.better.is_some() { direction.to_owned() } else { format!("having their outcome {direction}") };
    let margin = if summary.margin > 0.0 { format!(" by more than {}", given(summary.margin)) } else { String::new() };
    let others = &selection.other_splits;
    let steadiness = match others.iter().min().zip(others.iter().max()) {
        None => String::new(),
        Some((_, 0)) => format!(" {} of the controls select nobody.", counted(others.len(), "other split")),
        Some((&least, &most)) => format!(
            " {} of the controls select {} to {}, and agree with this one by {}.",
            counted(others.len(), "other split"),
            count(least),
            count(most),
            percent(selection.agreement)
        ),
    };
    format!(
        "{} of {} treated subjects are selected as {what}{margin}, at a false discovery rate of {}.{steadiness}",
        count(selection.selected),
        count(selection.candidates),
        percent(selection.fdr)
    )
}
