//! Cross-fitting. All arms are dealt into the same folds, and models learn from each arm and from all of them.
//!
//! Each arm's first deal is a pilot, which tries every learner and score. The other models repeat what won there, and the
//! later deals go to an arm's own models or to the shared ones, as the first deals' held-out rows favour them.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::scorer::Scorer;
use super::sharing::Sharing;
use super::{Layout, Predictor, Procedure, Scheme, Score};
use crate::base::progress::Stage;
use crate::base::sampler::Deals;
use crate::base::seed::Seed;
use crate::base::stats::{gather, mean};
use crate::learn::plan::{Asked, CrossPlan};
use crate::learn::{Recipe, Rows, Training};
use crate::{Progress, Result, Side};

/// By deal, and then by the fold that each did not see.
type Models = Vec<Arc<Scorer>>;

/// The rows of all arms that are cross-fitted, and a sample of the others'.
pub(crate) struct Pool {
    pub plan: CrossPlan,
    /// By arm.
    rows: Vec<Vec<usize>>,
    /// How the models of all arms are learned. `None` for a single sample.
    shared: Option<Procedure>,
    deals: Arc<Deals>,
    seed: Seed,
}

/// What is being learned, and who is told of it.
#[derive(Clone, Copy)]
struct Work<'a> {
    layouts: &'a [Layout<'a>],
    y: &'a [f64],
    stage: &'a Stage<'a>,
}

/// The results in order, or else the first error in order, whichever thread met one first.
fn each<T: Send>(places: Range<usize>, work: impl Fn(usize) -> Result<T> + Sync + Send) -> Result<Vec<T>> {
    places.into_par_iter().with_max_len(1).map(work).collect::<Vec<_>>().into_iter().collect()
}

fn is_crossed(layout: &Layout) -> bool {
    layout.procedure.scheme == Scheme::CrossFit
}

impl Procedure {
    /// For models that repeat what won in the pilots of some arms.
    fn after(&self, pilots: &[Vec<&Scorer>], is_shared: bool) -> Self {
        let most = |share: &dyn Fn(&Scorer) -> f64| {
            pilots.iter().map(|pilot| mean(pilot.iter().map(|scorer| share(scorer)))).fold(0.0, f64::max)
        };
        let is_shortest = most(&|scorer| f64::from(scorer.scoring().score() == Score::Shortest)) > 0.5;
        let score = match self.score {
            // The control's side is the other one, and the shortest intervals of one side say nothing of the other.
            Score::Auto | Score::Shortest if is_shortest && (!is_shared || self.side == Side::Both) => Score::Shortest,
            Score::Auto | Score::Shortest => Score::Scaled,
            score => score,
        };
        let plan = self.learner.plan.repeating(|learner| most(&|scorer| scorer.share_of(learner)));
        Self { score, learner: Recipe { plan, ..self.learner.clone() }, ..self.clone() }
    }
}

impl Pool {
    /// `None` unless a layout is cross-fitted. `enrolled` has every row that a result will be asked for. `shared` gives
    /// the procedure of all arms' rows.
    pub fn new(
        layouts: &[Layout],
        enrolled: Rows,
        asked: Asked,
        shared: impl FnOnce(Rows) -> Procedure,
        seed: Seed,
    ) -> Option<Self> {
        layouts.iter().find(|layout| is_crossed(layout))?;
        let lent = |(arm, layout): (usize, &Layout)| match is_crossed(layout) {
            true => layout.data.rows.to_vec(),
            false => enrolled.sampler.sample(layout.data.rows, CrossPlan::LENT, seed.child("lent").nth(arm)),
        };
        let rows = Vec::from_iter(layouts.iter().enumerate().map(lent));
        let (all, mut is_pooled) = (rows.concat(), vec![false; enrolled.x.rows]);
        all.iter().for_each(|&row| is_pooled[row] = true);
        let plan = CrossPlan::new(asked, enrolled.sampler.size(&all));
        let divided = rows.iter().map(|rows| enrolled.groups.divide(rows));
        let mut strata = Vec::from_iter(divided.flat_map(|(groups, loose)| groups.into_iter().chain([loose])));
        strata.push(enrolled.rows.iter().copied().filter(|&row| !is_pooled[row]).collect());
        let deals = Arc::new(enrolled.sampler.deals(&strata, plan.folds, plan.deals, seed.child("deals")));
        let shared = (layouts.len() > 1).then(|| shared(Rows { rows: &all, ..enrolled }));
        Some(Self { plan, rows, shared, deals, seed })
    }

    /// Learns `y` in every layout. Those that are cross-fitted need their `pool`.
    pub fn fit_all(layouts: &[Layout], pool: Option<&Pool>, y: &[f64], progress: &Progress) -> Result<Vec<Predictor>> {
        let steps =
            layouts.iter().map(|layout| pool.filter(|_| is_crossed(layout)).map_or(layout.models(), Pool::steps));
        let shared = pool.filter(|pool| pool.shared.is_some()).map(Pool::steps);
        let stage = &progress.stage("learning outcomes", steps.chain(shared).sum());
        match pool {
            Some(pool) => pool.fit(Work { layouts, y, stage }),
            None => each(0..layouts.len(), |arm| layouts[arm].fit(y, stage)),
        }
    }

