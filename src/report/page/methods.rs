//! A paragraph of methods for a paper, with the references for what really ran.

use crate::report::summary::{recipe, weighting};
use crate::summary::Summary;
use crate::words::{count, percent};
use crate::{Calibration, IteMethod, Score};

/// A citation, and its reference.
type Source = (&'static str, &'static str);

const COUNTERFACTUALS: Source = (
    "Lei and Candès 2021",
    "Lei, L. and Candès, E. J. (2021). Conformal inference of counterfactuals and individual treatment effects. Journal of the Royal Statistical Society B 83(5).",
);
const WEIGHTED: Source = (
    "Tibshirani et al. 2019",
    "Tibshirani, R. J., Barber, R. F., Candès, E. J. and Ramdas, A. (2019). Conformal prediction under covariate shift. Advances in Neural Information Processing Systems 32.",
);
const JACKKNIFE: Source = (
    "Barber et al. 2021",
    "Barber, R. F., Candès, E. J., Ramdas, A. and Tibshirani, R. J. (2021). Predictive inference with the jackknife+. Annals of Statistics 49(1).",
);
const FULL: Source = (
    "Lei et al. 2018",
    "Lei, J., G'Sell, M., Rinaldo, A., Tibshirani, R. J. and Wasserman, L. (2018). Distribution-free predictive inference for regression. Journal of the American Statistical Association 113(523).",
);
const CQR: Source = (
    "Romano et al. 2019",
    "Romano, Y., Patterson, E. and Candès, E. J. (2019). Conformalized quantile regression. Advances in Neural Information Processing Systems 32.",
);
const BART: Source = (
    "Chipman et al. 2010",
    "Chipman, H. A., George, E. I. and McCulloch, R. E. (2010). BART: Bayesian additive regression trees. Annals of Applied Statistics 4(1).",
);
const EQUALIZED: Source = (
    "Romano et al. 2020",
    "Romano, Y., Barber, R. F., Sabatti, C. and Candès, E. J. (2020). With malice toward none: assessing uncertainty via equalized coverage. Harvard Data Science Review 2(2).",
);
const SENSITIVITY: Source = (
    "Jin et al. 2023",
    "Jin, Y., Ren, Z. and Candès, E. J. (2023). Sensitivity analysis of individual treatment effects: a robust conformal inference approach. Proceedings of the National Academy of Sciences 120(6).",
);
const SELECTION: Source = (
    "Jin and Candès 2023",
    "Jin, Y. and Candès, E. J. (2023). Model-free selective inference under covariate shift via weighted conformal p-values. arXiv:2307.09291.",
);

/// The paragraph, and its references in alphabetical order.
pub(super) fn paragraph(summary: &Summary) -> (String, Vec<&'static str>) {
    let mut references = Vec::new();
    let mut cite = |sources: &[Source]| {
        references.extend(sources.iter().map(|source| source.1));
        if sources.is_empty() {
            String::new()
        } else {
            format!(" ({})", sources.iter().map(|source| source.0).collect::<Vec<_>>().join("; "))
        }
    };
    let is_causal = summary.arms.len() == 2 || summary.new_subjects.is_some();
    let (what, sources): (_, &[Source]) = match &summary.intervals.signs {
        Some(_) => ("intervals for the individual treatment effect on", &[WEIGHTED, COUNTERFACTUALS]),
        None if is_causal => ("prediction sets for the potential outcomes of", &[WEIGHTED, COUNTERFACTUALS]),
        None => ("prediction regions for", &[FULL, WEIGHTED]),
    };
    let how = if is_causal || summary.weighting.is_some() { "weighted conformal" } else { "conformal" };
    let (level, rows) = (percent(1.0 - summary.alpha), count(summary.rows.used));
    let mut text = vec![format!(
        "We computed {level} {what} {} by {how} inference{}, with conformal-ite {} on {rows} subjects.",
        summary.outcome,
        cite(sources),
        summary.version
    )];
    text.extend(
        summary.weighting.as_ref().map(|source| {
            format!("The {} was {}.", if is_causal { "propensity" } else { "weight" }, weighting(source))
        }),
    );
    text.extend(
        summary
            .weighting
            .as_ref()
            .and_then(|source| source.clip)
            .map(|clip| format!("Estimated probabilities were kept between {clip} and {}.", 1.0 - clip)),
    );
    for arm in &summary.arms {
        let used = [
            (arm.learners.contains_key("bart"), BART),
            (arm.score == Score::Cqr, CQR),
            (matches!(arm.calibration, Calibration::CvPlus | Calibration::JackknifePlus), JACKKNIFE),
            (arm.calibration == Calibration::Full, FULL),
        ];
        let sources: Vec<Source> = used.into_iter().filter_map(|(is_used, source)| is_used.then_some(source)).collect();
        text.push(format!(
            "The {} outcomes (n = {}) were modelled with {}{}.",
            arm.name,
            count(arm.size),
            recipe(arm),
            cite(&sources)
        ));
    }
    let method: Option<IteMethod> = summary.new_subjects.as_ref().and_then(|method| method.ite_method);
    text.extend(method.map(|method| format!("Effects on new subjects were bounded by the {method} method.")));
    text.extend(
        summary
            .group_column
            .as_ref()
            .map(|column| format!("Each group of {column} was calibrated separately{}.", cite(&[EQUALIZED]))),
    );
    if summary.gamma > 1.0 {
        text.push(format!(
            "The intervals allow for hidden confounding of the treatment odds by a factor of {}{}.",
            summary.gamma,
            cite(&[SENSITIVITY])
        ));
    } else if !summary.sensitivity.is_empty() {
        text.push(format!(
            "Sensitivity to hidden confounding was assessed by robust conformal inference{}.",
            cite(&[SENSITIVITY])
        ));
    }
    text.extend(summary.selection.as_ref().map(|selection| {
        format!(
            "Responders were selected by weighted conformalized selection at a false discovery rate of {}{}.",
            percent(selection.fdr),
            cite(&[SELECTION])
        )
    }));
    text.extend(summary.average_effect.as_ref().map(|_| {
        "The average effect was estimated by cross-fitted augmented inverse-propensity weighting.".to_owned()
    }));
    references.sort_unstable();
    references.dedup();
    (text.join(" "), references)
}
