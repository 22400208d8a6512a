//! The sections that describe a study: its rows, its design, its subjects, and how it was learned.

use super::section::{Block, Facts, Section, Topic, line};
use super::wording::{capitalized, p_value};
use crate::base::words::{count, counted, date, list, number, percent};
use crate::results::{
    Arm, ArmDropout, Characteristic, Command, Description, NewSubjects, Step, Summary, WeightSource, Weighting,
};
use crate::{Calibration, Population, PropensityModel};

pub(super) fn sections(summary: &Summary) -> impl Iterator<Item = Section> {
    [super::trials::follow_up(summary), dropout(summary), Some(method(summary)), plan(summary), baseline(summary)]
        .into_iter()
        .flatten()
}

/// The rows and the design in brief, and whatever was left out.
pub(super) fn outline(summary: &Summary) -> Facts {
    let Summary { rows, design, .. } = summary;
    let size = |(arm, of_arm): (usize, &Arm)| {
        format!(
            "{} {}{}",
            count(of_arm.size),
            if summary.has_plain_arms() { "" } else { "with " },
            summary.arm_heading(arm)
        )
    };
    let arms = Some(list(summary.arms.iter().enumerate().map(size), 6)).filter(|_| summary.arms.len() > 1);
    let censored: usize = design.follow_up.iter().map(|arm| arm.censored).sum();
    let aside = list(rows.set_aside.iter().map(|aside| format!("{} ({})", count(aside.rows), aside.reason)), 9);
    let parts = [
        Some(format!("{} used of {}", count(rows.used), count(rows.read))),
        (summary.command == Command::Calibrate).then(|| ", to calibrate".to_owned()),
        arms.map(|arms| format!(": {arms}")),
        design
            .clusters
            .zip(design.cluster_column.as_ref())
            .map(|(n, column)| format!("; {} of {column}", counted(n, "cluster"))),
        design.weight_column.as_ref().map(|column| format!("; weighted by {column}")),
        summary.target_rows.map(|rows| format!("; carried over to a target of {}", counted(rows, "row"))),
        (censored > 0).then(|| format!("; {} censored before the horizon", count(censored))),
        (!aside.is_empty()).then(|| format!("; set aside: {aside}")),
    ];
    let mut facts = vec![("Rows", parts.into_iter().flatten().collect())];
    // Most columns from after the treatment cannot be found by any check, but a reader knows them at a glance.
    let is_adjusted = summary.is_causal() && !summary.arms.is_empty() && !summary.covariates.is_empty();
    facts.extend(
        is_adjusted
            .then(|| ("Covariates", format!("{}; all must precede the treatment", list(&summary.covariates, 12)))),
    );
    let earlier = summary.visit_column.as_ref().map(|column| format!("each subject's earlier outcomes, by {column}"));
    let history = list(earlier.iter().chain(&summary.auxiliary_columns), 8);
    let is_modelled = design.dropout.iter().any(|arm| arm.model.is_some());
    let on = if history.is_empty() { "the covariates".to_owned() } else { format!("the covariates and {history}") };
    facts.extend(
        (is_modelled || !history.is_empty())
            .then(|| ("Dropout", format!("may depend on {on}; the averages also stand for those with no outcome"))),
    );
    facts.extend((!summary.input_notes.is_empty()).then(|| ("Input", summary.input_notes.join("; "))));
    let accepted = list(summary.accepted.iter().map(ToString::to_string), 9);
    facts.extend((!accepted.is_empty()).then_some(("Accepted", accepted)));
    facts.extend((!summary.left_out.is_empty()).then(|| ("Left out", summary.left_out.join(" "))));
    facts
}

/// It follows "the propensity was".
pub(super) fn weighting(summary: &Summary, source: &Weighting) -> String {
    let losses = list(source.log_loss.iter().map(|(model, loss)| format!("{model} {loss:.3}")), 9);
    let column = source.column.as_deref().unwrap_or_default();
    let known = if source.is_given_estimate { "given as an estimate" } else { "known" };
    match (&source.custom, source.model, source.value) {
        (Some(name), ..) => format!("estimated out-of-fold by the custom model {name}"),
        (_, Some(model), _) if source.log_loss.len() > 1 => {
            format!("estimated out-of-fold by the {model} model, chosen among others (held-out log loss: {losses})")
        }
        (_, Some(model), _) => format!("estimated out-of-fold by the {model} model"),
        (.., Some(value)) if source.is_given_estimate => format!("{known}, {value}"),
        (.., Some(value)) => format!("known to be {value}"),
        _ if source.source == WeightSource::Strata => format!("each arm's share in each block of {column}"),
        _ if source.arms.is_empty() => format!("{known} in the column {column}"),
        _ => {
            let chance = |(arm, own): (usize, &Weighting)| {
                let chance = own.value.map(|value| value.to_string()).or(own.column.clone());
                format!("{} for {}", chance.unwrap_or_default(), summary.arm_name(arm))
            };
            format!("{known}: {}", list(source.arms.iter().enumerate().map(chance), 12))
        }
    }
}

fn recipe(arm: &Arm) -> String {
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
    let shared = arm.shared.filter(|&share| share > 0.0);
    let shared = shared
        .map(|share| format!(", with {:.0}% of the weight on those of all arms", 100.0 * share))
        .unwrap_or_default();
    format!("{learner}, the {} score and {} calibration{models}{shared}{groups}", arm.score, arm.calibration)
}

