//! Rows that are not independent, in a study that names no clusters.

use rayon::prelude::*;

use crate::Settings;
use crate::base::stats::{gather, mean, ranks, share, variance};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{count, list, number, shorten};
use crate::learn::plan::limits;
use crate::learn::{Kind, Solver, Terms};
use crate::study::{Cohort, Study};

/// A column with fewer values is an ordinary category, however it relates to the others.
const FEWEST_BLOCKS: usize = 8;
const MOST_COLUMNS: usize = 200;
/// A rise of a variance by this share.
const NEGLIGIBLE: f64 = 0.05;

const WITHIN: &str = "Most of them had both treatments, so the command within can give each its own effect.";

/// Rows that belong together.
#[derive(Clone)]
struct Repeats {
    blocks: Vec<Vec<usize>>,
    size: f64,
    evidence: String,
    remedy: String,
    is_named: bool,
    matters: bool,
}

/// Rows that each got their own coin do no harm to the study's own intervals. They do if they share the treatment, or if
/// new subjects are to come and the errors are alike within a block.
pub(super) fn find(cohort: &Cohort, study: Option<&Study>, settings: &Settings, is_for_new: bool) -> Option<Warning> {
    if cohort.clusters.is_some() {
        return None;
    }
    let judge = |Repeats { blocks, size, evidence, remedy, is_named, matters }| {
        let shares_arm = study.is_some_and(|study| {
            (0..study.arm_count()).any(|arm| are_alike(&blocks, &cohort.used, |row| f64::from(study.arm(row) == arm)))
        });
        let (rows, mut errors) = (blocks.concat(), vec![0.0; cohort.x.rows]);
        let shares_errors = rank_errors(cohort, &cohort.outcome.values, &rows, blocks.len() / 4, &mut errors).is_some()
            && are_alike(&blocks, &rows, |row| errors[row]);
        let is_harmful = matters && (shares_arm || is_for_new && shares_errors);
        let harm = match (is_harmful, matters) {
            (true, _) => "All intervals would be too narrow.",
            (false, true) => {
                "That does no harm here, but it would if they shared the treatment, or for new subjects if they erred alike."
            }
            (false, false) => "So few repeats do no harm.",
        };
        let has_both = |study: &Study, rows: &[usize]| rows.iter().any(|&row| study.arm(row) != study.arm(rows[0]));
        let are_crossed = study.is_some_and(|study| share(blocks.iter().map(|rows| has_both(study, rows))) > 0.5);
        let remedy = if are_crossed { format!("{remedy} {WITHIN}") } else { remedy };
        let message = format!("The rows are not independent subjects: {evidence}. {harm}");
        (is_harmful || is_named || shares_errors)
            .then(|| WarningKind::RepeatedSubjects.warn(size, message, remedy).stopping(is_harmful))
    };
    let ids =
        cohort.clues.ids.iter().map(|ids| (ids, true)).chain(cohort.clues.identifiers.iter().map(|ids| (ids, false)));
    let repeats = ids.filter_map(|(ids, is_named)| by_ids(cohort, ids, is_named));
    let (x, arms) = (&cohort.x, study.map(|study| &study.arm_of));
    let task = ("repeats", &x.kinds, cohort.schema.names(), &cohort.used, arms, settings.seed);
    let columns = Vec::from_iter(x.columns.iter().map(AsRef::as_ref));
    let unnamed = x.memo.of(task, &columns, || by_covariates(cohort, study, settings));
    let found = Vec::from_iter(repeats.chain(unnamed).filter_map(judge));
    found.iter().find(|warning| warning.voids_claim).or(found.first()).cloned()
}

/// Whether a value is correlated within the blocks, clearly and by enough to matter among these rows.
fn are_alike(blocks: &[Vec<usize>], rows: &[usize], value: impl Fn(usize) -> f64) -> bool {
    let values: Vec<f64> = rows.iter().map(|&row| value(row)).collect();
    let (centre, scale) = (mean(values.iter().copied()), variance(&values));
    let (mut products, mut pairs) = (0.0, 0.0);
    for block in blocks {
        let distances = || block.iter().map(|&row| value(row) - centre);
        products +=
            (distances().sum::<f64>().powi(2) - distances().map(|distance| distance * distance).sum::<f64>()) / 2.0;
        pairs += (block.len() * (block.len() - 1) / 2) as f64;
    }
    products / scale > (3.5 * pairs.sqrt()).max(0.1 * pairs).min(0.9 * pairs).max(2.5 * pairs.sqrt())
}

