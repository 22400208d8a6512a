//! A paragraph of methods for a paper, with the references for what really ran.

use super::sources;
use super::sources::Source;
use crate::base::words::{count, counted, list, percent};
use crate::report::details::whom;
use crate::report::study::{recipe, weighting};
use crate::report::trials::censoring_model;
use crate::report::wording::given;
use crate::results::Summary;
use crate::{Calibration, OutcomeType, Score};

#[derive(Default)]
struct Paragraph {
    sentences: Vec<String>,
    references: Vec<&'static str>,
}

/// The paragraph, and its references in alphabetical order.
pub(super) fn paragraph(summary: &Summary) -> (String, Vec<&'static str>) {
    let mut paragraph = Paragraph::default();
    let parts: &[fn(&mut Paragraph, &Summary)] = match summary.command {
        crate::results::Command::Evaluate => &[Paragraph::evaluation],
        _ if summary.doses.is_some() => &[Paragraph::doses, Paragraph::design, Paragraph::models],
        _ => &[Paragraph::intervals, Paragraph::design, Paragraph::models, Paragraph::extras, Paragraph::averages],
    };
    parts.iter().for_each(|part| part(&mut paragraph, summary));
    paragraph.references.sort_unstable();
    paragraph.references.dedup();
    (paragraph.sentences.join(" "), paragraph.references)
}

/// Each of the names once, in order.
fn distinct(names: impl Iterator<Item = String>) -> String {
    Vec::from_iter(names.collect::<std::collections::BTreeSet<_>>()).join(" or ")
}

impl Paragraph {
    /// `sentence` lacks its full stop.
    fn say(&mut self, sentence: impl AsRef<str>, sources: &[Source]) {
        let cited = sources.iter().map(|source| source.0).collect::<Vec<_>>().join("; ");
        let cited = if cited.is_empty() { cited } else { format!(" ({cited})") };
        self.sentences.push(format!("{}{cited}.", sentence.as_ref()));
        self.references.extend(sources.iter().map(|source| source.1));
    }

    fn evaluation(&mut self, summary: &Summary) {
        let (version, rows) = (summary.version, counted(summary.rows.used, "new row"));
        let regions =
            format!("a saved model's {} regions for {}", percent(1.0 - summary.alpha), summary.outcome_name());
        self.say(format!("With conformal-ite {version}, {regions} were held against the outcomes of {rows}"), &[]);
        if let Some(source) = &summary.weighting {
            self.say(
                format!(
                    "Each row was weighted by the inverse of its arm's chance, which was {}",
                    weighting(summary, source)
                ),
                &[],
            );
            self.say("The saved expected effects and any rule were held fixed, and judged by cross-fitted doubly robust scores of the new rows", &[sources::AUGMENTED]);
        }
    }

    fn doses(&mut self, summary: &Summary) {
        let (level, rows, version) = (percent(1.0 - summary.alpha), counted(summary.rows.used, "row"), summary.version);
        let what = format!("{level} intervals for each subject's {} at other doses", summary.outcome_name());
        self.say(
            format!("With conformal-ite {version} and {rows}, we computed {what} by weighted conformal inference"),
            &[sources::WEIGHTED, sources::DOSES],
        );
        self.say("The weights came from a cross-fitted generalized propensity score, with a classifier for any dose that many shared and a location-scale model for the others", &[]);
        if !summary.estimates.is_empty() {
            self.say("The dose-response curve was a doubly robust regression on a natural cubic spline, with two knots more than cross-validation chose and a sandwich variance corrected for leverage", &[sources::DOSE_RESPONSE]);
        }
    }

    fn intervals(&mut self, summary: &Summary) {
        let (what, sources) = match summary.is_causal() {
            true if summary.outcome_type != crate::OutcomeType::Classes => {
                ("intervals for the individual treatment effect on", [sources::WEIGHTED, sources::COUNTERFACTUALS])
            }
            true => ("prediction sets for the potential outcomes of", [sources::WEIGHTED, sources::COUNTERFACTUALS]),
            false => ("prediction regions for", [sources::FULL, sources::WEIGHTED]),
        };
        let how = if summary.is_causal() || summary.weighting.is_some() { "weighted conformal" } else { "conformal" };
        let (level, rows, version) = (percent(1.0 - summary.alpha), counted(summary.rows.used, "row"), summary.version);
        let outcome = summary.outcome_name();
        self.say(
            format!("With conformal-ite {version} and {rows}, we computed {level} {what} {outcome} by {how} inference"),
            &sources,
        );
        if summary.comparisons.len() > 1 {
            let (arms, control) = (summary.comparisons.len(), summary.arm_name(0));
            self.say(
                format!("Each of {arms} arms was compared with {control}, and only the adjusted p-values allow for their number"),
                &[],
            );
        }
        if let Some(source) = &summary.weighting {
            self.say(
                format!(
                    "The {} was {}",
                    if summary.is_causal() { "propensity" } else { "weight" },
                    weighting(summary, source)
                ),
                &[],
            );
            source.clip.into_iter().for_each(|clip| {
                self.say(format!("Estimated probabilities were kept {} from 0 and 1", given(clip)), &[])
            });
        }
    }

