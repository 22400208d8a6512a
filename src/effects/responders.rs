//! The treated subjects whose effect has a chosen sign, with the false discovery rate controlled.

use rand::Rng;

use crate::Result;
use crate::conformal::{ScoreTable, Side, select};
use crate::predictor::{Groups, Layout, Query, Rows, Scheme, Score};
use crate::study::Study;
use crate::study::weights::Propensities;
use crate::summary::claim::selection_claim;
use crate::summary::{Selection, Summary};
use crate::warning::WarningKind;
use crate::words::{count, number};
use crate::{Population, Settings, Sign};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    pub p_value: f64,
    pub selected: bool,
}

/// Returns a verdict for each treated row, and adds the selection to the summary. Empty unless asked for.
///
/// Half of the controls learn the untreated outcome, and the other half show how far a subject strays
/// from it without treatment.
pub(crate) fn find(
    study: &Study,
    settings: &Settings,
    e: &Propensities,
    summary: &mut Summary,
) -> Result<Vec<Option<Verdict>>> {
    let Some(sign) = settings.select else { return Ok(Vec::new()) };
    let (cohort, seed, fdr) = (&study.cohort, settings.seed_for("selection"), settings.fdr.unwrap_or(0.1));
    let ([controls, treated], y) = (study.arms(&cohort.used), &cohort.outcome.values);
    let data = |rows| Rows { x: &cohort.x, groups: Groups::NONE, ..cohort.rows(rows) };
    let mut plan = settings.plan(&cohort.outcome.spec, data(&controls), Side::Both, seed);
    (plan.scheme, plan.score) = (Scheme::Split { train_fraction: 0.5, splits: 1 }, Score::Residual);
    let layout = Layout::new(plan, data(&controls), seed);
    let held_out = layout.calibration_rows();
    let stage = settings.progress.stage("selecting responders", 1 + held_out.len() + treated.len());
    let predictor = layout.fit(y, &stage)?;

    let direction = if sign == Sign::Positive { 1.0 } else { -1.0 };
    let scored = |row: usize, query: &Query| {
        (direction * (query.centre().unwrap_or(0.0) - y[row]), e.weight(Population::Treated, 0, row))
    };
    let table = ScoreTable::from(predictor.map(data(&held_out), &stage, scored)?);
    let candidates: Vec<(f64, f64)> = predictor
        .map(data(&treated), &stage, scored)?
        .into_iter()
        .map(|(score, weight)| (score, weight.value()))
        .collect();
    let found = select(&table, &candidates, fdr, seed.child("pruning").stream().random());

    let lightest = candidates.iter().map(|&(_, weight)| weight).fold(f64::MAX, f64::min);
    let smallest_reachable_p = lightest / (table.total().value() + lightest);
    let selected = found.selected.iter().filter(|&&selected| selected).count();
    let needed = (smallest_reachable_p * treated.len() as f64 / fdr).ceil();
    if selected == 0 && needed > 0.05 * treated.len() as f64 {
        let message = format!(
            "With {} held-out controls no p-value can fall below {}, so nobody is selected unless at least {} subjects stand out together.",
            count(held_out.len()),
            number(smallest_reachable_p),
            count(needed as usize)
        );
        summary.warnings.push(WarningKind::NoPower.warn(
            smallest_reachable_p,
            message,
            "Do not read an empty selection as no effect. More controls or a larger `fdr` give more power.",
        ));
    }
    let claim = selection_claim(fdr, e.basis());
    summary.selection = Some(Selection {
        sign,
        fdr,
        candidates: treated.len(),
        selected,
        held_out_controls: held_out.len(),
        smallest_reachable_p,
        claim,
    });

    let mut verdicts = vec![None; y.len()];
    for (k, row) in treated.iter().enumerate() {
        verdicts[*row] = Some(Verdict { p_value: found.p_values[k], selected: found.selected[k] });
    }
    Ok(verdicts)
}
