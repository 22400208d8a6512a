//! Every estimate's limits and test, across designs and outcomes, in studies whose treatment does nothing.
//!
//! A study adds a number from 0 to 1 to each figure's errors, which therefore vary no more than a binomial count. A
//! figure fails if a true rate of 5% gives as many under once in 500 times. Of 1,056 studies that is 75, which a rate
//! of 10% reaches 99.9% of the time. The thin designs need not give every figure, and without them it is 58 of
//! 768, reached 99.1% of the time.

use std::collections::BTreeMap;
use std::fmt;

use conformal_ite::results::{Estimand, Estimate, EstimateRow};
use conformal_ite::{
    Better, Columns, Error, Interval, Labels, Model, Outcome, Result, RuleKind, Settings, Study, Summary, analyze, fit,
};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use statrs::distribution::{Binomial, DiscreteCDF};

use crate::studies::{first_arm, holds, logistic, quick};
use crate::support::{Random, mean, normal, normals};

pub const LEVEL: f64 = 0.05;
/// The share of its studies in which a design may lack a result that is due.
pub const MISSING: f64 = 0.02;
/// How often a count may be called too high by chance.
pub const ALARM: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Design {
    Trial,
    Confounded,
    /// Sites that treat more also have higher outcomes.
    Sites,
    /// The same, but the study does not name them. It is the control that must fail.
    SecretSites,
    /// Whole clusters are assigned.
    Clusters,
    Survey,
    /// Of 2 to 70 rows, which treat different shares.
    Blocks,
    Pairs,
    /// Clusters that hold both arms, with a known propensity that varies.
    Families,
    FewRows,
    FewClusters,
    PoorOverlap,
}

const DESIGNS: [Design; 11] = {
    use Design::*;
    [Trial, Confounded, Sites, Clusters, Survey, Blocks, Pairs, Families, FewRows, FewClusters, PoorOverlap]
};

impl Design {
    fn rows(self) -> usize {
        match self {
            Self::FewRows => 40,
            Self::FewClusters => 120,
            _ => 160,
        }
    }

    /// The site, cluster or block with which a row shares part of its outcome.
    fn unit(self, row: usize) -> usize {
        match self {
            Self::Sites | Self::SecretSites => row / 8,
            Self::Clusters => row / 4,
            Self::Blocks => [70, 110, 136, 148, 154, 158].partition_point(|&end| end <= row),
            Self::Pairs => row / 2,
            Self::Families => row / 5,
            Self::FewClusters => row / 10,
            _ => row,
        }
    }