    fn design(&mut self, summary: &Summary) {
        let design = &summary.design;
        if let Some((clusters, column)) = design.clusters.zip(design.cluster_column.as_ref()) {
            let clusters = counted(clusters, "cluster");
            self.say(format!("The {clusters} of {column} were kept whole in every split and in calibration, adapting hierarchical conformal prediction"), &[sources::CLUSTERS]);
        }
        if let Some(horizon) = design.horizon {
            let models = distinct(design.follow_up.iter().map(|arm| censoring_model(arm.model)));
            let models = if models.is_empty() { models } else { format!(" (by {models})") };
            let sentence = format!(
                "Times were cut at {}, and subjects with an event or full follow-up were weighted by the inverse of their estimated chance of staying uncensored{models}, adapting conformalized survival analysis",
                given(horizon)
            );
            self.say(sentence, &[sources::SURVIVAL]);
        }
        if design.has_competing {
            self.say("Subjects with a competing event counted as never having the event", &[]);
        }
        if !design.dropout.is_empty() && (summary.visit_column.is_some() || !summary.auxiliary_columns.is_empty()) {
            let earlier = summary.visit_column.as_ref().map(|_| "each subject's earlier outcomes");
            let seen = list(earlier.into_iter().chain(summary.auxiliary_columns.iter().map(String::as_str)), 8);
            let missing = count(design.dropout.iter().map(|arm| arm.missing).sum());
            self.say(format!("Missing outcomes ({missing}) were taken to be missing at random given the covariates and {seen}, and averages used doubly robust sequential regressions"), &[sources::SEQUENTIAL_REGRESSION]);
        } else if !design.dropout.is_empty() {
            let missing = count(design.dropout.iter().map(|arm| arm.missing).sum());
            let models = distinct(design.dropout.iter().filter_map(|arm| arm.model).map(|model| model.to_string()));
            let chance = if models.is_empty() { "the arm's share".to_owned() } else { format!("a {models} model") };
            self.say(format!("Missing outcomes ({missing}) were taken to be missing at random, and observed ones were weighted by the inverse of their chance of being observed, from {chance}"), &[]);
        }
        if let Some(rows) = summary.target_rows {
            self.say(
                format!(
                    "Results were carried over to a target of {} by the cross-fitted odds of belonging to it",
                    counted(rows, "row")
                ),
                &[],
            );
        }
        if let Some(column) = &design.weight_column {
            self.say(format!("Calibration and averages used the survey weights in {column}"), &[]);
        }
        if summary.outcome_type == OutcomeType::Ordinal {
            self.say(
                "The ordered levels were counted as equal steps, and bounds were rounded inward to whole steps",
                &[],
            );
        }
    }

    fn models(&mut self, summary: &Summary) {
        for (k, arm) in summary.arms.iter().enumerate() {
            let used = [
                (arm.learners.contains_key("bart"), sources::BART),
                (arm.score == Score::Cqr, sources::CQR),
                (arm.score == Score::Shortest, sources::SHORTEST),
                (matches!(arm.calibration, Calibration::CvPlus | Calibration::JackknifePlus), sources::JACKKNIFE),
                (arm.calibration == Calibration::CrossFit, sources::OUT_OF_BAG),
                (arm.calibration == Calibration::Full, sources::FULL),
            ];
            let sources: Vec<Source> =
                used.into_iter().filter_map(|(is_used, source)| is_used.then_some(source)).collect();
            let whose = if summary.arms.len() > 1 { format!(" with {}", summary.arm_name(k)) } else { String::new() };
            self.say(format!("Outcomes{whose} (n = {}) were modelled with {}", count(arm.size), recipe(arm)), &sources);
        }
        if summary.arms.iter().any(|arm| arm.covers_each_label) {
            self.say("Sets were also calibrated within each true label, and the two were joined", &[]);
        }
        if let Some(method) = summary.new_subjects.as_ref().and_then(|method| method.ite_method) {
            self.say(format!("Effects on new subjects were bounded by the {method} method"), &[]);
        }
    }

    fn extras(&mut self, summary: &Summary) {
        if let Some(column) = &summary.group_column {
            self.say(format!("Each group of {column} was calibrated separately"), &[sources::EQUALIZED]);
        }
        if summary.gamma > 1.0 {
            let sentence = format!(
                "The intervals allow for hidden confounding of the treatment odds by a factor of {}",
                summary.gamma
            );
            self.say(sentence, &[sources::SENSITIVITY]);
        } else if !summary.is_randomized() && !summary.comparisons[0].sensitivity.is_empty() {
            self.say(
                "Sensitivity to hidden confounding was assessed by robust conformal inference",
                &[sources::SENSITIVITY],
            );
        }
        if let Some(selection) = &summary.selection {
            let sentence = format!(
                "Responders were selected by weighted conformalized selection at a false discovery rate of {}",
                percent(selection.fdr)
            );
            self.say(sentence, &[sources::SELECTION]);
        }
        if !summary.accepted.is_empty() {
            let kinds = distinct(summary.accepted.iter().map(ToString::to_string));
            self.say(format!("The analysts looked into any finding of {kinds}, and accepted it"), &[]);
        }
        if summary.margin > 0.0 {
            self.say(format!("An individual effect counted only beyond ±{}", given(summary.margin)), &[]);
        }
    }

