//! Warnings about how subjects came to their arms.

use crate::Result;
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, mean, share};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{counted, list, number, percent, shorten, words_of};
use crate::learn::plan::limits::{self, UNIDENTIFIED};
use crate::nuisance::support::margin;
use crate::nuisance::target::Odds;
use crate::nuisance::weights::{Weights, effective_size};
use crate::study::{Assignment, Notes, Study};

/// Chance alone passes this about once in ten thousand studies.
const IMPOSSIBLE: f64 = 3.9;

pub(super) fn overlap(study: &Study, weights: &Weights, rows: &[usize], treated: usize) -> Option<Warning> {
    let (arms, e) = (study.pair(rows, treated), |row: usize| weights.chances.propensity(treated, row));
    let rows: Vec<usize> = arms.concat();
    let is_certain = |&row: &usize| (e(row) - f64::from(study.arm(row) == treated)).abs() < 0.05;
    if arms.iter().all(|rows| share(rows.iter().map(is_certain)) > 0.8) {
        let share = share(rows.iter().map(is_certain));
        let message = format!(
            "The arms are separated: the arm of {} of the subjects is all but certain, so neither arm can stand for the other.",
            percent(share)
        );
        let remedy = "Name in `exclude` any covariate that records the treatment or came after it. If none does, the arms are different people, and this study cannot compare them.";
        return Some(WarningKind::SeparatedArms.warn(share, message, remedy).stopping(true));
    }
    let beyond =
        share(rows.iter().map(|&row| !weights.chances.is_isolated(row) && !weights.is_supported(treated, row)));
    if weights.is_estimated() && beyond > 0.0 {
        let is_cut =
            rows.iter().all(|&row| weights.is_supported(treated, row) == weights.chances.has_both(treated, row));
        let message = format!(
            "Overlap fails: {} of the subjects have next to no one like them in the other arm. They are left out of the averages, and {}.",
            percent(beyond),
            if is_cut {
                "get no bound"
            } else {
                "their intervals extrapolate from subjects whose observed outcomes are like theirs"
            }
        );
        return Some(WarningKind::PoorOverlap.warn(
            beyond,
            message,
            "If a covariate came after the treatment, name it in `exclude`.",
        ));
    }
    // Arms of very different sizes put every propensity near an end, with no harm to overlap.
    let treated_share = arms[1].len() as f64 / rows.len() as f64;
    let (low, high) = (margin(treated_share), 1.0 - margin(1.0 - treated_share));
    let extreme = share(rows.iter().map(|&row| !weights.chances.is_isolated(row) && (e(row) < low || e(row) > high)));
    let message = format!(
        "Overlap is poor: {} of the subjects have a propensity below {} or above {}, so a few rows carry much weight.",
        percent(extreme),
        percent(low),
        percent(high)
    );
    let remedy = "Restrict the study to subjects who could have been in either arm, or read their intervals with care.";
    (extreme >= 0.05).then(|| WarningKind::PoorOverlap.warn(extreme, message, remedy))
}

pub(super) fn one_arm_blocks(study: &Study, weights: &Weights, treated: usize) -> Option<Warning> {
    let chances = Some(&weights.chances).filter(|_| matches!(study.assignment, Assignment::Blocks(..)))?;
    let rows =
        study.cohort.used.iter().filter(|&&row| !chances.has_both(treated, row) && !chances.is_isolated(row)).count();
    let message = format!(
        "Blocks with only one arm hold {}, who get no bound and are left out of the average effect.",
        counted(rows, "subject")
    );
    (rows > 0).then(|| {
        WarningKind::OneArmBlocks.warn(
            rows as f64,
            message,
            "Merge such blocks with similar ones, if the design allows it.",
        )
    })
}

pub(super) fn absences(study: &Study, weights: &Weights) -> Option<Warning> {
    let rows = study.cohort.used.iter().filter(|&&row| weights.chances.is_isolated(row)).count();
    let levels = weights.design.absences.iter().map(|absence| {
        let field = &study.cohort.schema.fields[absence.column];
        let level = field.labels().get(absence.value as usize).cloned().unwrap_or_else(|| absence.value.to_string());
        format!("{} = {level} (none in the {})", field.name, study.arm_name(absence.arm))
    });
    let message = format!(
        "Some categories never occur in an arm, beyond chance: {}. Their {} get no finite bound, and are left out of the averages.",
        list(levels, 4),
        counted(rows, "subject")
    );
    let remedy = "If the column names clusters, give it in `cluster`. If it was recorded after treatment, use `exclude`. Otherwise the results are only about the other subjects.";
    let stops = rows as f64 > UNIDENTIFIED * study.cohort.used.len() as f64;
    (rows > 0).then(|| WarningKind::OneArmLevel.warn(rows as f64, message, remedy).stopping(stops))
}

