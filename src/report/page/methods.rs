//! The paragraph of methods of a study, a model and its evaluation.

use super::paragraph::{Paragraph, joined};
use super::sources;
use super::sources::Source;
use crate::base::words::{count, counted, percent};
use crate::report::contrast::Contrast;
use crate::report::details::whom;
use crate::report::study::weighting;
use crate::report::trials::censoring_model;
use crate::report::wording::given;
use crate::results::{Arm, Command, Guarantee, Summary};
use crate::{Calibration, IteMethod, OutcomeType, Population, PropensityModel, Score};

pub(super) fn of(summary: &Summary) -> Paragraph {
    let parts: &[fn(&mut Paragraph, &Summary)] = match summary.command {
        Command::Evaluate => &[evaluation],
        _ if summary.doses.is_some() => &[doses, design, models, coverage],
        _ => &[intervals, design, models, extras, coverage, averages],
    };
    let (mut text, used) = (Paragraph::default(), summary.rows.used);
    let missing: usize = summary.design.dropout.iter().map(|arm| arm.missing).sum();
    let what = counted(
        used + missing,
        if summary.is_causal() && summary.design.clusters.is_none() { "subject" } else { "observation" },
    );
    text.data(&what, &summary.covariates, summary.seed);
    parts.iter().for_each(|part| part(&mut text, summary));
    text.overrides(&summary.accepted, &summary.warnings);
    text
}

fn model_name(model: PropensityModel) -> &'static str {
    match model {
        PropensityModel::Logistic => "penalized logistic regression",
        PropensityModel::Tree => "a classification tree",
        PropensityModel::Boosting => "gradient boosting",
        PropensityModel::Forest => "a random forest",
        _ => "a constant",
    }
}

fn propensity(text: &mut Paragraph, summary: &Summary) {
    let Some(source) = &summary.weighting else { return };
    let what = if summary.is_causal() { "The propensity score" } else { "The covariate shift" };
    let how = match source.model.filter(|_| source.custom.is_none()) {
        None => weighting(summary, source),
        Some(model) if source.log_loss.len() < 2 => format!("cross-fitted by {}", model_name(model)),
        Some(model) => format!(
            "cross-fitted by {}, the simplest of {} models to come near the best held-out log loss",
            model_name(model),
            source.log_loss.len()
        ),
    };
    let clip = source.clip.map(|clip| format!(", and was truncated at {} from 0 and 1", given(clip)));
    text.say(format!("{what} was {how}{}", clip.unwrap_or_default()), &[]);
}

fn evaluation(text: &mut Paragraph, summary: &Summary) {
    let (level, outcome) = (percent(1.0 - summary.alpha), summary.outcome_name());
    text.say(
        format!(
            "These new data were used to validate the coverage of a saved model's {level} predictions of {outcome}"
        ),
        &[],
    );
    propensity(text, summary);
    if summary.weighting.is_some() {
        text.say("Each subject was weighted by the inverse probability of their own arm", &[]);
        text.say("The model's conditional average treatment effects (CATE) and any treatment rule were held fixed, and were evaluated by cross-fitted augmented inverse probability weighting (AIPW)", &[sources::AUGMENTED]);
    }
}

fn doses(text: &mut Paragraph, summary: &Summary) {
    let (level, outcome) = (percent(1.0 - summary.alpha), summary.outcome_name());
    text.say(
        format!("Weighted conformal inference gave {level} intervals for each subject's {outcome} at other doses"),
        &[sources::WEIGHTED, sources::DOSES],
    );
    text.say("The weights came from a cross-fitted generalized propensity score, with a classifier for any dose that many shared and a location-scale model for the others", &[]);
    if !summary.estimates.is_empty() {
        text.say("The dose-response curve was a regression of model-adjusted outcomes on a natural cubic spline, with truncated inverse-density weights, two knots more than cross-validation chose and a sandwich variance corrected for leverage", &[sources::DOSE_RESPONSE]);
        if summary.doses.as_ref().is_some_and(|doses| doses.is_shift) {
            text.say("The average effect of the shift was a contrast of that regression without the weights", &[]);
        }
    }
}