/// Sets the `errors` of these rows, which are by row: those of a line of at most so many terms through their values' ranks.
pub(super) fn rank_errors(
    cohort: &Cohort,
    values: &[f64],
    rows: &[usize],
    terms: usize,
    errors: &mut [f64],
) -> Option<()> {
    let (x, y) = (cohort.x.select(rows), ranks(&gather(values, rows)));
    let design = Terms::strongest(&x, &y.iter().map(|&y| y as f32).collect::<Vec<_>>(), terms.clamp(1, 50));
    let fits = design.combine(&x, &Solver::of(&design, &x).ok()?.solve(y.iter().copied(), None).line);
    rows.iter().zip(y).zip(fits).for_each(|((&row, y), fit)| errors[row] = y - fit);
    Some(())
}

/// `is_named` says whether the user called the column an id.
fn by_ids(cohort: &Cohort, (name, ids): &(String, Vec<Option<u64>>), is_named: bool) -> Option<Repeats> {
    let mut named: Vec<(u64, usize)> = cohort.used.iter().filter_map(|&row| Some((ids[row]?, row))).collect();
    named.sort_unstable();
    let subjects = || named.chunk_by(|a, b| a.0 == b.0);
    let blocks: Vec<Vec<usize>> =
        subjects().filter(|own| own.len() > 1).map(|own| own.iter().map(|own| own.1).collect()).collect();
    let (rows, different, name) = (named.len(), subjects().count(), shorten(name, 40));
    let evidence = format!("{} rows have only {} different values of the id '{name}'", count(rows), count(different));
    let remedy = format!("Give `cluster={name}`, or remove the rows that are copies.");
    // Even if they were copies, so few repeats would hardly change a variance.
    let pairs: usize = blocks.iter().map(|block| block.len() * (block.len() - 1)).sum();
    let matters = pairs as f64 > NEGLIGIBLE * cohort.used.len() as f64;
    let size = rows as f64 / different as f64;
    (different < rows && (is_named || matters)).then_some(Repeats { blocks, size, evidence, remedy, is_named, matters })
}

/// The sets of two or more rows that share a value of the column.
fn blocks(values: &[f32], rows: &[usize], settings: &Settings) -> (Vec<Vec<usize>>, usize) {
    // Sampling values, and not rows, keeps the blocks whole.
    let (seed, kept) = (settings.seed_for("repeats").0 | 1, limits::SEARCH_ROWS as f64 / rows.len() as f64);
    let highest = (kept * f64::from(u32::MAX)) as u64;
    let is_kept = |value: f32| u64::from(value.to_bits()).wrapping_mul(seed) >> 32 <= highest && !value.is_nan();
    let mut rows = Vec::from_iter(rows.iter().copied().filter(|&row| is_kept(values[row])));
    rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let blocks =
        rows.chunk_by(|&a, &b| values[a] == values[b]).filter(|block| block.len() > 1).map(<[usize]>::to_vec).collect();
    (blocks, rows.len())
}

/// Whether a value is the same within nearly all blocks, when by chance it would be within few.
fn is_constant_within(blocks: &[Vec<usize>], value: impl Fn(usize) -> f32) -> bool {
    let is_constant = |block: &&Vec<usize>| block.iter().all(|&row| value(row).to_bits() == value(block[0]).to_bits());
    let constant = blocks.iter().filter(is_constant).count();
    if 10 * constant < 9 * blocks.len() {
        return false;
    }
    // Values that blocks can hardly fail to share, such as that of a large arm, are no evidence.
    let mut all: Vec<u32> = blocks.iter().flatten().map(|&row| value(row).to_bits()).collect();
    all.sort_unstable();
    let shares: Vec<f64> = all.chunk_by(|a, b| a == b).map(|same| same.len() as f64 / all.len() as f64).collect();
    let chances: Vec<f64> =
        blocks.iter().map(|block| shares.iter().map(|share| share.powi(block.len() as i32)).sum()).collect();
    let (expected, variance) = (chances.iter().sum::<f64>(), chances.iter().map(|p| p * (1.0 - p)).sum::<f64>());
    let (varying, expected_varying) = ((blocks.len() - constant) as f64, blocks.len() as f64 - expected);
    varying < expected_varying / 5.0 && expected_varying - varying > 5.0 * (variance + 1.0).sqrt()
}