fn new_subjects(method: &NewSubjects) -> String {
    let whom = match method.population {
        _ if method.has_target => "the target",
        Population::Treated => "the treated",
        Population::Control => "the controls",
        _ => "the whole study",
    };
    let details = [
        method.ite_method.map(|name| format!("; effects by the {name} method")),
        method.rho.map(|rho| format!(" with rho = {rho}")),
        method.second_step_rows.map(|rows| format!(", whose second step holds out {}", counted(rows, "subject"))),
        method.reason.as_ref().map(|reason| format!(", chosen since {reason}")),
        method
            .control_share
            .filter(|&share| share != 0.5)
            .map(|share| format!("; the control's outcome takes {} of the miss rate", percent(share))),
    ];
    format!("like {whom}{}", details.into_iter().flatten().collect::<String>())
}

fn arm_sizes(summary: &Summary, arm: &Arm) -> String {
    let is_clipped = summary.weighting.as_ref().is_some_and(|source| source.clip.is_some());
    let parts = [
        Some(counted(arm.size, "row")),
        (summary.arms.len() > 1).then(|| format!(" labelled '{}'", arm.label)),
        is_clipped.then(|| format!(", {} clipped", count(arm.clipped))),
        Some(format!("; {} calibrate", count(arm.calibration_rows))),
        arm.clusters.map(|clusters| format!(" in {}", counted(clusters, "cluster"))),
        Some(format!(", with an effective size of {}", count(arm.effective_size.round() as usize))),
        arm.covers_each_label.then(|| "; each label is covered too".into()),
    ];
    parts.into_iter().flatten().collect()
}

fn method(summary: &Summary) -> Section {
    let mut facts = outline(summary);
    if matches!(summary.command, Command::Analyze | Command::Fit) {
        facts.retain(|fact| fact.0 != "Covariates");
        facts.push((
            "Covariates",
            if summary.covariates.is_empty() { "none".to_owned() } else { list(&summary.covariates, 20) },
        ));
    }
    let constant = &summary.constant_covariates;
    facts.extend((!constant.is_empty()).then(|| ("Constant", format!("left out: {}", list(constant, 10)))));
    let steps = summary.levels.iter().zip(1..).map(|(level, step)| format!("{step} is {level}"));
    facts.extend((!summary.levels.is_empty()).then(|| ("Steps", list(steps, 12))));
    let name = if summary.is_causal() { "Propensity" } else { "Weights" };
    facts.extend(summary.weighting.as_ref().map(|source| (name, weighting(summary, source))));
    for (place, arm) in summary.arms.iter().enumerate() {
        let name = match place {
            _ if summary.arms.len() == 1 => "Sample",
            0 => "Controls",
            _ => "Treated",
        };
        facts.extend([(name, arm_sizes(summary, arm)), ("", recipe(arm))]);
    }
    facts.extend(summary.new_subjects.as_ref().map(|method| ("New subjects", new_subjects(method))));
    Topic::Method.section("Data and method", vec![Block::Facts(facts)])
}

fn plan(summary: &Summary) -> Option<Section> {
    let step = |step: &Step| {
        Block::Paragraph(format!("{}: {}, since {}.", capitalized(&step.topic), step.choice, step.reason))
    };
    (!summary.plan.is_empty()).then(|| Topic::Plan.section("The plan", summary.plan.iter().map(step).collect()))
}

fn dropout(summary: &Summary) -> Option<Section> {
    let sentence = |own: &ArmDropout| {
        let arm = summary.arm_labels.iter().position(|label| *label == own.label);
        let whom = arm.map(|arm| format!(" with {}", summary.arm_name(arm))).unwrap_or_default();
        let predictors =
            own.predictors.iter().map(|driver| format!("{} ({})", driver.covariate, p_value(driver.p_value)));
        let cause = match list(predictors, 5) {
            _ if own.missing == 0 => String::new(),
            none if none.is_empty() => " No single covariate predicts that.".into(),
            predictors => format!(" That is predicted by {predictors}."),
        };
        let model = match own.model {
            None | Some(PropensityModel::Constant) => String::new(),
            Some(model) => format!(" A {model} model of dropout weights the others."),
        };
        Block::Paragraph(format!(
            "Of the subjects{whom}, {} ({}) have no outcome.{cause}{model}",
            count(own.missing),
            percent(own.share)
        ))
    };
    let arms = Some(&summary.design.dropout).filter(|arms| !arms.is_empty())?;
    Some(Topic::Dropout.section("Missing outcomes", arms.iter().map(sentence).collect()))
}

fn cell(characteristic: &Characteristic, arm: &Description) -> String {
    match arm.mean {
        mean if mean.is_nan() => "-".into(),
        share if characteristic.level.is_some() => percent(share),
        days if characteristic.is_date => date(days),
        mean => format!("{} ({})", number(mean), number(arm.deviation)),
    }
}

fn baseline(summary: &Summary) -> Option<Section> {
    let arms = summary.baseline.first()?.arms.len();
    let mut rows = vec![line(String::new(), (0..arms).map(|arm| summary.arm_heading(arm)))];
    for levels in summary.baseline.chunk_by(|a, b| a.covariate == b.covariate) {
        let Characteristic { covariate, arms, .. } = &levels[0];
        for own in levels {
            let name = own.level.as_ref().map_or_else(|| covariate.clone(), |level| format!("{covariate} = {level}"));
            rows.push(line(name, own.arms.iter().map(|arm| cell(own, arm))));
        }
        if arms.iter().any(|arm| arm.gaps > 0) {
            rows.push(line(format!("{covariate}, missing"), arms.iter().map(|arm| count(arm.gaps))));
        }
    }
    let weights =
        if summary.design.weight_column.is_some() { "with the survey weights alone" } else { "before any weighting" };
    let whom = if summary.design.dropout.is_empty() { "" } else { " Subjects with no outcome are included." };
    let key = format!("Means (standard deviations), and the shares of a category's commonest levels, {weights}.{whom}");
    Some(Topic::Baseline.section("The subjects at baseline", vec![Block::Paragraph(key), Block::Table(rows)]))
}