    /// Whether a part of such a study may have too few subjects in an arm for a result of its own.
    fn is_thin(self) -> bool {
        matches!(self, Self::FewRows | Self::FewClusters | Self::PoorOverlap)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Normal,
    Skewed,
    Event,
    Censored,
    /// Events over a time at risk.
    Rate,
    /// The treated who do badly on the way tend to leave.
    Leaving,
}

const KINDS: [Kind; 4] = [Kind::Normal, Kind::Skewed, Kind::Event, Kind::Censored];

pub fn misses(limits: &Estimate, truth: f64) -> f64 {
    f64::from(!holds(limits, truth))
}

/// The effect is `slope` times the third covariate.
fn draw(design: Design, kind: Kind, slope: f64, random: &mut Random) -> Result<(Study, Columns)> {
    let (rows, unit) = (0..design.rows(), |row| design.unit(row));
    let (x, shared) = (normals(rows.len(), 3, random), Vec::from_iter(rows.clone().map(|_| normal(random))));
    let chance = |row: usize| match design {
        Design::Confounded | Design::Families => logistic(0.7 * x[[row, 0]]),
        Design::Sites | Design::SecretSites => logistic(shared[unit(row)]),
        Design::PoorOverlap => logistic(4.0 * (x[[row, 0]] - 0.6)),
        _ => 0.4,
    };
    // Rows and units are drawn alike, so taking them in turn is a complete randomization.
    let treated = Vec::from_iter(rows.clone().map(|row| match design {
        Design::Clusters | Design::FewClusters => unit(row).is_multiple_of(2),
        Design::Blocks => row.is_multiple_of(2 + unit(row) % 2),
        Design::Pairs | Design::FewRows => row.is_multiple_of(2),
        _ => random.random_bool(chance(row)),
    }));
    let effect = |row: usize| f64::from(treated[row]) * slope * x[[row, 2]];
    let latent = |row: usize| 0.5 * x[[row, 0]] + 0.6 * shared[unit(row)] + effect(row) + 0.6 * normal(random);
    let latent = Vec::from_iter(rows.clone().map(latent)).into_iter();
    // What was seen on the way, or the logarithm of the time at risk.
    let is_extra = matches!(kind, Kind::Rate | Kind::Leaving);
    let extra = Vec::from_iter(latent.clone().filter(|_| is_extra).map(|y| 0.6 * y + 0.5 * normal(random)));
    let outcome = match kind {
        Kind::Rate => Outcome::continuous("y", latent.map(|y| (y.exp() * random.random::<f64>()).floor()))?,
        Kind::Leaving => {
            let mut stays =
                |row: usize| random.random_bool(if treated[row] { logistic(1.5 + 1.5 * extra[row]) } else { 0.85 });
            Outcome::continuous("y", latent.enumerate().map(|(row, y)| if stays(row) { y } else { f64::NAN }))?
        }
        Kind::Normal => Outcome::continuous("y", latent)?,
        Kind::Skewed => Outcome::continuous("y", latent.map(f64::exp))?,
        // A tenth have the event or, among few rows, a fifth.
        Kind::Event => Outcome::binary("y", latent.map(|y| y > if design == Design::FewRows { 0.8 } else { 1.25 })),
        Kind::Censored => {
            let follow = |y: f64| (y.exp(), 5.0 * random.random::<f64>());
            let (times, events): (Vec<_>, Vec<_>) = latent.map(follow).map(|(y, c)| (y.min(c), y < c)).unzip();
            Outcome::follow_up("y", times, events, 1.2)?
        }
    };
    // Subgroups are the quarters of a covariate, which split the units, or two halves that keep them whole.
    let is_halved = design == Design::FewRows || matches!(design, Design::Pairs | Design::Families) && random.random();
    let level = |row: usize| if is_halved { (unit(row) / 2 % 2) as f64 } else { x[[row, 1]] };
    let (columns, by) =
        (Columns::from_array(x.view())?, Columns::new(rows.len()).with_numbers("by", rows.clone().map(level))?);
    let study = Study::new(columns.clone(), treated, outcome)?.with_subgroups(by)?;
    let study = match kind {
        Kind::Rate => study.with_denominator("years", extra.into_iter().map(f64::exp))?,
        Kind::Leaving => study.with_auxiliary(Columns::new(rows.len()).with_numbers("early", extra)?)?,
        _ => study,
    };
    let units = Labels::from_numbers(rows.clone().map(|row| unit(row) as f64));
    let study = match design {
        Design::Trial => study.randomized(0.4)?,
        Design::FewRows => study.randomized(0.5)?,
        Design::Confounded | Design::SecretSites | Design::PoorOverlap => study,
        Design::Sites => study.with_clusters("site", units)?,
        Design::Clusters | Design::FewClusters => study.with_clusters("school", units)?.randomized(0.5)?,
        Design::Survey => study.with_survey_weights("w", rows.map(|row| (0.5 * x[[row, 2]]).exp()))?.randomized(0.4)?,
        Design::Blocks | Design::Pairs => study.with_strata("block", units)?,
        Design::Families => study.with_clusters("family", units)?.with_propensities("e", rows.map(chance))?,
    };
    Ok((study, columns))
}

fn deciding(rule: RuleKind) -> Settings {
    quick(|s| (s.better, s.budget, s.rule) = (Some(Better::Higher), Some(0.4), rule))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Figure {
    /// On everyone or, where that is not identified, the one that leads.
    Average,
    Subgroups,
    Quintiles,
    Variation,
    Interaction,
    Gain,
    OverRandom,
    /// The leaves, and what the tree gives up.
    Tree,
    Slope,
    /// The treated, the controls and the overlap.
    Populations,
    /// In the whole study and in subgroups.
    Ratios,
    /// The limits of `cate`, and the curves along the drivers.
    Bands,
}

impl Figure {
    const OF_A_STUDY: [Self; 11] = {
        use Figure::*;
        [Average, Subgroups, Quintiles, Variation, Interaction, Gain, OverRandom, Tree, Populations, Ratios, Bands]
    };
    const OF_A_MODEL: [Self; 3] = [Self::Gain, Self::OverRandom, Self::Slope];

    /// The share of its limits that miss 0, or whether its test rejects. `None` if the study lacks it.
    fn error(self, (summary, limits): &Found) -> Option<f64> {
        let (found, tests) = (first_arm(summary), &summary.comparisons[0]);
        let of = |estimand| found.rows().filter(move |row| row.estimand == estimand);
        let rows = match self {
            Self::Average => Vec::from_iter(found.lead()),
            Self::Subgroups => of(Estimand::Average).filter(|row| row.subgroup.is_some()).collect(),
            Self::Quintiles => of(Estimand::Quintile).collect(),
            Self::Variation => return Some(f64::from(tests.heterogeneity.as_ref()?.p_value < LEVEL)),
            Self::Interaction => return Some(f64::from(tests.interactions.first()?.p_value? < LEVEL)),
            Self::Gain => of(Estimand::Gain).collect(),
            Self::OverRandom => of(Estimand::GainOverRandom).collect(),
            Self::Tree => of(Estimand::Leaf).chain(of(Estimand::GivenUp)).filter(|row| row.known().is_some()).collect(),
            Self::Slope => of(Estimand::CateSlope).collect(),
            Self::Populations => {
                [Estimand::Treated, Estimand::Controls, Estimand::Overlap].into_iter().flat_map(of).collect()
            }
            Self::Ratios => of(Estimand::Ratio).chain(of(Estimand::OddsRatio)).collect(),
            Self::Bands => {
                let points = tests.heterogeneity.iter().flat_map(|own| &own.curves).flat_map(|curve| &curve.points);
                let along = Vec::from_iter(points.map(|point| point.lower > 0.0 || point.upper < 0.0));
                let shares = [Vec::from_iter(limits.iter().map(|own| !own.contains(0.0))), along];
                return (!limits.is_empty()).then(|| mean(shares.into_iter().filter(|own| !own.is_empty()).map(mean)));
            }
        };
        let errors = rows
            .iter()
            .map(|row| Some(misses(row.known()?, (self == Self::Ratios).into())))
            .collect::<Option<Vec<_>>>()?;
        (!errors.is_empty()).then(|| mean(errors))
    }
}

/// A summary, and the limits of each subject's `cate`.
type Found = (Summary, Vec<Interval>);

struct Run {
    design: Design,
    kind: Kind,
    rule: RuleKind,
    /// For each of the sweep's figures.
    errors: Vec<Option<f64>>,
    /// The width of the average's interval over that of least squares.
    width: Option<f64>,
    /// Why it has no result at all.
    refusal: Option<String>,
}

impl Run {
    fn owes(&self, figure: Figure) -> bool {
        match figure {
            Figure::Average => true,
            Figure::Tree if self.rule != RuleKind::Tree => false,
            Figure::Ratios if matches!(self.kind, Kind::Normal | Kind::Leaving) => false,
            Figure::Populations => {
                matches!(self.design, Design::Confounded | Design::Sites | Design::Families | Design::Blocks)
            }
            Figure::Gain | Figure::OverRandom => self.design != Design::PoorOverlap,
            _ => !self.design.is_thin(),
        }
    }
}

/// Checks that the average agrees with its test and its means.
fn relative_width(summary: &Summary) -> Option<f64> {
    let (get, width) = (|estimand| summary.estimates.get(estimand), |row: &EstimateRow| row.upper - row.lower);
    let (average, [mean0, mean1]) = (get(Estimand::Average)?, [Estimand::Mean0, Estimand::Mean1].map(get));
    assert_eq!(average.p_value < LEVEL, !holds(average, 0.0), "{average:?}");
    let [mean0, mean1] = [mean0, mean1].map(|mean| mean.expect("an average comes with its means").estimate);
    // A risk that is estimated under 0 is shown as 0.
    assert!(mean0.min(mean1) == 0.0 || (mean1 - mean0 - average.estimate).abs() < 1e-9, "{mean0} {mean1} {average:?}");
    Some(width(average) / width(get(Estimand::Ancova)?))
}

/// So many events in so many studies.
#[derive(Clone, Copy)]
pub struct Count {
    pub events: f64,
    pub studies: u64,
}

impl Count {
    pub fn of(events: impl Iterator<Item = f64>) -> Self {
        let (events, studies) = events.fold((0.0, 0), |(sum, count), event| (sum + event, count + 1));
        Self { events, studies }
    }

    /// The most events that this rate explains.
    fn most(self, rate: f64, alarm: f64) -> u64 {
        let law = Binomial::new(rate, self.studies).unwrap();
        (0..self.studies).find(|&events| law.sf(events) < alarm).unwrap_or(self.studies)
    }

    pub fn exceeds(self, rate: f64, alarm: f64) -> bool {
        self.events.floor() > self.most(rate, alarm) as f64
    }

    /// The chance that so many studies fail, if this is their true rate of errors.
    fn power(self, rate: f64) -> f64 {
        Binomial::new(rate, self.studies).unwrap().sf(self.most(LEVEL, ALARM))
    }
}

/// The studies of a design and an outcome, where `None` stands for all.
type Pool = (Option<Design>, Option<Kind>);
const ALL: Pool = (None, None);

fn name((design, kind): Pool) -> String {
    let design = design.map_or("All".into(), |design| format!("{design:?}"));
    kind.map_or(design.clone(), |kind| format!("{design}, {kind:?}"))
}

struct Sweep {
    figures: &'static [Figure],
    runs: Vec<Run>,
    /// Those that are shown and judged.
    pools: Vec<Pool>,
}

impl Sweep {
    /// `reps` studies of each design and outcome.
    fn run(
        (designs, kinds): (&[Design], &[Kind]),
        (seed, reps): (u64, usize),
        figures: &'static [Figure],
        job: impl Fn(Study, Columns, Kind, RuleKind) -> Result<Found> + Sync,
    ) -> Self {
        let (cells, mut seeds) = (
            designs.iter().flat_map(|&design| kinds.iter().map(move |&kind| (design, kind))),
            Random::seed_from_u64(seed),
        );
        let studies = (0..reps).flat_map(|rep| cells.clone().map(move |cell| (cell, rep)));
        let studies = Vec::from_iter(studies.map(|study| (study, seeds.random::<u64>())));
        let run = |(((design, kind), rep), seed): (((Design, Kind), usize), u64)| {
            let rule = [RuleKind::Cate, RuleKind::Tree][rep % 2];
            let drawn = draw(design, kind, 0.0, &mut Random::seed_from_u64(seed));
            let found = drawn.and_then(|(study, columns)| job(study, columns, kind, rule));
            let errors = figures.iter().map(|figure| figure.error(found.as_ref().ok()?)).collect();
            let width = found.as_ref().ok().and_then(|found| relative_width(&found.0));
            let refusal = found.err().map(|error| match error {
                Error::Stopped { findings, .. } => format!("stopped by {}", findings[0].kind),
                other => other.to_string(),
            });
            Run { design, kind, rule, errors, width, refusal }
        };
        let pools =
            designs.iter().map(|&design| (Some(design), None)).chain(kinds.iter().map(|&kind| (None, Some(kind))));
        Self { figures, runs: studies.into_par_iter().map(run).collect(), pools: pools.chain([ALL]).collect() }
    }

    fn of_studies(cells: (&[Design], &[Kind]), size: (u64, usize)) -> Self {
        Self::run(cells, size, &Figure::OF_A_STUDY, |study, _, _, rule| {
            let analysis = analyze(&study, &deciding(rule))?;
            Ok((analysis.summary().clone(), analysis.subjects().filter_map(|own| own.expected?.limits).collect()))
        })
    }

    /// The later studies of the `models`, which are by the kind of outcome.
    fn of_models(models: &[Model; 4], cells: (&[Design], &[Kind]), size: (u64, usize)) -> Self {
        let settings = crate::studies::settings(|_| ());
        Self::run(cells, size, &Figure::OF_A_MODEL, |study, columns, kind, _| {
            Ok((models[kind as usize].evaluate(&study, &columns, &Default::default(), &settings)?, Vec::new()))
        })
    }

    fn among(&self, (design, kind): Pool) -> impl Iterator<Item = &Run> {
        self.runs
            .iter()
            .filter(move |run| design.is_none_or(|own| own == run.design) && kind.is_none_or(|own| own == run.kind))
    }

    /// The errors among the results that were given, and the gaps among those that were due.
    fn counts(&self, pool: Pool, figure: Figure) -> [Count; 2] {
        let k = self.figures.iter().position(|&own| own == figure).unwrap();
        let gaps = self.among(pool).filter(|run| run.owes(figure)).map(|run| f64::from(run.errors[k].is_none()));
        [Count::of(self.among(pool).filter_map(|run| run.errors[k])), Count::of(gaps)]
    }

    fn median_width(&self, pool: Pool) -> Option<f64> {
        let mut widths = Vec::from_iter(self.among(pool).filter_map(|run| run.width));
        widths.sort_by(f64::total_cmp);
        widths.get(widths.len() / 2).copied()
    }

    /// Each figure has [`ALARM`] for all studies together, and shares as much again among the smaller pools.
    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        for &pool in &self.pools {
            let alarm = if pool == ALL { ALARM } else { ALARM / self.pools.len() as f64 };
            for &figure in self.figures {
                let limits = self.counts(pool, figure).into_iter().zip([(LEVEL, "wrong"), (MISSING, "missing")]);
                for (Count { events, studies }, (_, what)) in
                    limits.filter(|(count, limit)| count.exceeds(limit.0, alarm))
                {
                    faults.push(format!("{}: {figure:?} is {what} in {events:.0} of {studies}", name(pool)));
                }
            }
            // Least squares weights by overlap, so where the propensity varies it has the easier estimand.
            let widest = if pool == ALL { 1.1 } else { 1.25 };
            let width = self.median_width(pool).filter(|&width| width > widest && pool.0 != Some(Design::PoorOverlap));
            faults.extend(width.map(|width| format!("{}: {width:.2} times as wide as least squares", name(pool))));
        }
        faults
    }
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Errors in percent of the results given (and how many were given), and the width over least squares"
        )?;
        let heads: String = self.figures.iter().map(|figure| format!("{:>14}", format!("{figure:?}"))).collect();
        writeln!(f, "{:22}{:>8}{heads}{:>7}", "", "studies", "width")?;
        for &pool in &self.pools {
            write!(f, "{:22}{:>8}", name(pool), self.among(pool).count())?;
            for &figure in self.figures {
                let [Count { events, studies }, _] = self.counts(pool, figure);
                let cell = format!("{:.1} ({studies})", 100.0 * events / studies as f64);
                write!(f, "{:>14}", if studies > 0 { &*cell } else { "-" })?;
            }
            writeln!(f, "{:>7}", self.median_width(pool).map_or("-".into(), |width| format!("{width:.2}")))?;
        }
        let mut refusals = BTreeMap::<_, usize>::new();
        for run in &self.runs {
            let Some(why) = &run.refusal else { continue };
            *refusals.entry((name((Some(run.design), Some(run.kind))), why)).or_default() += 1;
        }
        refusals.iter().try_for_each(|((pool, why), count)| writeln!(f, "{pool}, {count} without a result: {why}"))
    }
}

