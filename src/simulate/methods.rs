//! The methods that a simulation compares.

use super::baselines::{Data, bart_posterior};
use super::synthetic::Synthetic;
use crate::base::choice::Choice;
use crate::base::stats::normal_quantile;
use crate::intervals::arms::Arms;
use crate::intervals::counterfactuals::Counterfactuals;
use crate::learn::Moments;
use crate::nuisance::Context;
use crate::nuisance::weights::{TargetPopulation, Weights};
use crate::results::claim::Target;
use crate::settings::Job;
use crate::study::{Assignment, Chance, Notes};
use crate::workflow::model::{Body, Model};
use crate::workflow::{answers, training};
use crate::{
    Dropout, Error, Interval, IteMethod, LearnerKind, PropensityModel, Region, Result, Score, Settings, Study,
};

/// What a method says of each subject, where it says anything.
pub(super) struct Answers {
    /// For Y(1), for Y(0) and for the effect.
    pub intervals: [Option<Vec<Interval>>; 3],
    /// The expected effect.
    pub cate: Option<Vec<f64>>,
}

/// A conformal method with this after its name is not told the study's design.
pub(crate) const NO_DESIGN: &str = "-no-design";

/// A method in a comparison.
pub(super) struct Entry {
    pub name: String,
    pub method: Method,
    pub knows_design: bool,
}

impl Entry {
    pub fn parse(name: String) -> Result<Self> {
        let bare = name.strip_suffix(NO_DESIGN);
        let method = Method::parse(bare.unwrap_or(&name))?;
        let is_weighted = matches!(method, Method::Pair(..) | Method::Fit(_) | Method::Analyze);
        crate::base::error::ensure!(
            is_weighted || bare.is_none(),
            Settings,
            "`methods`: '{name}' has no meaning, since that method never uses a design"
        );
        Ok(Self { knows_design: is_weighted && bare.is_none(), method, name })
    }

    pub fn ignores_design(&self) -> bool {
        self.name.ends_with(NO_DESIGN)
    }
}

/// The settings of those who know no design.
pub(super) fn without_design(settings: &Settings) -> Settings {
    Settings { dropout: Dropout::Ignore, ..settings.clone() }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// A learner with a score, and the naive interval for the effect.
    Pair(LearnerKind, Score),
    Fit(IteMethod),
    /// The study's own subjects.
    Analyze,
    /// `boosting-residual` with equal weights.
    Unweighted,
    CausalForest,
    XLearner,
    BartPosterior,
    Oracle,
}

const NAMED: [(&str, Method); 6] = [
    ("analyze", Method::Analyze),
    ("unweighted", Method::Unweighted),
    ("causal-forest", Method::CausalForest),
    ("x-learner", Method::XLearner),
    ("bart-posterior", Method::BartPosterior),
    ("oracle", Method::Oracle),
];

/// The names that a set of methods stands for.
pub(super) fn expand(name: &str) -> Vec<String> {
    let pairs = || {
        LearnerKind::ALL
            .iter()
            .flat_map(|learner| ["cqr", "scaled", "residual", "adaptive"].map(|score| format!("{learner}-{score}")))
    };
    match name {
        "paper" => ["causal-forest", "x-learner", "bart-posterior", "forest-cqr", "boosting-cqr", "bart-cqr"]
            .map(String::from)
            .into(),
        "learners" => pairs().collect(),
        "effects" => IteMethod::ALL[1..].iter().map(IteMethod::to_string).collect(),
        _ => vec![name.to_owned()],
    }
}

impl Method {
    fn parse(name: &str) -> Result<Self> {
        let named = NAMED.iter().find(|(other, _)| *other == name).map(|&(_, method)| method);
        let pair = || {
            name.split_once('-')
                .and_then(|(learner, score)| Some(Self::Pair(learner.parse().ok()?, score.parse().ok()?)))
        };
        named.or_else(|| name.parse().ok().map(Self::Fit)).or_else(pair).ok_or_else(|| {
            let names = [IteMethod::names(), NAMED.map(|(name, _)| name).into()].concat().join(", ");
            Error::Settings(format!("`methods`: '{name}' is not a LEARNER-SCORE pair such as forest-cqr, nor one of {names}, paper, learners, effects"))
        })
    }

    /// The settings of a conformal method. The correlated one is told the true correlation unless `--rho` says otherwise.
    pub fn settings(self, base: &Settings, true_correlation: f64, is_binary: bool) -> Settings {
        let naive =
            Settings { ite_method: IteMethod::Naive, rho: None, progress: base.progress.silent(), ..base.clone() };
        match self {
            Self::Pair(learner, score) => Settings { learner, score, ..naive },
            Self::Fit(IteMethod::Correlated) => {
                Settings { ite_method: IteMethod::Correlated, rho: base.rho.or(Some(true_correlation)), ..naive }
            }
            Self::Fit(ite_method) => Settings { ite_method, ..naive },
            Self::Unweighted => {
                let score = if is_binary { Score::Threshold } else { Score::Residual };
                Settings {
                    learner: LearnerKind::Boosting,
                    score,
                    propensity_model: PropensityModel::Auto,
                    propensity_clip: None,
                    ..naive
                }
            }
            _ => naive,
        }
    }