    fn averages(&mut self, summary: &Summary) {
        let Some(contrast) = summary.contrasts().into_iter().find(|contrast| contrast.results.claim.is_some()) else {
            return;
        };
        let what = match summary.design.horizon {
            Some(_) => "Restricted mean times and risks by the horizon",
            None if summary.is_binary() => "Risks and their contrasts",
            None => "Average effects",
        };
        let place = if contrast.results.interactions.is_empty() { "" } else { ", overall and in subgroups," };
        let errors = if summary.design.clusters.is_some() { " from cluster-robust standard errors" } else { "" };
        self.say(format!("{what}{place} were estimated by augmented inverse-probability weighting (AIPW), with {} confidence intervals{errors} on Satterthwaite's degrees of freedom", percent(summary.confidence)), &[sources::AUGMENTED]);
        self.say(
            "The outcome's model joined cross-fitted learners with least squares on the covariates and any blocks",
            &[],
        );
        if let Some(column) = &summary.per_column {
            self.say(
                format!("Rates were ratios of the arms' sums of the outcome and of {column}, by the delta method"),
                &[],
            );
        }
        if summary.population != crate::Population::All {
            self.say(
                format!("The main effect, the subgroups and the shares were {}", whom(summary.population.into())),
                &[],
            );
        }
        if summary.gamma > 1.0 || contrast.results.tipping_gamma.is_some() {
            self.say(
                "Hidden confounding of the averages was bounded under the marginal sensitivity model",
                &[sources::SHARP_BOUNDS],
            );
        }
        if contrast.results.cate_claim.is_some() {
            self.say("The mean effect at each conditional average effect was estimated by a spline regression of the scores, with robust errors", &[]);
        }
        if summary.design.horizon.is_some() {
            self.say("Censored times were replaced by doubly robust pseudo-outcomes, from proportional hazards models of the event and of censoring, of which the second saw only covariates that predict the event", &[sources::PSEUDO_OUTCOMES]);
            let curves = if summary.design.has_competing { "Aalen–Johansen" } else { "Kaplan–Meier" };
            self.say(format!("Unadjusted estimates were by {curves}"), &[]);
        }
        if let Some(found) = &contrast.results.uptake {
            self.say(format!("The effect on compliers was the effect of assignment over its effect on {}, with Fieller's interval, assuming exclusion and monotonicity", found.column), &[sources::COMPLIERS]);
        }
        if contrast.results.is_within_clusters {
            self.say("Clusters held both arms, which were compared within them", &[]);
        }
        if contrast.results.interactions.iter().any(|test| test.p_value.is_some()) {
            self.say("Interactions were tested by Wald's test on the subgroups' joint covariance", &[]);
        }
        match &summary.effect_model {
            Some(name) => self.say(format!("Conditional average effects came from a cross-fitted {name} of the doubly robust scores"), &[]),
            None => self.say("Conditional average effects blended the difference of the arms' models, a regression of the doubly robust scores, a smooth regression on ranks and a constant, by held-out R-loss", &[sources::R_LOSS]),
        }
        if contrast.results.heterogeneity.is_some() {
            self.say("Heterogeneity was tested by a Wald test of all covariates' score statistics, by the largest of them, and on sequential folds, with 60%, 30% and 10% of the level", &[sources::SEQUENTIAL]);
            self.say("Single covariates were tested against the scores, with Holm's correction", &[]);
        }
        if contrast.results.shares_claim.is_some() {
            self.say("The shares of subjects with a raised and a lowered outcome were bounded under any dependence of the two outcomes, with thresholds learned out-of-fold", &[sources::BOUNDS]);
        }
        if let Some(policy) = contrast.results.policy.as_ref().filter(|rule| rule.claim.is_some()) {
            let budget = policy.budget.map(|budget| format!(", up to {} of subjects", percent(budget)));
            let limit = budget
                .or(policy.spend.map(|spend| format!(", spending up to {} a subject", given(spend))))
                .unwrap_or_default();
            let cost = policy
                .cost_column
                .as_ref()
                .map_or_else(|| given(policy.cost.unwrap_or(0.0)), |column| format!("the cost in {column}"));
            let (how, judges) = match policy.leaves[..] {
                [] => (format!("treated subjects whose out-of-fold expected gain exceeded {cost}"), ""),
                _ => (
                    format!("of at most two questions was found by exact search, net of {cost}"),
                    " of subjects whom the search had not seen",
                ),
            };
            let sentence = format!(
                "A rule {how}{limit}, with {} outcomes taken as better, and was evaluated by the doubly robust scores{judges}",
                summary.better.unwrap_or_default()
            );
            self.say(sentence, &[]);
        }
    }
}