/// Whether the target has people whom few of the study's subjects resemble.
pub(super) fn beyond_reach(study: &Study, weights: &Weights) -> Result<Option<Warning>> {
    let Some((target, model)) = study.target.as_ref().zip(weights.design.target.as_ref()) else { return Ok(None) };
    let x = target.select(&Seed(0).sample(&Vec::from_iter(0..target.rows), limits::CHECKED_ROWS));
    let own = Vec::from_iter(weights.enrolled.iter().map(|&row| weights.chances.survey[row]));
    // The study has almost nobody whose odds are above its own third highest.
    let top = Sorted::new(own.iter().copied()).values()[own.len().saturating_sub(3)];
    let is_extreme = top > 5.0 * mean(own.iter().copied());
    let beyond =
        share(Odds::of_new(model, &x, &mut Notes::new(x.rows))?.into_iter().map(|odds| odds >= top && is_extreme));
    let size = effective_size(own);
    let message = format!(
        "Few of the study's subjects resemble the target: weighted, they are worth {:.0}, and {} of the target lies beyond them. The results then lean on the models.",
        size,
        percent(beyond)
    );
    let remedy = "Leave out of `target` the people whom the study did not enrol.";
    let warning = WarningKind::PoorOverlap.warn(beyond, message, remedy).stopping(beyond > UNIDENTIFIED);
    Ok((beyond > UNIDENTIFIED || size < 30.0).then_some(warning))
}

/// Blocks that are named like the strata of a survey, in a study that has a survey's weights.
pub(super) fn sampling_strata(study: &Study) -> Option<Warning> {
    let Assignment::Blocks(name, _) = &study.assignment else { return None };
    let is_named_so = words_of(name).iter().any(|word| word.contains("stra") || word.ends_with("str"));
    let message = format!(
        "`strata` states that the treatment was randomized within each value of '{}', but beside `weight` these look like a survey's sampling strata. Nothing would be adjusted for as a confounder.",
        shorten(name, 40)
    );
    let remedy = "If nobody randomized the treatment, leave out `strata`, and name that column in `categorical`.";
    let warning = WarningKind::PropensityMismatch.warn(0.0, message, remedy).stopping(true);
    (is_named_so && study.cohort.survey.is_some()).then_some(warning)
}

/// Tests each arm's count, and whether those with the higher chances are in it as much more often as they should be.
pub(super) fn mismatch(study: &Study, rows: &[usize]) -> Option<Warning> {
    if !matches!(study.assignment, Assignment::Treated(_) | Assignment::Each(_)) {
        return None;
    }
    let sampler = study.cohort.sampler();
    let given = |arm: usize, row: usize| match &study.assignment {
        Assignment::Each(chances) => chances[arm].of(row) / chances.iter().map(|chance| chance.of(row)).sum::<f64>(),
        Assignment::Treated(chance) => chance.of(row),
        Assignment::Unknown | Assignment::Blocks(..) => unreachable!("no chances are given"),
    };
    let excess = |arm: usize, factor: &dyn Fn(usize) -> f64| {
        let sum: f64 = rows.iter().map(|&row| factor(row) * (f64::from(study.arm(row) == arm) - given(arm, row))).sum();
        // A cluster may be assigned whole. The second term is Bernstein's, for chances near 0 or 1.
        let spreads =
            sampler.totals(rows, |row| factor(row).abs() * (given(arm, row) * (1.0 - given(arm, row))).sqrt());
        let largest = rows.iter().map(|&row| factor(row).abs()).fold(1e-9, f64::max);
        sum.abs()
            / (spreads.iter().map(|spread| spread * spread).sum::<f64>() + largest * sum.abs() / 3.0).sqrt().max(1e-6)
    };
    let test = |arm: usize| {
        let expected = mean(rows.iter().map(|&row| given(arm, row)));
        let (level, slope) = (excess(arm, &|_| 1.0), excess(arm, &|row| given(arm, row) - expected));
        let (name, found) = (study.arm_name(arm), share(rows.iter().map(|&row| study.arm(row) == arm)));
        let message = if level > IMPOSSIBLE {
            format!(
                "The given propensity puts {} of the subjects in the {name}, but it has {}.",
                percent(expected),
                percent(found)
            )
        } else {
            format!("Who is in the {name} does not follow the given propensity, by {} standard errors.", number(slope))
        };
        let remedy = "`propensity` must be the probability of the treated arm, among the arms compared. If it changed over time or between sites, give it as a column, or give `strata`. If whole groups were assigned together, name them in `cluster`. If rows were lost after assignment, restore them with an empty outcome. If the treatment was not randomized, leave it out.";
        (level.max(slope) > IMPOSSIBLE)
            .then(|| WarningKind::PropensityMismatch.warn(level.max(slope), message, remedy).stopping(true))
    };
    (usize::from(study.arm_count() == 2)..study.arm_count()).find_map(test)
}