/// They are of trials in which the effect varied.
fn models() -> [Model; 4] {
    KINDS.map(|kind| {
        let (study, _) = draw(Design::Trial, kind, 2.0, &mut Random::seed_from_u64(99)).unwrap();
        fit(&study, &deciding(RuleKind::Cate)).unwrap().0
    })
}

#[test]
fn limits_and_tests_hold_their_level_and_are_as_narrow_as_least_squares() {
    let sweep = Sweep::of_studies((&DESIGNS, &KINDS), (0, 24));
    println!("{sweep}");
    assert_eq!(sweep.faults(), [""; 0]);
    assert!(sweep.median_width(ALL).is_some());
    // Only about half of the studies have a tree, other populations or ratios.
    let are_few = |figure: &Figure| matches!(figure, Figure::Tree | Figure::Populations | Figure::Ratios);
    for figure in Figure::OF_A_STUDY.into_iter().filter(|figure| !are_few(figure)) {
        let power = sweep.counts(ALL, figure)[0].power(2.0 * LEVEL);
        assert!(power > 0.98, "{figure:?}: {power}");
    }
}

/// Each figure has up to 264 studies, which find a tripled rate 99% of the time.
#[test]
fn so_do_rates_and_averages_after_informative_dropout() {
    let sweep = Sweep::of_studies((&DESIGNS, &[Kind::Rate, Kind::Leaving]), (4, 12));
    println!("{sweep}");
    assert_eq!(sweep.faults(), [""; 0]);
}