/// Whether a value rises and falls over the blocks, which are in the order of their own column. One that does not,
/// or turns just once, is a function of that column, such as its square.
fn is_irregular(blocks: &[Vec<usize>], value: impl Fn(usize) -> f32) -> bool {
    let mut steps = ranks(&blocks.iter().map(|block| f64::from(value(block[0]))).collect::<Vec<_>>());
    steps.dedup();
    steps.windows(3).filter(|three| (three[1] > three[0]) != (three[2] > three[1])).count() >= 3
}

/// Whether some arm hardly repeats these numbers. They are then measurements that were rounded for the others, as the
/// incomes of controls from a survey are.
fn has_point_masses(study: &Study, values: &[f32]) -> bool {
    let mut rows = Vec::from_iter(study.cohort.used.iter().copied().filter(|&row| !values[row].is_nan()));
    rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    (0..study.arm_count()).any(|arm| {
        let sets = rows.chunk_by(|&a, &b| values[a] == values[b]);
        share(sets.filter(|set| set.iter().any(|&row| study.arm(row) == arm)).map(|set| set.len() > 1)) < 0.1
    })
}

fn by_covariates(cohort: &Cohort, study: Option<&Study>, settings: &Settings) -> Option<Repeats> {
    let (x, name) = (&cohort.x, |column: usize| &cohort.schema.fields[column].name);
    let judge = |key: usize| {
        let (blocks, sampled) = blocks(&x.columns[key], &cohort.used, settings);
        let size = mean(blocks.iter().map(|block| block.len() as f64));
        if blocks.len() < FEWEST_BLOCKS || size * (blocks.len() as f64) < 0.3 * sampled as f64 {
            return None;
        }
        let is_shared =
            |value: &dyn Fn(usize) -> f32| is_constant_within(&blocks, value) && is_irregular(&blocks, value);
        let shared: Vec<usize> = (0..x.columns.len().min(MOST_COLUMNS))
            .filter(|&other| other != key && x.kinds[other] == Kind::Number && is_shared(&|row| x.columns[other][row]))
            .collect();
        let arm = |study: &Study, row: usize| study.arm(row) as f32;
        // Clusters are often numbered arm by arm. A number that merely gives the arm away shares nothing else.
        let is_assigned_whole = study.is_some_and(|study| {
            let is_code =
                x.kinds[key] != Kind::Number || !shared.is_empty() || is_irregular(&blocks, |row| arm(study, row));
            is_code && is_constant_within(&blocks, |row| arm(study, row))
        });
        // Large blocks that hold every arm, such as sites, do no harm: the covariates tell them apart.
        let is_subject = shared.len() >= 2 && size <= 20.0 && blocks.len() >= 20;
        let also = list(shared.iter().map(|&column| name(column)), 3);
        let what = match (is_assigned_whole, shared.is_empty()) {
            (true, true) => "the treatment".to_owned(),
            (true, false) => format!("the treatment and {also}"),
            (false, _) => also,
        };
        let evidence = format!(
            "they come in blocks of about {} that share a value of '{}', and with it {what}",
            number(size),
            shorten(name(key), 40)
        );
        let rank = (is_assigned_whole, shared.len(), x.kinds[key] != Kind::Number, blocks.len());
        let has_point_masses =
            || x.kinds[key] == Kind::Number && study.is_some_and(|study| has_point_masses(study, &x.columns[key]));
        ((is_assigned_whole || is_subject) && !has_point_masses()).then_some((rank, size, evidence, blocks))
    };
    let found: Vec<_> = (0..x.columns.len().min(MOST_COLUMNS)).into_par_iter().filter_map(judge).collect();
    let (_, size, evidence, blocks) = found.into_iter().rev().max_by_key(|found| found.0)?;
    let remedy = "Name the column that identifies the subject or the group in `cluster`, or remove the rows that are copies. If that value only records the treatment, name its column in `exclude`.";
    Some(Repeats { blocks, size, evidence, remedy: remedy.into(), is_named: false, matters: true })
}
