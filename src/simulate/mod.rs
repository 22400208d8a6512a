//! Repeats a study whose truth is known, and reports coverage and width by method.

mod baselines;
mod crossover;
mod design;
mod doses;
mod judge;
mod law;
mod like;
mod methods;
mod panel;
mod power;
mod results;
mod scenario;
mod slab;
pub(crate) mod synthetic;
mod world;

use rayon::prelude::*;

use self::judge::{Figures, Judge};
use self::law::Link;
pub(crate) use self::methods::NO_DESIGN;
use self::methods::{Entry, Method};
pub use self::results::{Comparison, Performance, Target};
pub use self::scenario::Scenario;
pub use self::slab::worst_slab;
pub use self::synthetic::Synthetic;
use self::world::{Origin, World};
use crate::base::choice::Choice;
use crate::base::error::ensure;
use crate::base::seed::Seed;
use crate::nuisance::weights::Weights;
use crate::results::{Warning, WarningKind};
use crate::settings::{Job, options};
use crate::{IteMethod, Population, Result, Settings, Study};

options! {
    /// What to simulate. Start from `Simulation::default()` and assign fields. Each field is the command-line
    /// flag of the same name.
    pub struct Simulation {
        /// How studies are drawn.
        scenario: Scenario => Kind::of::<Scenario>("NAME"), Scenario, &[Simulate, Generate];
        /// The subjects in a study, by default 1,000 or as many as an imitated one has; or the units in a panel or a
        /// crossover, by default 60.
        rows: Option<usize> => Count("N"), Scenario, &[Simulate, Generate];
        /// The number of covariates, or the periods of a panel or a crossover; by default the scenario's own.
        dim: Option<usize> => Count("N"), Scenario, &[Simulate, Generate];
        /// The correlation between the two arms' noise; by default 0.
        noise_correlation: Option<f64> => Number("R"), Scenario, &[Simulate, Generate];
        /// With `like`: also give the power for an average effect of this size, and the effect that can be detected.
        effect: Option<f64> => Number("D"), Scenario, &[Simulate];
        /// The studies to draw.
        reps: usize = 12 => Count("N"), Comparison, &[Simulate];
        /// The new subjects on whom each study's intervals are tried.
        test_rows: usize = 1000 => Count("N"), Comparison, &[Simulate];
        /// LEARNER-SCORE pairs such as forest-cqr; auto, naive, nested-exact, nested-inexact, correlated; analyze;
        /// oracle, unweighted, causal-forest, x-learner, bart-posterior; or the sets paper, learners, effects. A
        /// conformal method with -no-design after its name ignores clusters, censoring and the like. By default, a few
        /// that show the main contrasts.
        methods: Vec<String> => Labels, Comparison, &[Simulate];
        /// Give the methods the true propensity.
        known_propensity: bool => Switch, Comparison, &[Simulate];
    }
    others {
        /// The level and the seed, and whatever else a method's name leaves open.
        pub settings: Settings,
    }
}

impl Simulation {
    /// Draws one study from the scenario.
    pub fn generate(&self) -> Result<Synthetic> {
        match self.scenario {
            Scenario::Panel => return self.generate_panel(),
            Scenario::Crossover => return self.generate_crossover(),
            Scenario::Doses => return self.generate_doses(),
            _ => {}
        }
        let world = self.world(None)?;
        world.draw(world.rows, self.settings.seed_for("generate"))
    }

    /// Compares the methods on studies drawn from the scenario.
    pub fn run(&self) -> Result<Comparison> {
        self.compare(None)
    }

    /// Compares the methods on studies like this one: its covariates, with treatments and outcomes drawn from
    /// models fitted to it. By construction those have no hidden confounding.
    pub fn run_like(&self, study: &Study) -> Result<Comparison> {
        let mut warnings = crate::checks::Review::of_data(&study.cohort, Some(study), &self.settings, false)?.warnings;
        let mut comparison = self.compare(Some(study))?;
        comparison.warnings.append(&mut warnings);
        Ok(comparison)
    }

