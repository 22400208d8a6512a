//! Several outcomes of one study, in one run.

use rayon::prelude::*;

use super::analysis::Analysis;
use super::analyze::{Checked, finish};
use crate::base::error::ensure;
use crate::base::warning::for_outcomes;
use crate::results::Overview;
use crate::{Error, Result, Settings, Study};

/// The result of [`analyze_outcomes`].
#[derive(Debug)]
pub struct Readout {
    analyses: Vec<Analysis>,
    pub(crate) summary: Overview,
}

impl Readout {
    pub(crate) fn new(mut analyses: Vec<Analysis>) -> Self {
        Self { summary: Overview::new(analyses.iter_mut().map(|own| &mut own.summary).collect()), analyses }
    }

    /// Each outcome's results, with p-values that are adjusted over all.
    pub fn analyses(&self) -> &[Analysis] {
        &self.analyses
    }

    /// What it found of all outcomes.
    pub fn summary(&self) -> &Overview {
        &self.summary
    }
}

/// [`analyze`](crate::analyze) for studies that differ in their outcome alone. Each has the result that it has by itself,
/// and the p-values are adjusted for their number.
pub fn analyze_outcomes(studies: &[Study], settings: &Settings) -> Result<Readout> {
    run(studies, settings).map(Readout::new)
}

fn check(studies: &[Study], settings: &Settings) -> Result<()> {
    let [first, others @ ..] = studies else { return Err(Error::Settings("`outcome` is needed".into())) };
    for (k, study) in studies.iter().enumerate().filter(|_| !others.is_empty()) {
        let spec = &study.cohort.outcome.spec;
        ensure!(spec.has_effect(), Settings, "the outcome '{}' is classes, which cannot be among several", spec.name);
        ensure!(
            studies[..k].iter().all(|other| other.cohort.outcome.spec.name != spec.name),
            Settings,
            "two outcomes are named '{}'",
            spec.name
        );
        ensure!(
            (&study.arm_of, &study.arms.labels, study.lists_arms)
                == (&first.arm_of, &first.arms.labels, first.lists_arms),
            Data,
            "the outcome '{}' has other subjects or arms than the first",
            spec.name
        );
        let has_cost = settings.cost.is_some() || study.costs.is_some();
        for (setting, is_given) in [("`margin`", settings.margin.is_some()), ("`cost`", has_cost)] {
            ensure!(!is_given, Settings, "{setting} is in one outcome's units, so it cannot go with several");
        }
    }
    Ok(())
}

/// Every outcome's result of a step, or else the stops of all of them at once.
fn all<T>(studies: &[Study], results: Vec<Result<T>>) -> Result<Vec<T>> {
    let (mut passed, mut stops) = (Vec::new(), Vec::new());
    for result in results {
        stops.push(match result {
            Ok(result) => {
                passed.push(result);
                Vec::new()
            }
            Err(Error::Stopped { findings }) => findings,
            Err(other) => return Err(other),
        });
    }
    let named = studies.iter().zip(&stops).map(|(study, own)| (&*study.cohort.outcome.spec.name, &own[..]));
    let findings = for_outcomes(&Vec::from_iter(named));
    if findings.is_empty() { Ok(passed) } else { Err(Error::Stopped { findings }) }
}

pub(crate) fn run(studies: &[Study], settings: &Settings) -> Result<Vec<Analysis>> {
    check(studies, settings)?;
    // A p-value that is shown may be adjusted for one of another outcome or arm that is not.
    let is_brief = settings.is_brief && studies.len() == 1 && studies[0].arm_count() == 2;
    let settings = &Settings { is_brief, ..settings.clone() };
    let checked = all(studies, studies.par_iter().map(|study| Checked::new(study, settings)).collect())?;
    let (checked, mut reviews): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
    let first = checked[0].weigh(reviews.remove(0), None);
    let shared = first.as_ref().ok().map(|(weights, _)| (checked[0].study(), weights));
    let mut weighed: Vec<_> =
        checked[1..].par_iter().zip(reviews).map(|(own, review)| own.weigh(review, shared)).collect();
    weighed.insert(0, first);
    let analyze = |(own, (weights, review))| Ok(finish(own, &weights, review, false)?.0);
    checked.par_iter().zip(all(studies, weighed)?).map(analyze).collect()
}