    /// Not for the oracle, which needs the truth. Only the weighted methods look at `e`.
    pub fn run(self, study: &Study, e: &Weights, new: &Synthetic, settings: &Settings) -> Result<Answers> {
        match self {
            Self::Analyze => analyze(study, e, settings),
            Self::Unweighted => {
                let study = Study { assignment: Assignment::Treated(Chance::Constant(0.5)), ..study.clone() };
                conformal(&study, &Weights::of_study(&study, settings)?, new, settings)
            }
            Self::CausalForest | Self::XLearner | Self::BartPosterior => self.baseline(study, new, settings),
            Self::Pair(..) | Self::Fit(_) | Self::Oracle => conformal(study, e, new, settings),
        }
    }

    fn baseline(self, study: &Study, new: &Synthetic, settings: &Settings) -> Result<Answers> {
        let x = study.cohort.schema.encode(&new.covariates, &mut Notes::new(new.treated.len()))?;
        let (seed, z) = (settings.seed_for("baseline"), normal_quantile(1.0 - settings.side.tail(settings.alpha)));
        let intervals = |moments: &Moments, shift: f64, side| {
            let rows = moments.centre.iter().zip(&moments.spread);
            Some(
                rows.map(|(centre, spread)| {
                    Interval::between(shift + centre - z * spread, shift + centre + z * spread, side)
                })
                .collect(),
            )
        };
        let side = settings.side;
        if self == Self::BartPosterior {
            let (control, treated) =
                rayon::join(|| bart_posterior(study, 0, &x, seed.nth(0)), || bart_posterior(study, 1, &x, seed.nth(1)));
            let (centre, spread) = (0..x.rows)
                .map(|row| (treated.centre[row] - control.centre[row], treated.spread[row].hypot(control.spread[row])))
                .unzip();
            let effect = Moments { centre, spread };
            let intervals = [
                intervals(&treated, 0.0, side),
                intervals(&control, 0.0, side.mirrored()),
                intervals(&effect, 0.0, side),
            ];
            return Ok(Answers { intervals, cate: Some(effect.centre) });
        }
        let data = Data::new(study, &x);
        let effect = if self == Self::CausalForest { data.causal_forest(seed) } else { data.x_learner(seed) };
        // These bound only the effect. That bounds Y(1) too where Y(0) is a constant, as in the paper.
        let untreated = crate::base::stats::gather(&study.cohort.outcome.values, &study.by_arm(&study.cohort.used)[0]);
        let is_constant = untreated.iter().all(|&y| y == untreated[0]);
        let intervals =
            [intervals(&effect, untreated[0], side).filter(|_| is_constant), None, intervals(&effect, 0.0, side)];
        Ok(Answers { intervals, cate: Some(effect.centre) })
    }
}

/// The subjects for whom `analyze` is judged: those of the first two arms.
pub(super) fn own_subjects(study: &Study) -> Vec<usize> {
    study.cohort.used.iter().copied().filter(|&row| study.arm(row) < 2).collect()
}

fn analyze(study: &Study, weights: &Weights, settings: &Settings) -> Result<Answers> {
    // Every method has the settings of a fit, and the two refuse the same designs.
    settings.check_study(Job::Fit, study)?;
    let (complete, rows) = (study.by_arm(&study.cohort.complete()), own_subjects(study));
    let arms = Arms::new(study, settings, &complete)?;
    let predictors = arms.fit(study, settings)?;
    let effects = Counterfactuals::new(study, settings, weights, &predictors).effects(&rows, 1, settings.level())?;
    let premises = &arms
        .premises(study, settings, weights, Target::StudySubjects { has_effect: true }, |_| TargetPopulation::Everyone);
    let found =
        answers::Answers::find(Context { study, settings, weights, premises }, &predictors, answers::Depth::Rows)?.rows;
    let cate = found.first().map(|first| rows.iter().map(|&row| first.cate(row)).collect());
    Ok(Answers { intervals: [None, None, Some(effects)], cate })
}

fn conformal(study: &Study, e: &Weights, new: &Synthetic, settings: &Settings) -> Result<Answers> {
    settings.check_study(Job::Fit, study)?;
    let (header, effects, _) = training::fit(study, settings, e, None)?;
    let model = Model { header, body: Body::Effects(Box::new(effects)) };
    let mut rows = model.predict_on(&new.as_new()?, None, &Default::default(), &settings.progress)?.rows;
    rows.retain(|row| row.comparison == 1);
    let hulls = |region: fn(&crate::Prediction) -> &Option<Region>| {
        rows.iter().map(|row| region(row).as_ref().map(Region::hull)).collect()
    };
    Ok(Answers {
        intervals: [hulls(|row| &row.y1), hulls(|row| &row.y0), rows.iter().map(|row| row.effect).collect()],
        cate: rows.iter().map(|row| Some(row.expected?.cate)).collect(),
    })
}