/// Each figure has 240 studies, which find a doubled rate 53% of the time and a tripled one 99%.
#[test]
fn a_saved_models_gains_and_slope_hold_their_level() {
    let sweep = Sweep::of_models(&models(), (&DESIGNS, &KINDS), (1, 6));
    println!("{sweep}");
    assert_eq!(sweep.faults(), [""; 0]);
}

#[test]
fn they_fail_where_sites_are_kept_secret() {
    let cells = (&[Design::SecretSites][..], &[Kind::Normal][..]);
    let (studies, models) = (Sweep::of_studies(cells, (2, 16)), Sweep::of_models(&models(), cells, (3, 24)));
    println!("{studies}\n{models}");
    assert!(studies.faults().concat().contains("All: Average is wrong"));
    assert!(models.faults().concat().contains("All: Gain is wrong"));
}

/// `LEVELS_REPS` studies of each design and outcome, from `LEVELS_SEED` or the clock.
#[test]
#[ignore = "takes about a quarter of an hour of one core"]
fn sweep() {
    let given = |name: &str| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seed = given("LEVELS_SEED").unwrap_or_else(|| std::time::UNIX_EPOCH.elapsed().unwrap().as_secs());
    let (cells, reps) = ((&DESIGNS[..], &KINDS[..]), given("LEVELS_REPS").unwrap_or(200) as usize);
    println!("LEVELS_SEED={seed} LEVELS_REPS={reps}");
    let judge = |title: &str, mut sweep: Sweep| {
        sweep.pools.splice(..0, DESIGNS.into_iter().flat_map(|design| KINDS.map(|kind| (Some(design), Some(kind)))));
        println!("\n{title}\n{sweep}");
        sweep.faults()
    };
    let faults = [
        judge("analyze", Sweep::of_studies(cells, (seed, reps))),
        judge("rates and dropout", Sweep::of_studies((&DESIGNS, &[Kind::Rate, Kind::Leaving]), (seed, reps))),
        judge("evaluate", Sweep::of_models(&models(), cells, (seed, reps))),
        crate::doses::sweep(seed, reps),
    ];
    assert!(faults.iter().all(Vec::is_empty), "{faults:#?}");
}
