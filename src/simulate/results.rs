//! What a simulation reports.

use super::judge::Figures;
use crate::base::choice::choice;
use crate::base::stats::{mean, standard_error};
use crate::conformal::Side;
use crate::results::{Warning, records};

choice! {
    /// What an interval is for.
    Target {
        /// The outcome with treatment.
        Y1 = "y1",
        /// The outcome without treatment.
        Y0 = "y0",
        /// Their difference.
        Effect = "ite",
    }
}

records! {
    /// The result of a simulation. `Display` gives the text form.
    Comparison {
        /// The version of this crate.
        version: &'static str,
        /// The scenario's name, or `like` for a world fitted to a study.
        scenario: String,
        /// The subjects in each study.
        rows: usize,
        /// Their covariates.
        dim: usize,
        /// The studies drawn.
        reps: usize,
        /// The new subjects on whom each study's intervals were tried.
        test_rows: usize,
        /// The allowed miss rate.
        alpha: f64,
        /// Which bounds of the effect are finite.
        side: Side,
        /// The seed.
        seed: u64,
        /// The correlation behind the arms' noise. `None` if Y(0) has no noise.
        noise_correlation: Option<f64>,
        /// Whether the methods were given the true propensity.
        known_propensity: bool,
        /// One entry for each method and target.
        results: Vec<Performance>,
        /// What was left out in reading the imitated study.
        input_notes: Vec<String>,
        /// What to know of the settings and of that study's file.
        warnings: Vec<Warning>,
        /// The average effect for which the power was asked.
        effect: Option<f64>,
        /// How often its limits would exclude 0.
        power: Option<f64>,
        /// The least effect of its sign for which that is 80%.
        detectable_effect: Option<f64>,
    }

    /// One method's figures for one target, averaged over the repetitions.
    Performance {
        /// The method's name.
        method: String,
        /// What its intervals are for.
        target: Target,
        /// The share of true values that they hold.
        coverage: f64,
        /// Its Monte Carlo standard error, given two repetitions or more.
        coverage_error: Option<f64>,
        /// The mean width of the bounded intervals.
        mean_width: Option<f64>,
        /// That width over the oracle's.
        width_ratio: Option<f64>,
        /// The share of unbounded intervals.
        unbounded_share: f64,
        /// The coverage in the worst slab. `None` under survey weights.
        worst_slab: Option<f64>,
        /// The coverage in each decile of the target's true conditional variance, lowest first. `None` where ties leave a decile empty.
        by_variance: [Option<f64>; 10],
        /// The coverage in each decile of the true mean effect.
        by_effect: [Option<f64>; 10],
        /// For the effect: the root mean squared error of the method's expected effects, against the true ones.
        cate_rmse: Option<f64>,
    }
}

impl Comparison {
    /// Spells the settings that its warnings name as a front end's users would type them.
    pub fn spell(&mut self, spelling: crate::Spelling) {
        for text in self.warnings.iter_mut().flat_map(|warning| [&mut warning.message, &mut warning.remedy]) {
            *text = spelling.apply(text);
        }
    }
}

impl Performance {
    pub(super) fn average(method: &str, target: Target, reps: &[&Figures]) -> Self {
        let over = |value: &dyn Fn(&Figures) -> Option<f64>| {
            let values: Vec<f64> = reps.iter().filter_map(|figures| value(figures)).collect();
            (!values.is_empty()).then(|| mean(values))
        };
        let coverages: Vec<f64> = reps.iter().map(|figures| figures.coverage).collect();
        let (mean_width, oracle_width) =
            (over(&|figures| figures.mean_width), mean(reps.iter().map(|figures| figures.oracle_width)));
        Self {
            method: method.to_owned(),
            target,
            coverage: mean(coverages.iter().copied()),
            coverage_error: (reps.len() > 1).then(|| standard_error(&coverages)),
            mean_width,
            width_ratio: mean_width
                .filter(|_| oracle_width > 0.0 && oracle_width.is_finite())
                .map(|width| width / oracle_width),
            unbounded_share: mean(reps.iter().map(|figures| figures.unbounded_share)),
            worst_slab: over(&|figures| figures.worst_slab),
            by_variance: std::array::from_fn(|decile| over(&|figures| figures.by_variance[decile])),
            by_effect: std::array::from_fn(|decile| over(&|figures| figures.by_effect[decile])),
            cate_rmse: over(&|figures| figures.cate_squared_error).map(f64::sqrt),
        }
    }
}