    fn world<'a>(&self, like: Option<&'a Study>) -> Result<World<'a>> {
        let Simulation { scenario, noise_correlation, known_propensity, .. } = *self;
        let correlation = noise_correlation.unwrap_or(0.0);
        ensure!(
            (-1.0..=1.0).contains(&correlation),
            Settings,
            "`noise_correlation` is {correlation}, but it must be from -1 to 1"
        );
        let world = if let Some(study) = like {
            ensure!(
                self.dim.is_none() && scenario == Scenario::default(),
                Settings,
                "`dim` and `scenario` have no meaning with `like`, which keeps the study's covariates"
            );
            ensure!(study.cohort.groups.is_none(), Settings, "`group` has no meaning with `like`");
            ensure!(!study.cohort.outcome.spec.has_competing, Settings, "`competing` is not built for `like`");
            ensure!(study.received.is_none(), Settings, "`received` is not built for `like`");
            let (fitted, law) = like::FittedStudy::fit(study, &self.settings, correlation)?;
            let known_propensity = known_propensity || !matches!(study.assignment, crate::study::Assignment::Unknown);
            World {
                rows: self.rows.unwrap_or(fitted.rows.len()),
                origin: Origin::Like(fitted),
                law,
                dim: study.cohort.x.columns.len(),
                known_propensity,
            }
        } else {
            ensure!(
                noise_correlation.is_none() || scenario.is_noisy_in_both_arms(),
                Settings,
                "`noise_correlation` has no meaning for the scenario {scenario}"
            );
            let (dim, least) = (self.dim.unwrap_or(scenario.default_dim()), scenario.least_dim());
            ensure!(
                (least..=10_000).contains(&dim),
                Settings,
                "`dim` is {dim}, but the scenario {scenario} needs {least} to 10,000"
            );
            let known_propensity = known_propensity || scenario.is_trial();
            World {
                origin: Origin::Scenario(scenario),
                law: scenario.law(correlation),
                rows: self.rows.unwrap_or(1000),
                dim,
                known_propensity,
            }
        };
        world.check_size("`rows`", world.rows)?;
        Ok(world)
    }

    fn named_methods(&self, is_like: bool) -> Result<Vec<Entry>> {
        let defaults: &[&str] = match () {
            () if is_like || self.scenario == Scenario::Binary => &["analyze", "auto", "oracle"],
            () if self.scenario.has_design() => {
                &["auto", "auto-no-design", "boosting-residual", "boosting-residual-no-design", "oracle"]
            }
            () => &[
                "auto-scaled",
                "forest-cqr",
                "boosting-cqr",
                "boosting-residual",
                "unweighted",
                "causal-forest",
                "oracle",
            ],
        };
        let given: Vec<&str> = self.methods.iter().map(|name| name.trim()).collect();
        let mut methods: Vec<Entry> = Vec::new();
        for name in if given.is_empty() { defaults } else { &given }.iter().flat_map(|name| methods::expand(name)) {
            let entry = Entry::parse(name)?;
            if methods.iter().all(|other| (other.method, other.knows_design) != (entry.method, entry.knows_design)) {
                methods.push(entry);
            }
        }
        Ok(methods)
    }

    fn check(&self, methods: &[Entry]) -> Result<()> {
        let settings = &self.settings;
        ensure!(
            (1..=100_000).contains(&self.reps),
            Settings,
            "`reps` is {}, but it must be from 1 to 100,000",
            self.reps
        );
        ensure!(
            settings.ite_method == IteMethod::Auto,
            Settings,
            "`ite_method` has no meaning for simulate; name it in `methods`"
        );
        ensure!(settings.population == Population::All, Settings, "`population` has no meaning for simulate");
        let is_correlated = methods.iter().any(|entry| entry.method == Method::Fit(IteMethod::Correlated));
        ensure!(
            settings.rho.is_none() || is_correlated,
            Settings,
            "`rho` has no meaning without correlated in `methods`"
        );
        methods.iter().try_for_each(|entry| entry.method.settings(settings, 0.0, false).check(Job::Fit))
    }

    /// Warns of each setting that none of the methods looks at.
    fn unused_settings(&self, methods: &[Entry], world: &World) -> Vec<Warning> {
        let (given, default) = (&self.settings, Settings::default());
        let any = |is: fn(&Method) -> bool| methods.iter().any(|entry| is(&entry.method));
        let open = (any(|method| matches!(method, Method::Fit(_) | Method::Analyze)), "leaves it open");
        let is_weighted = open.0 || any(|method| matches!(method, Method::Pair(..)));
        let conformal = (is_weighted || any(|method| *method == Method::Unweighted), "is conformal");
        let weighted = (is_weighted, "is weighted");
        // A world like a study is fitted with the estimated propensity.
        let estimated = (is_weighted || matches!(world.origin, Origin::Like(_)), weighted.1);
        let for_new_subjects = (any(|method| *method != Method::Analyze), "is tried on new subjects");
        [
            ("`learner`", given.learner != default.learner, open),
            ("`score`", given.score != default.score, open),
            ("`penalty`", given.penalty.is_some(), conformal),
            ("`calibration`", given.calibration != default.calibration, conformal),
            ("`train_fraction`", given.train_fraction.is_some(), conformal),
            ("`folds`", given.folds.is_some(), conformal),
            ("`splits`", given.splits.is_some(), conformal),
            ("`intervals_only`", given.intervals_only, conformal),
            ("`gamma`", given.gamma != default.gamma, conformal),
            ("`propensity_model`", given.propensity_model != default.propensity_model, estimated),
            ("`propensity_clip`", given.propensity_clip.is_some(), estimated),
            ("`known_propensity`", self.known_propensity, weighted),
            ("`test_rows`", self.test_rows != Self::default().test_rows, for_new_subjects),
        ]
        .into_iter()
        .filter(|&(_, is_given, (is_used, _))| is_given && !is_used)
        .map(|(setting, _, (_, what))| {
            let message = format!("{setting} has no effect on this run, since none of the methods {what}.");
            WarningKind::UnusedFlag.warn(1.0, message, "Leave it out, or name other `methods`.")
        })
        .collect()
    }

    fn compare(&self, like: Option<&Study>) -> Result<Comparison> {
        let methods = self.named_methods(like.is_some())?;
        self.check(&methods)?;
        ensure!(self.effect.is_none() || like.is_some(), Settings, "`effect` has no meaning without `like`");
        ensure!(self.effect.is_none_or(f64::is_finite), Settings, "`effect` must be finite");
        match (self.scenario, like) {
            (Scenario::Panel, None) => return self.compare_panels(),
            (Scenario::Crossover, None) => return self.compare_crossovers(),
            (Scenario::Doses, None) => return self.compare_doses(),
            _ => {}
        }
        let world = self.world(like)?;
        if let Some(Entry { name, .. }) = methods.iter().find(|entry| entry.ignores_design()) {
            ensure!(world.has_design(), Settings, "`methods`: '{name}' has no meaning for studies that have no design");
        }
        world.check_size("`test_rows`", self.test_rows)?;
        let plan = |effect: f64| {
            let draw =
                |rep| power::Precision::draw(&world, &self.settings, self.settings.seed_for("simulate").nth(rep));
            power::plan(
                &(0..self.reps).into_par_iter().map(draw).collect::<Result<Vec<_>>>()?,
                effect,
                self.settings.confidence,
            )
        };
        let (power, detectable_effect) = self.effect.map(plan).transpose()?.unzip();
        let stage = self.settings.progress.stage("simulating", self.reps);
        let repeat =
            |rep| stage.run(1, || self.repetition(&world, &methods, self.settings.seed_for("simulate").nth(rep)));
        let reps: Vec<Result<_>> = (0..self.reps).into_par_iter().with_max_len(1).map(repeat).collect();
        let reps: Vec<Vec<[Option<Figures>; 3]>> = reps.into_iter().collect::<Result<_>>()?;

        let mut results = Vec::new();
        for (k, &target) in Target::ALL.iter().enumerate() {
            for (m, Entry { name, .. }) in methods.iter().enumerate() {
                let figures: Vec<&Figures> = reps.iter().filter_map(|rep| rep[m][k].as_ref()).collect();
                results.extend((!figures.is_empty()).then(|| Performance::average(name, target, &figures)));
            }
        }
        let (scenario, is_noisy) = match world.origin {
            Origin::Scenario(scenario) => {
                (scenario.name(), scenario.is_noisy_in_both_arms() || scenario == Scenario::NoEffect)
            }
            Origin::Like(_) => ("like", true),
        };
        Ok(Comparison {
            version: env!("CARGO_PKG_VERSION"),
            scenario: scenario.to_owned(),
            rows: world.rows,
            dim: world.dim,
            reps: self.reps,
            test_rows: self.test_rows,
            alpha: self.settings.alpha,
            side: self.settings.side,
            seed: self.settings.seed,
            noise_correlation: is_noisy.then_some(world.law.correlation),
            known_propensity: world.known_propensity,
            results,
            input_notes: Vec::new(),
            effect: self.effect,
            power,
            detectable_effect: detectable_effect.flatten(),
            warnings: self.unused_settings(&methods, &world),
        })
    }

    /// All methods see the same study, the same estimated propensities and the same new subjects.
    fn repetition(&self, world: &World, methods: &[Entry], seed: Seed) -> Result<Vec<[Option<Figures>; 3]>> {
        let settings = Settings { seed: seed.0, progress: self.settings.progress.silent(), ..self.settings.clone() };
        let (subjects, new) =
            (world.draw(world.rows, seed.child("study"))?, world.draw(self.test_rows, seed.child("new"))?);
        let (study, plain_settings) = (world.inform(&subjects, subjects.study()?)?, methods::without_design(&settings));
        let is_plain_needed =
            world.has_design() && methods.iter().any(|entry| !entry.knows_design && entry.method != Method::Oracle);
        let plain = is_plain_needed.then(|| world.inform(&subjects, subjects.study_without_design()?)).transpose()?;
        let e = Weights::of_study(&study, &settings)?;
        let plain_e = plain.as_ref().map(|plain| Weights::of_study(plain, &plain_settings)).transpose()?;
        let judge_of = |subjects, rows: &[usize]| {
            Judge::new(&world.law, subjects, rows, &study.cohort.schema, &settings, seed.child("judge"))
        };
        let judge = judge_of(&new, &Vec::from_iter(0..self.test_rows))?;
        let run = |&Entry { method, knows_design, .. }: &Entry| {
            settings.progress.check()?;
            let (study, e, settings) = match plain.as_ref().zip(plain_e.as_ref()).filter(|_| !knows_design) {
                Some((plain, e)) => (plain, e, &plain_settings),
                None => (&study, &e, &settings),
            };
            let settings = method.settings(settings, world.law.correlation, world.law.link == Link::Event);
            let answers =
                if method == Method::Oracle { judge.oracle() } else { method.run(study, e, &new, &settings)? };
            let own =
                (method == Method::Analyze).then(|| judge_of(&subjects, &methods::own_subjects(study))).transpose()?;
            Ok(own.as_ref().unwrap_or(&judge).verdict(&answers))
        };
        methods.iter().map(run).collect()
    }
}
