//! A comparison's averages: on each population, in subgroups and against other treated arms, with what was left out.

use crate::Study;
use crate::base::words::{list, percent};
use crate::estimands::bounded::Bounded;
use crate::estimands::levels::Levels;
use crate::estimands::measures::Measures;
use crate::estimands::scores::Scores;
use crate::estimands::{average, compliers, subgroups};
use crate::learn::plan::limits::FEWEST_TO_AVERAGE;
use crate::nuisance::Context;
use crate::results::{ArmComparison, Estimand, EstimateRow, Measure};

/// So many treated arms are compared with each other.
const MOST_COMPARED: usize = 8;
const UNLIKE_ARMS: &str = "Treated arms whose averages are about different subjects are not compared with each other.";
const WARY: &str = "What cannot allow for `gamma` is left out: the unadjusted and least-squares estimates, the tests of variation and interaction, the shares, the confidence interval of cate, and any gains or effect on compliers. The columns cate and treat assume that nothing is hidden.";

/// The estimates of a run so far, and the reasons for those that it lacks.
#[derive(Default)]
pub(super) struct Averages {
    pub estimates: Vec<EstimateRow>,
    pub left_out: Vec<String>,
    /// The treated arms so far, with their subjects and effects, while they wait to be compared with the next.
    rivals: Vec<(usize, Vec<usize>, Bounded)>,
}

impl Averages {
    pub fn leave_out(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        self.left_out.extend((!self.left_out.contains(&reason)).then_some(reason));
    }

    /// Adds the rows of a treated arm or, with `None`, of the rule over several.
    pub fn record(&mut self, study: &Study, arm: Option<usize>, rows: impl IntoIterator<Item = EstimateRow>) {
        let comparison = arm.map(|arm| &study.arms.labels[arm]);
        self.estimates.extend(rows.into_iter().map(|row| EstimateRow { comparison: comparison.cloned(), ..row }));
    }

    /// A comparison's results that need no expected effects. Its claim is `None` if it has none.
    pub fn add(&mut self, scores: &Scores, measures: &Measures, has_unadjusted: bool) -> ArmComparison {
        let (Context { study, settings, premises, .. }, name) =
            (scores.context, scores.context.study.arm_name(scores.treated));
        let parts = measures
            .rates
            .as_ref()
            .map(|own| own.parts.each_ref().map(|means| Scores::new(scores.pair.clone(), means)));
        let (levels, plain) = match measures.rates.as_ref().zip(parts.as_ref()) {
            Some((rates, parts)) => (Levels::of_rates(rates, parts), &rates.parts[0].targets[..]),
            None => (Levels::new(scores, Measure::Outcome), measures.outcome.plain()),
        };
        let mut of = |levels: &Levels, plain| {
            let (rows, tipping_gamma) = average::estimates(levels, Some(plain).filter(|_| has_unadjusted));
            average::why_no_ratio(levels, &rows).into_iter().for_each(|reason| self.leave_out(reason));
            (rows, tipping_gamma)
        };
        let (mut rows, tipping_gamma) = if scores.has_rows { of(&levels, plain) } else { (Vec::new(), None) };
        let Some(lead) = rows.first().filter(|row| Estimand::POPULATIONS.contains(&row.estimand)).cloned() else {
            self.leave_out(format!("There are no averages for the {name}, since too few subjects could have been in both it and the control."));
            return ArmComparison::default();
        };
        for (measure, own) in [Measure::Risk, Measure::CompetingRisk].into_iter().zip(&measures.risks) {
            rows.extend(of(&Levels::new(&Scores::new(scores.pair.clone(), &own.means), measure), own.plain()).0);
        }
        let (identified, is_wary) = (scores.identified(), settings.gamma > 1.0);
        let uptake = measures.uptake.as_ref().filter(|_| identified.contains(&Estimand::Average) && !is_wary);
        let (wants_compliers, (late, uptake)) =
            (uptake.is_some(), uptake.and_then(|own| compliers::estimate(scores, own)).unzip());
        self.compare_with_rivals(&levels, lead.estimand == scores.whom().estimand);
        let (levels, interactions) = subgroups::asked(&levels, lead.df);
        let thin = list(
            levels.iter().filter(|row| row.known().is_none()).flat_map(|row| &row.subgroup).map(ToString::to_string),
            3,
        );
        let of_arm = |why: String| if study.arm_count() > 2 { format!("For the {name}: {why}") } else { why };
        let reasons = [
            scores.why_left_out().map(of_arm),
            scores.why_no_ancova().filter(|_| !is_wary && study.per.is_none()).map(of_arm),
            is_wary.then(|| WARY.into()),
            (!thin.is_empty()).then(|| {
                format!(
                    "There is no estimate for {thin}, since an arm there has under {FEWEST_TO_AVERAGE} subjects or clusters."
                )
            }),
            (wants_compliers && uptake.is_none()).then(|| {
                "There is no effect on compliers, since assignment did not raise the share who took the treatment."
                    .into()
            }),
        ];
        reasons.into_iter().flatten().for_each(|reason| self.leave_out(reason));
        self.record(study, Some(scores.treated), rows.into_iter().chain(late.into_iter().flatten()).chain(levels));
        let (least, level) = (if is_wary { "at least " } else { "" }, percent(settings.confidence));
        let what = format!("The confidence intervals cover the truth in {least}about {level} of studies.");
        let (claim, is_within_clusters) =
            (Some(premises.asymptotic(&what, settings.gamma)), scores.strata.are_clusters);
        ArmComparison { claim, is_within_clusters, tipping_gamma, interactions, uptake, ..ArmComparison::default() }
    }

    /// Compares a treated arm with each earlier one whose average is about the same subjects.
    fn compare_with_rivals(&mut self, levels: &Levels, is_identified: bool) {
        let (scores, labels) = (levels.scores, &levels.scores.context.study.arms.labels);
        let is_common = matches!(scores.whom().estimand, Estimand::Average | Estimand::Controls);
        match labels.len() - 1 {
            1 => return,
            2..=MOST_COMPARED if is_identified && is_common => {}
            2..=MOST_COMPARED => return self.leave_out(UNLIKE_ARMS),
            _ => {
                return self.leave_out(format!(
                    "Treated arms are compared with each other only if there are at most {MOST_COMPARED}."
                ));
            }
        }
        let effect = levels.effect_beside_others((scores.whom(), &scores.rows));
        let alike = self.rivals.iter().filter(|rival| rival.1 == scores.rows).map(|(rival, _, other)| EstimateRow {
            comparison: Some(format!("{} vs {}", labels[scores.treated], labels[*rival])),
            ..levels.row(Estimand::BetweenArms, &effect.clone().minus(other))
        });
        let alike = Vec::from_iter(alike);
        if alike.len() < self.rivals.len() {
            self.leave_out(UNLIKE_ARMS);
        }
        self.estimates.extend(alike);
        self.rivals.push((scores.treated, scores.rows.clone(), effect));
        self.rivals.retain(|_| scores.treated + 1 < labels.len());
    }
}
