//! Rows that are not independent, in a study that names no clusters.

use rayon::prelude::*;

use crate::Settings;
use crate::learn::Kind;
use crate::plan::limits;
use crate::stats::{mean, ranks};
use crate::study::{Cohort, Study};
use crate::warning::{Warning, WarningKind};
use crate::words::{count, list, number, shorten};

/// A column with fewer values is an ordinary category, however it relates to the others.
const FEWEST_BLOCKS: usize = 8;
const MOST_COLUMNS: usize = 200;

pub(super) fn find(cohort: &Cohort, study: Option<&Study>, settings: &Settings) -> Option<Warning> {
    if cohort.clusters.is_some() {
        return None;
    }
    let (size, evidence, remedy) = by_ids(cohort).or_else(|| by_covariates(cohort, study, settings))?;
    let message = format!(
        "The rows are not independent subjects: {evidence}. Coverage can then be far lower than the check shows."
    );
    Some(WarningKind::RepeatedSubjects.warn(size, message, remedy).voiding(true))
}

fn by_ids(cohort: &Cohort) -> Option<(f64, String, String)> {
    let (name, ids) = cohort.clues.ids.as_ref()?;
    let mut ids: Vec<u64> = cohort.used.iter().filter_map(|&row| ids[row]).collect();
    let (rows, name) = (ids.len(), shorten(name, 40));
    ids.sort_unstable();
    ids.dedup();
    let evidence = format!("{} rows have only {} different values of the id '{name}'", count(rows), count(ids.len()));
    let remedy = "Give that column in `cluster` too, or remove the rows that are copies.".to_owned();
    (ids.len() < rows).then(|| (rows as f64 / ids.len() as f64, evidence, remedy))
}

/// The sets of two or more rows that share a value of the column.
fn blocks(values: &[f32], rows: &[usize], settings: &Settings) -> (Vec<Vec<usize>>, usize) {
    // Sampling values, and not rows, keeps the blocks whole.
    let (seed, kept) = (settings.seed_for("repeats").0 | 1, limits::SEARCH_ROWS as f64 / rows.len() as f64);
    let is_kept =
        |value: f32| (u64::from(value.to_bits()).wrapping_mul(seed) >> 32) as f64 <= kept * f64::from(u32::MAX);
    let mut rows: Vec<usize> =
        rows.iter().copied().filter(|&row| !values[row].is_nan() && is_kept(values[row])).collect();
    rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let blocks =
        rows.chunk_by(|&a, &b| values[a] == values[b]).filter(|block| block.len() > 1).map(<[usize]>::to_vec).collect();
    (blocks, rows.len())
}

/// Whether a value is the same within nearly all blocks, when by chance it would be within few.
fn is_constant_within(blocks: &[Vec<usize>], value: impl Fn(usize) -> f32) -> bool {
    let mut all: Vec<u32> = blocks.iter().flatten().map(|&row| value(row).to_bits()).collect();
    all.sort_unstable();
    let shares: Vec<f64> = all.chunk_by(|a, b| a == b).map(|same| same.len() as f64 / all.len() as f64).collect();
    let is_constant = |block: &&Vec<usize>| block.iter().all(|&row| value(row).to_bits() == value(block[0]).to_bits());
    let constant = blocks.iter().filter(is_constant).count();
    // Values that blocks can hardly fail to share, such as that of a large arm, are no evidence.
    if 10 * constant < 9 * blocks.len() {
        return false;
    }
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

fn by_covariates(cohort: &Cohort, study: Option<&Study>, settings: &Settings) -> Option<(f64, String, String)> {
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
        (is_assigned_whole || is_subject).then_some((rank, size, evidence))
    };
    let found: Vec<_> = (0..x.columns.len().min(MOST_COLUMNS)).into_par_iter().filter_map(judge).collect();
    let (_, size, evidence) = found.into_iter().rev().max_by_key(|found| found.0)?;
    Some((size, evidence, "Name the column that identifies the subject or cluster in `cluster`.".to_owned()))
}