fn intervals(text: &mut Paragraph, summary: &Summary) {
    let is_set = summary.intervals.mean_set_size.is_some();
    let (what, sources) = match (summary.is_causal(), summary.outcome_type) {
        (true, OutcomeType::Classes) => {
            ("prediction sets for the potential outcomes of", [sources::WEIGHTED, sources::COUNTERFACTUALS])
        }
        (true, _) => {
            ("intervals for the individual treatment effect (ITE) on", [sources::WEIGHTED, sources::COUNTERFACTUALS])
        }
        (false, _) => (
            if is_set { "prediction sets for" } else { "prediction intervals for" },
            [sources::FULL, sources::WEIGHTED],
        ),
    };
    let how = if summary.is_causal() || summary.weighting.is_some() { "Weighted conformal" } else { "Conformal" };
    text.say(
        format!("{how} inference gave {} {what} {}", percent(1.0 - summary.alpha), summary.outcome_name()),
        &sources,
    );
    if summary.comparisons.len() > 1 {
        let (arms, control) = (summary.comparisons.len(), summary.arm_name(0));
        text.say(format!("Each of {arms} arms was compared with {control}, and only the p-values were adjusted for multiplicity, by Holm's method"), &[]);
    }
    propensity(text, summary);
}

fn design(text: &mut Paragraph, summary: &Summary) {
    let design = &summary.design;
    if let Some((clusters, column)) = design.clusters.zip(design.cluster_column.as_ref()) {
        let clusters = counted(clusters, "cluster");
        text.say(format!("The {clusters} of {column} were kept whole in every split and in calibration, adapting hierarchical conformal prediction"), &[sources::CLUSTERS]);
    }
    if let Some(horizon) = design.horizon {
        let models = joined(design.follow_up.iter().map(|arm| censoring_model(arm.model)), "or");
        let models = if models.is_empty() { models } else { format!(" from {models}") };
        text.say(format!("Times were truncated at {}, and subjects with an event or full follow-up got inverse probability of censoring weights (IPCW){models}, adapting conformalized survival analysis", given(horizon)), &[sources::SURVIVAL]);
    }
    if design.has_competing {
        text.say("Subjects with a competing event counted as never having the event", &[]);
    }
    let missing = count(design.dropout.iter().map(|arm| arm.missing).sum());
    let earlier = summary.visit_column.as_ref().map(|_| "each subject's earlier outcomes");
    let history = Vec::from_iter(earlier.into_iter().chain(summary.auxiliary_columns.iter().map(String::as_str)));
    match &*joined(design.dropout.iter().filter_map(|arm| arm.model).map(model_name), "or") {
        _ if design.dropout.is_empty() => {}
        _ if !history.is_empty() => {
            let seen = joined(std::iter::once("the covariates").chain(history), "and");
            text.say(format!("Missing outcomes (n = {missing}) were taken to be missing at random given {seen}, and averages used doubly robust sequential regression"), &[sources::SEQUENTIAL_REGRESSION]);
        }
        "" => text.say(format!("Missing outcomes (n = {missing}) were taken to be missing completely at random within each arm"), &[]),
        models => text.say(format!("Missing outcomes (n = {missing}) were taken to be missing at random, and observed ones were weighted by their inverse probability of being observed, as modelled by {models}"), &[]),
    }
    if let Some(rows) = summary.target_rows {
        text.say(
            format!(
                "Results were transported to a target sample of {} by the cross-fitted odds of belonging to it",
                count(rows)
            ),
            &[],
        );
    }
    if let Some(column) = &design.weight_column {
        text.say(format!("Calibration and averages used the survey weights in {column}"), &[]);
    }
    if summary.outcome_type == OutcomeType::Ordinal {
        text.say("The ordered levels were counted as equal steps, and bounds were rounded inward to whole steps", &[]);
    }
}

