//! Counts and medians of many intervals or sets.

use crate::conformal::{Interval, Level, Region, Side};
use crate::results::{ArmComparison, Command, Design, Group, Intervals, Signs, Summary};
use crate::study::{Cohort, Labels, OutcomeSpec, Reason};

/// One row's main result.
#[derive(Clone, Copy)]
pub(crate) enum Finding {
    Effect(Interval),
    Outcome(Interval),
    Set(usize),
    /// The dose is the one that the subject had, so there is nothing to find.
    Unchanged,
}

impl Finding {
    pub fn of_outcome(region: &Region) -> Self {
        match region {
            Region::Interval(interval) => Self::Outcome(*interval),
            Region::Labels(set) => Self::Set(set.iter().len()),
        }
    }
}

impl Summary {
    /// A summary with only what every command has.
    pub(crate) fn blank(command: Command, outcome: &OutcomeSpec, level: Level, side: Side, seed: u64) -> Self {
        Self {
            command,
            confidence: crate::Settings::default().confidence,
            comparisons: vec![ArmComparison::default()],
            version: env!("CARGO_PKG_VERSION"),
            seed,
            alpha: level.alpha,
            side,
            gamma: level.gamma,
            outcome: outcome.name.clone(),
            outcome_type: outcome.kind,
            labels: outcome.labels.clone(),
            levels: outcome.levels.clone(),
            design: Design { horizon: outcome.horizon, has_competing: outcome.has_competing, ..Design::default() },
            ..Self::default()
        }
    }

    pub(crate) fn of_cohort(command: Command, cohort: &Cohort, settings: &crate::Settings) -> Self {
        Self {
            rows: Reason::tally(&cohort.reasons[..cohort.given]),
            covariates: cohort.schema.names(),
            constant_covariates: cohort.schema.constant.clone(),
            group_column: cohort.groups.as_ref().map(|(name, _)| name.clone()),
            margin: settings.margin.unwrap_or(0.0),
            better: settings.better,
            population: settings.population,
            gamma_values: settings.gamma_values,
            confidence: settings.confidence,
            effect_model: settings.custom_effect.as_ref().map(|own| own.name().to_owned()),
            accepted: settings.accept.clone(),
            input_notes: cohort.clues.notes.clone(),
            warnings: cohort.clues.warnings.clone(),
            ..Self::blank(command, &cohort.outcome.spec, settings.level(), settings.side, settings.seed)
        }
    }

    /// With a blank result for each arm but the first.
    pub(crate) fn of_arms(self, labels: &[String], lists_arms: bool) -> Self {
        let blank = |label: &String| ArmComparison { label: label.clone(), ..ArmComparison::default() };
        Self { comparisons: labels[1..].iter().map(blank).collect(), arm_labels: labels.to_vec(), lists_arms, ..self }
    }

    /// Fills in the figures of the findings, overall and by group. `finding` takes a row, and the place of a comparison.
    pub(crate) fn tally(&mut self, rows: &[usize], groups: Option<&Labels>, finding: impl Fn(usize, usize) -> Finding) {
        let members = groups.map(|_| Labels::as_groups(groups).divide(rows).0).unwrap_or_default();
        let of_places = |places: std::ops::Range<usize>| {
            let figures = |rows: &[usize]| {
                self.measure(
                    rows.iter()
                        .flat_map(|&row| places.clone().map(move |place| (row, place)))
                        .map(|(row, place)| finding(row, place)),
                )
            };
            let group = |(label, rows): (&String, &Vec<usize>)| Group {
                label: label.clone(),
                intervals: figures(rows),
                coverage: None,
            };
            (figures(rows), groups.iter().flat_map(|labels| &labels.names).zip(&members).map(group).collect::<Vec<_>>())
        };
        let own: Vec<_> = (0..self.comparisons.len()).map(|place| of_places(place..place + 1)).collect();
        (self.intervals, self.groups) = if let [only] = &own[..] { only.clone() } else { of_places(0..own.len()) };
        self.comparisons.iter_mut().zip(own).for_each(|(result, own)| (result.intervals, result.groups) = own);
    }

    /// The count that excludes 0 by chance varies with the subjects and, since they share a cutoff, with the
    /// calibration rows. Without the arms, as for new rows, it is not judged.
    fn against_chance(&self, signs: Signs, rows: usize) -> Signs {
        let calibrating = self
            .arms
            .iter()
            .map(|arm| arm.effective_size.min(arm.clusters.map_or(f64::MAX, |clusters| clusters as f64)));
        let units = self.design.clusters.map_or(rows, |clusters| clusters.min(rows));
        let noise = (self.alpha
            * (1.0 - self.alpha)
            * (1.0 / units as f64 + 1.0 / calibrating.reduce(f64::min).unwrap_or(0.0)))
        .sqrt();
        let is_beyond_chance = (signs.raises + signs.lowers) as f64 > rows as f64 * (self.alpha + 3.0 * noise);
        Signs { by_chance: self.alpha * rows as f64, is_beyond_chance, ..signs }
    }

    fn measure(&self, findings: impl Iterator<Item = Finding>) -> Intervals {
        let (mut widths, mut sets, mut unbounded, mut signs) = (Vec::new(), Vec::new(), 0, None::<Signs>);
        for finding in findings {
            let interval = match finding {
                Finding::Set(size) => {
                    sets.push(size as f64);
                    continue;
                }
                Finding::Unchanged => continue,
                Finding::Outcome(interval) => interval,
                Finding::Effect(effect) => {
                    let signs = signs.get_or_insert_default();
                    *match effect {
                        _ if effect.lower > self.margin => &mut signs.raises,
                        _ if effect.upper < -self.margin => &mut signs.lowers,
                        _ if effect.lower >= -self.margin && effect.upper <= self.margin => &mut signs.no_change,
                        _ => &mut signs.undecided,
                    } += 1;
                    effect
                }
            };
            widths.push(interval.width());
            unbounded += usize::from(!interval.is_bounded(self.side));
        }
        let (rows, middle) = (widths.len() + sets.len(), widths.len() / 2);
        let median = (!widths.is_empty()).then(|| *widths.select_nth_unstable_by(middle, f64::total_cmp).1);
        Intervals {
            rows,
            median_width: median.filter(|width| width.is_finite()),
            mean_set_size: (!sets.is_empty()).then(|| crate::base::stats::mean(sets)),
            unbounded_share: unbounded as f64 / rows.max(1) as f64,
            signs: signs.map(|signs| self.against_chance(signs, rows)),
        }
    }
}
