//! The treated subjects whose effect has a chosen sign, with the false discovery rate controlled.

use rand::Rng;
use rayon::prelude::*;

use super::learning::procedure;
use super::predictor::{Calibration, Layout, Procedure, Query, Score};
use crate::base::progress::Stage;
use crate::base::seed::Seed;
use crate::base::stats::mean;
use crate::base::words::{count, list, number, percent};
use crate::conformal::{ScoreTable, Side, select};
use crate::learn::{Groups, Rows};
use crate::nuisance::Context;
use crate::nuisance::weights::TargetPopulation;
use crate::results::{Selection, Summary, Warning, WarningKind};
use crate::{Result, Sign};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    pub p_value: f64,
    pub selected: bool,
}

/// The selection under one split of the controls.
struct Draw {
    /// For each treated subject.
    verdicts: Vec<Verdict>,
    held_out_controls: usize,
    smallest_reachable_p: f64,
}

impl Draw {
    /// Half of the controls learn the untreated outcome, and the other half show how far a subject strays from it
    /// without treatment.
    fn new(
        context: Context,
        [controls, treated]: &[Vec<usize>; 2],
        sign: Sign,
        fdr: f64,
        seed: Seed,
        stage: &Stage,
    ) -> Result<Self> {
        let (Context { settings, weights, .. }, cohort) = (context, &context.study.cohort);
        let data = |rows| Rows { groups: Groups::NONE, ..cohort.rows(rows) };
        let mut halves = context.study.settings_for_arm(settings, 0);
        (halves.calibration, halves.train_fraction, halves.splits) = (Calibration::Split, Some(0.5), None);
        halves.learner = settings.asked().learner;
        let procedure = procedure(&cohort.outcome.spec, &halves, data(controls), Side::Both, seed);
        let procedure = Procedure { score: Score::Residual, ..procedure };
        let layout = Layout::new(procedure, data(controls), seed);
        let (held_out, y) = (layout.calibration_rows(), &cohort.outcome.values);
        let predictor = layout.fit(y, stage)?;

        let direction = if sign == Sign::Positive { 1.0 } else { -1.0 };
        let scores = |rows, margin: f64| {
            predictor.map(data(rows), stage, |row, query: &Query| {
                (
                    direction * (query.centre().unwrap_or(0.0) - y[row]) + margin,
                    weights.of_row(TargetPopulation::SeenIn(1), 0, row),
                )
            })
        };
        let table = ScoreTable::from(scores(&held_out, 0.0)?);
        let candidates: Vec<(f64, f64)> = scores(treated, settings.margin.unwrap_or(0.0))?
            .into_iter()
            .map(|(score, weight)| (score, weight.value()))
            .collect();
        let found = select(&table, &candidates, fdr, seed.child("pruning").stream().random());
        let lightest = candidates.iter().map(|&(_, weight)| weight).fold(f64::MAX, f64::min);
        Ok(Self {
            verdicts: found
                .p_values
                .into_iter()
                .zip(found.selected)
                .map(|(p_value, selected)| Verdict { p_value, selected })
                .collect(),
            held_out_controls: held_out.len(),
            smallest_reachable_p: lightest / (table.total().value() + lightest),
        })
    }

    fn selected(&self) -> usize {
        self.verdicts.iter().filter(|verdict| verdict.selected).count()
    }

    /// The subjects that both select, over those that either does.
    fn agreement(&self, other: &Self) -> f64 {
        let both = self.verdicts.iter().zip(&other.verdicts).filter(|(a, b)| a.selected && b.selected).count();
        match self.selected() + other.selected() - both {
            0 => 1.0,
            either => both as f64 / either as f64,
        }
    }
}

/// Returns a verdict for each treated row, and adds the selection to the summary. Empty unless asked for.
///
/// The first split selects. The others only show how much that owes to the split: picking among them, or voting,
/// would lose the guarantee.
pub(crate) fn find(context: Context, summary: &mut Summary) -> Result<Vec<Option<Verdict>>> {
    let Context { study, settings, premises, .. } = context;
    let Some(sign) = settings.select else { return Ok(Vec::new()) };
    let (arms, seed, fdr) =
        (study.pair(&study.cohort.used, 1), settings.seed_for("selection"), settings.fdr.unwrap_or(0.1));
    let splits = crate::learn::plan::selection_splits(arms[0].len());
    let stage = settings.progress.stage("selecting responders", splits * (1 + arms[0].len() / 2 + arms[1].len()));
    let draw =
        |k: usize| Draw::new(context, &arms, sign, fdr, if k == 0 { seed } else { seed.child("other").nth(k) }, &stage);
    let draws: Vec<Draw> = (0..splits).into_par_iter().map(draw).collect::<Result<_>>()?;
    let (first, others) = (&draws[0], &draws[1..]);
    let selection = Selection {
        sign,
        fdr,
        candidates: arms[1].len(),
        selected: first.selected(),
        held_out_controls: first.held_out_controls,
        smallest_reachable_p: first.smallest_reachable_p,
        claim: premises.selection_claim(fdr),
        other_splits: others.iter().map(Draw::selected).collect(),
        agreement: mean(others.iter().map(|other| first.agreement(other))),
    };
    summary.warnings.extend(no_power(&selection).into_iter().chain(unstable(&selection)));
    summary.selection = Some(selection);

    let mut verdicts = vec![None; study.cohort.x.rows];
    arms[1].iter().zip(&first.verdicts).for_each(|(&row, &verdict)| verdicts[row] = Some(verdict));
    Ok(verdicts)
}

fn no_power(selection: &Selection) -> Option<Warning> {
    let needed = (selection.smallest_reachable_p * selection.candidates as f64 / selection.fdr).ceil();
    let message = format!(
        "With {} held-out controls no p-value can fall below {}, so nobody is selected unless at least {} subjects stand out together.",
        count(selection.held_out_controls),
        number(selection.smallest_reachable_p),
        count(needed as usize)
    );
    let remedy = "Do not read an empty selection as no effect. More controls or a larger `fdr` give more power.";
    (selection.selected == 0 && needed > 0.05 * selection.candidates as f64)
        .then(|| WarningKind::NoPower.warn(selection.smallest_reachable_p, message, remedy))
}

fn unstable(selection: &Selection) -> Option<Warning> {
    let message = format!(
        "The selection owes much to the split of the controls: this one selects {}, and others select {}. They agree with it by {} on average.",
        count(selection.selected),
        list(selection.other_splits.iter().map(|&selected| count(selected)), 9),
        percent(selection.agreement)
    );
    let remedy = "The claim holds for the seed that you fixed beforehand, so report these counts with it, and do not try others. The p-values are steadier than the list.";
    (selection.agreement < 0.75).then(|| WarningKind::UnstableSelection.warn(selection.agreement, message, remedy))
}