fn models(text: &mut Paragraph, summary: &Summary) {
    let (arms, has_labels) =
        (&summary.arms, matches!(summary.outcome_type, OutcomeType::Binary | OutcomeType::Classes));
    let learner = |name: &String| match &**name {
        "bart" => "Bayesian additive regression trees (BART)".to_owned(),
        "linear" => if has_labels { "penalized logistic regression" } else { "ridge regression" }.to_owned(),
        "boosting" => "gradient boosting".to_owned(),
        "forest" => "a random forest".to_owned(),
        "network" => "neural networks".to_owned(),
        own => own.to_owned(),
    };
    let learners = joined(arms.iter().flat_map(|arm| arm.learners.keys()).map(learner), "and");
    if !learners.is_empty() {
        let stacked =
            if arms.iter().any(|arm| arm.learners.len() > 1) { ", stacked by their held-out loss" } else { "" };
        let is_shared = arms.iter().any(|arm| arm.shared.is_some_and(|share| share > 0.0));
        let shared = if is_shared { ", with arm-specific models averaged with models of all arms" } else { "" };
        let bart = arms.iter().any(|arm| arm.learners.contains_key("bart")).then_some(sources::BART);
        text.say(format!("Outcomes were modelled by {learners}{stacked}{shared}"), bart.as_slice());
    }
    let score = |arm: &Arm| match arm.score {
        Score::Cqr => ("that of conformalized quantile regression", Some(sources::CQR)),
        Score::Shortest => ("that of the shortest interval under the estimated distribution", Some(sources::SHORTEST)),
        Score::Residual => ("the absolute residual", None),
        Score::Threshold => ("the label's estimated probability", None),
        Score::Adaptive => ("the outcome's estimated cumulative probability", None),
        _ => ("the residual over its estimated spread", None),
    };
    let scheme = |arm: &Arm| match arm.calibration {
        Calibration::CrossFit => ("repeated cross-fitting", Some(sources::OUT_OF_BAG)),
        Calibration::CvPlus => ("CV+", Some(sources::JACKKNIFE)),
        Calibration::JackknifePlus => ("the jackknife+", Some(sources::JACKKNIFE)),
        Calibration::Full => ("full conformal inference", Some(sources::FULL)),
        _ => ("sample splitting", None),
    };
    type Named = (&'static str, Option<Source>);
    for (lead, named) in [("The conformity score was", score as fn(&Arm) -> Named), ("Calibration was by", scheme)] {
        let mut all = Vec::from_iter(arms.iter().map(named));
        all.sort_unstable();
        all.dedup();
        let by_arm = if all.len() > 1 { ", depending on the arm" } else { "" };
        if !all.is_empty() {
            text.say(
                format!("{lead} {}{by_arm}", joined(all.iter().map(|own| own.0), "or")),
                &Vec::from_iter(all.iter().filter_map(|own| own.1)),
            );
        }
    }
    if arms.iter().any(|arm| arm.covers_each_label) {
        text.say("Sets were also calibrated within each true label, and the two were joined", &[]);
    }
    if let Some(method) = summary.new_subjects.as_ref().and_then(|method| method.ite_method) {
        let how = match method {
            IteMethod::NestedExact => "the exact nested method",
            IteMethod::NestedInexact => "the inexact nested method",
            IteMethod::Correlated => "assuming a lower bound on the correlation of the potential outcomes",
            _ => "combining the intervals of the two potential outcomes, with a Bonferroni correction",
        };
        text.say(format!("Effects on new subjects were bounded by {how}"), &[]);
    }
}

fn extras(text: &mut Paragraph, summary: &Summary) {
    if let Some(column) = &summary.group_column {
        text.say(format!("Each group of {column} was calibrated separately"), &[sources::EQUALIZED]);
    }
    if summary.gamma > 1.0 {
        text.say(format!("The intervals allow for unmeasured confounding that changes the odds of treatment by a factor of up to {}", summary.gamma), &[sources::SENSITIVITY]);
    } else if !summary.is_randomized() && !summary.comparisons[0].sensitivity.is_empty() {
        text.say(
            "The intervals' sensitivity to unmeasured confounding was assessed by robust conformal inference",
            &[sources::SENSITIVITY],
        );
    }
    if let Some(selection) = &summary.selection {
        text.say(
            format!(
                "Responders were selected by weighted conformalized selection at a false discovery rate of {}",
                percent(selection.fdr)
            ),
            &[sources::SELECTION],
        );
    }
    if summary.margin > 0.0 {
        text.say(format!("An individual effect counted only beyond ±{}", given(summary.margin)), &[]);
    }
}

fn coverage(text: &mut Paragraph, summary: &Summary) {
    let strength = match summary.claim.guarantee {
        Guarantee::FiniteSample => "guaranteed in finite samples",
        Guarantee::NearNominal => "near the nominal level empirically, but not guaranteed at it",
        Guarantee::Approximate => "approximate",
        Guarantee::None => "not guaranteed",
    };
    let proviso = if summary.proviso().is_some() && summary.gamma == 1.0 && summary.is_causal() {
        ", and all results assume no unmeasured confounding"
    } else {
        ""
    };
    text.say(format!("The intervals' coverage is marginal and {strength}{proviso}"), &[]);
}

fn averages(text: &mut Paragraph, summary: &Summary) {
    let Some(contrast) = summary.contrasts().into_iter().find(|contrast| contrast.results.claim.is_some()) else {
        return;
    };
    let what = match summary.design.horizon {
        Some(_) => "Restricted mean survival times (RMST) and cumulative incidences",
        None if summary.is_binary() => "The arms' event probabilities and their contrasts",
        None => "Average treatment effects",
    };
    let place = if contrast.results.interactions.is_empty() { "" } else { ", overall and in subgroups," };
    let errors = if summary.design.clusters.is_some() { "cluster-robust" } else { "robust" };
    text.say(format!("{what}{place} were estimated by cross-fitted augmented inverse probability weighting (AIPW), whose outcome model combined machine learning with least squares"), &[sources::AUGMENTED]);
    text.say(
        format!(
            "Their {} confidence intervals used {errors} standard errors and Satterthwaite's degrees of freedom",
            percent(summary.confidence)
        ),
        &[],
    );
    if let Some(column) = &summary.per_column {
        text.say(format!("Rates were ratios of the arms' sums of the outcome and of {column}, with standard errors by the delta method"), &[]);
    }
    if summary.population != Population::All {
        text.say(format!("The primary estimand was the average effect {}", whom(summary.population.into())), &[]);
    }
    if summary.design.horizon.is_some() {
        text.say("Censored times were replaced by doubly robust pseudo-outcomes, from proportional hazards models of the event and of censoring, the latter on the covariates that predicted the event", &[sources::PSEUDO_OUTCOMES]);
        let curves = if summary.design.has_competing { "Aalen–Johansen" } else { "Kaplan–Meier" };
        text.say(format!("Unadjusted estimates were by {curves}"), &[]);
    }
    if let Some(found) = &contrast.results.uptake {
        text.say(format!("The local average treatment effect (LATE) was the intention-to-treat effect over the effect of assignment on {}, with Fieller's interval, assuming the exclusion restriction and monotonicity", found.column), &[sources::COMPLIERS]);
    }
    if contrast.results.is_within_clusters {
        text.say("The arms were compared within clusters", &[]);
    }
    if contrast.results.interactions.iter().any(|test| test.p_value.is_some()) {
        text.say("Interactions were tested by Wald tests on the subgroups' joint covariance", &[]);
    }
    if summary.gamma > 1.0 || contrast.results.tipping_gamma.is_some() {
        text.say(
            "The bias of the averages from unmeasured confounding was bounded under the marginal sensitivity model",
            &[sources::SHARP_BOUNDS],
        );
    }
    variation(text, contrast);
    rule(text, contrast);
}

fn variation(text: &mut Paragraph, Contrast { summary, results, .. }: Contrast) {
    match &summary.effect_model {
        Some(name) => text.say(format!("Conditional average treatment effects (CATE) came from a cross-fitted {name} of the AIPW scores"), &[]),
        None => text.say("Conditional average treatment effects (CATE) came from a T-learner, a DR-learner, an additive model and a constant, stacked by their held-out R-loss", &[sources::R_LOSS]),
    }
    if results.cate_claim.is_some() {
        text.say(
            "Their confidence intervals came from a spline regression of the AIPW scores on the estimated CATE",
            &[],
        );
    }
    if results.heterogeneity.is_some() {
        text.say("The test of heterogeneity combined a Wald test of all covariates, their largest score statistic and sequential validation, at 60%, 30% and 10% of the significance level", &[sources::SEQUENTIAL]);
        text.say("Tests of single covariates were adjusted by Holm's method", &[]);
    }
    if results.shares_claim.is_some() {
        text.say("The proportions of subjects whose outcome is raised and lowered were bounded under any dependence of the potential outcomes", &[sources::BOUNDS]);
    }
}

fn rule(text: &mut Paragraph, Contrast { summary, results, .. }: Contrast) {
    let Some(policy) = results.policy.as_ref().filter(|rule| rule.claim.is_some()) else { return };
    let budget = policy.budget.map(|budget| format!(", for up to {} of subjects", percent(budget)));
    let spend = policy.spend.map(|spend| format!(", at a mean cost of up to {}", given(spend)));
    let limit = budget.or(spend).unwrap_or_default();
    let cost = policy
        .cost_column
        .as_ref()
        .map_or_else(|| given(policy.cost.unwrap_or(0.0)), |column| format!("the cost in {column}"));
    let how = match policy.leaves[..] {
        [] => format!("treated subjects whose expected benefit exceeded {cost}"),
        _ => format!("was a policy tree of depth two, found by exhaustive search on the benefit less {cost}"),
    };
    let better = summary.better.unwrap_or_default();
    text.say(format!("With {better} outcomes taken as better, the treatment rule {how}{limit}, and its value was estimated by AIPW on held-out subjects"), &[]);
}
