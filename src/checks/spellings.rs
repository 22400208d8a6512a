//! Labels that were merged for differing only in letter case, although their rows differ.

use crate::base::seed::Seed;
use crate::base::stats::{gather, mean, normal_quantile, ranks};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{list, shorten};
use crate::learn::Kind;
use crate::learn::plan::limits;
use crate::study::labels::Spellings;
use crate::study::{Cohort, Study};

const FALSE_ALARMS: f64 = 0.002;
/// A spelling with fewer rows cannot be told from a slip.
const FEWEST_ROWS: usize = 5;

/// By how many standard errors the `rows` that have this spelling differ from the others in these values.
fn difference(cohort: &Cohort, rows: &[usize], is_own: impl Fn(usize) -> bool, values: &[f64]) -> f64 {
    let (share, centre) = (mean(rows.iter().map(|&row| f64::from(is_own(row)))), mean(gather(values, rows)));
    let shares = cohort.sampler().totals(rows, |row| (f64::from(is_own(row)) - share) * (values[row] - centre));
    let implied = share * (1.0 - share) * rows.iter().map(|&row| (values[row] - centre).powi(2)).sum::<f64>();
    let variance = shares.iter().map(|share| share * share).sum::<f64>().max(implied);
    if variance > 1e-12 { shares.iter().sum::<f64>().abs() / variance.sqrt() } else { 0.0 }
}

/// By row: what would make a merge matter, which is the arm and the outcome or, for the outcome's labels, the covariates.
fn witnesses(cohort: &Cohort, study: Option<&Study>, rows: &[usize], column: &str) -> Vec<Vec<f64>> {
    let ranked = |value: &dyn Fn(usize) -> f64| {
        let mut all = vec![0.0; cohort.x.rows];
        rows.iter()
            .zip(ranks(&Vec::from_iter(rows.iter().map(|&row| value(row)))))
            .for_each(|(&row, rank)| all[row] = rank);
        all
    };
    let (outcome, mut found) = (&cohort.outcome, Vec::new());
    if let Some(study) = study {
        let arms = usize::from(study.arm_count() == 2)..study.arm_count();
        found.extend(arms.map(|arm| ranked(&|row| f64::from(study.arm(row) == arm))));
    }
    if column == outcome.spec.name {
        let numbers = cohort.x.columns.iter().zip(&cohort.x.kinds).filter(|(_, kind)| **kind == Kind::Number);
        found.extend(numbers.take(20).map(|(values, _)| ranked(&|row| values[row].into())));
    } else if outcome.spec.has_effect() {
        found.push(ranked(&|row| outcome.values[row]));
    } else {
        let classes = 0..outcome.spec.labels.len().min(20);
        found.extend(classes.map(|class| ranked(&|row| f64::from(outcome.values[row] == class as f64))));
    }
    found
}

pub(super) fn find(cohort: &Cohort, study: Option<&Study>) -> Option<Warning> {
    let classes = cohort.clues.classes.iter().map(|spellings| (&cohort.outcome.spec.name, spellings));
    let columns = Some(Vec::from_iter(cohort.spellings.iter().chain(classes))).filter(|columns| !columns.is_empty())?;
    let sample = cohort.sampler().sample(&cohort.used, limits::CHECKED_ROWS, Seed(0));
    // Each test's largest difference, with the column and the spellings.
    let (mut tests, mut count) = (Vec::new(), 0);
    for (column, spellings) in columns {
        let (Spellings { names, merged_into, codes }, values) =
            (&**spellings, witnesses(cohort, study, &sample, column));
        let mut rows = Vec::from_iter(sample.iter().copied().filter(|&row| (codes[row] as usize) < names.len()));
        rows.sort_by_key(|&row| (merged_into[codes[row] as usize], codes[row]));
        for label in rows.chunk_by(|&a, &b| merged_into[codes[a] as usize] == merged_into[codes[b] as usize]) {
            let each = Vec::from_iter(label.chunk_by(|&a, &b| codes[a] == codes[b]));
            let is_testable = |own: &&&[usize]| own.len().min(label.len() - own.len()) >= FEWEST_ROWS;
            let mut largest = 0.0f64;
            // Of two spellings, the second would repeat the test of the first.
            for own in each.iter().skip(usize::from(each.len() == 2)).filter(is_testable) {
                for values in &values {
                    largest = largest.max(difference(cohort, label, |row| codes[row] == codes[own[0]], values));
                    count += 1;
                }
            }
            tests.push((largest, column, Vec::from_iter(each.iter().map(|own| &names[codes[own[0]] as usize]))));
        }
    }
    let bar = normal_quantile(1.0 - FALSE_ALARMS / 2.0 / count.max(1) as f64);
    tests.retain(|test| test.0 > bar);
    let found = tests.iter().map(|(_, column, spellings)| {
        let spellings = list(spellings.iter().map(|spelling| format!("'{}'", shorten(spelling, 14))), 4);
        format!("{spellings} in {}", shorten(column, 24))
    });
    let message = format!(
        "Some labels differ only in the case or form of their letters, but their rows differ beyond chance, so merging them may hide a real difference: {}.",
        Vec::from_iter(found.take(4)).join("; ")
    );
    let remedy = "If they are different things, as the genotypes AA and Aa are, pass `exact_labels`. Accepting this merges them.";
    (!tests.is_empty()).then(|| WarningKind::AmbiguousLabels.warn(tests.len() as f64, message, remedy).stopping(true))
}