    /// The most models of an arm, or of all arms together.
    fn steps(&self) -> usize {
        self.plan.folds * self.plan.deals
    }

    /// The further covariates that tell a shared model the arm. A user's model expects none.
    fn indicators(&self, arm: usize) -> Vec<f64> {
        let is_told = self.shared.as_ref().is_some_and(|shared| shared.learner.custom.is_none());
        (1..self.rows.len()).filter(|_| is_told).map(|other| f64::from(other == arm)).collect()
    }

    /// A model for each fold of these deals, from the rows of one arm or else of all. There are none if any model of any
    /// deal would have no rows.
    fn learn(&self, work: Work, arm: Option<usize>, procedure: &Procedure, deals: Range<usize>) -> Result<Models> {
        let (Rows { x, sampler, .. }, folds) = (work.layouts[0].data, self.plan.folds);
        let (rows, seed) = match arm {
            Some(arm) => (self.rows[arm].clone(), work.layouts[arm].seed),
            None => (self.rows.concat(), self.seed),
        };
        let mut columns = vec![vec![0.0; x.rows]; arm.map_or(self.indicators(0).len(), |_| 0)];
        for (column, rows) in columns.iter_mut().zip(&self.rows[1..]) {
            rows.iter().for_each(|&row| column[row] = 1.0);
        }
        let rest = |model: usize| rows.iter().copied().filter(move |&row| !self.deals.holds_out(model, row));
        if (0..self.steps()).any(|model| rest(model).next().is_none()) {
            return Ok(Vec::new());
        }
        each(folds * deals.start..folds * deals.end, |model| {
            let rows = sampler.shuffled(&Vec::from_iter(rest(model)), seed.child("order").nth(model));
            let beside = |training: Training, column: &Vec<f64>| training.beside(&gather(column, &rows));
            let training = columns.iter().fold(Training::of(x, &rows, sampler), beside);
            work.stage
                .run(1, || Scorer::fit(procedure, &training, &gather(work.y, &rows), seed.nth(model)).map(Arc::new))
        })
    }

    fn sharing<'a>(&'a self, work: Work<'a>, arm: usize, own: &'a Models, shared: &'a Models) -> Sharing<'a> {
        let (layout, indicators) = (&work.layouts[arm], self.indicators(arm));
        Sharing { layout, own, shared, indicators, deals: &self.deals, y: work.y }
    }

    fn fit(&self, work: Work) -> Result<Vec<Predictor>> {
        let Work { layouts, y, stage } = work;
        let arms = 0..layouts.len();
        let first = each(arms.clone(), |arm| match &layouts[arm] {
            layout if is_crossed(layout) => Ok((None, self.learn(work, Some(arm), &layout.procedure, 0..1)?)),
            layout => Ok((Some(layout.fit(y, stage)?), Vec::new())),
        })?;
        let (split, mut own): (Vec<Option<Predictor>>, Vec<Models>) = first.into_iter().unzip();
        let pilot = |arm: usize| match &split[arm] {
            Some(predictor) => Vec::from_iter(predictor.scorers()),
            None => own[arm].iter().map(|scorer| &**scorer).collect(),
        };
        let pilots = Vec::from_iter(arms.clone().map(pilot));
        let repeat = self.shared.as_ref().map(|procedure| procedure.after(&pilots, true));
        let learn_shared =
            |deals| repeat.as_ref().map_or(Ok(Vec::new()), |repeat| self.learn(work, None, repeat, deals));
        // A repeat has half of a pilot's chains, so two deals of them make a fair rival.
        let (tried, later) = (self.plan.deals.min(2), self.plan.deals.saturating_sub(2));
        let mut shared = learn_shared(0..tried)?;
        let shares = each(arms.clone(), |arm| match split[arm] {
            Some(_) => Ok([0.0; 2]),
            None => Ok(self.sharing(work, arm, &own[arm], &shared).parts()?.map(|part| part.share)),
        })?;
        let earned = |share: f64| (share * later as f64).round() as usize;
        let more_own = |arm: usize| {
            let deals =
                if shared.is_empty() && split[arm].is_none() { self.plan.deals } else { 1 + earned(shares[arm][0]) };
            self.learn(work, Some(arm), &layouts[arm].procedure.after(&pilots[arm..=arm], false), 1..deals)
        };
        let most_shared = shares.iter().map(|shares| shares[1]).fold(0.0, f64::max);
        let (more, more_shared) =
            rayon::join(|| each(arms.clone(), more_own), || learn_shared(tried..tried + earned(most_shared)));
        own.iter_mut().zip(more?).for_each(|(own, more)| own.extend(more));
        shared.extend(more_shared?);
        let finish = |arm: usize| split[arm].is_none().then(|| self.sharing(work, arm, &own[arm], &shared).predictor());
        let crossed = each(arms, |arm| finish(arm).transpose())?;
        let steps = |models: &Models| self.steps() - models.len();
        let spared = own.iter().zip(&split).filter(|(_, split)| split.is_none()).map(|(own, _)| steps(own));
        stage.advance(spared.chain(repeat.map(|_| steps(&shared))).sum());
        Ok(split.into_iter().zip(crossed).filter_map(|(split, crossed)| split.or(crossed)).collect())
    }
}
