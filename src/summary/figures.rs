//! Counts and medians of many intervals or sets.

use crate::conformal::{Interval, Level, Region, Side};
use crate::study::{Cohort, Labels, OutcomeSpec, Reason};
use crate::summary::{Group, Intervals, Signs, Summary};

/// One row's main result.
#[derive(Clone, Copy)]
pub(crate) enum Finding {
    Effect(Interval),
    Outcome(Interval),
    Set(usize),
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
    pub(crate) fn blank(command: &'static str, outcome: &OutcomeSpec, level: Level, side: Side, seed: u64) -> Self {
        Self {
            command,
            version: env!("CARGO_PKG_VERSION"),
            seed,
            alpha: level.alpha,
            side,
            gamma: level.gamma,
            outcome: outcome.name.clone(),
            outcome_type: outcome.kind,
            labels: outcome.labels.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn of_cohort(command: &'static str, cohort: &Cohort, settings: &crate::Settings) -> Self {
        Self {
            rows: Reason::tally(&cohort.reasons),
            covariates: cohort.schema.names(),
            constant_covariates: cohort.schema.constant.clone(),
            group_column: cohort.groups.as_ref().map(|(name, _)| name.clone()),
            ..Self::blank(command, &cohort.outcome.spec, settings.level(), settings.side, settings.seed)
        }
    }

    /// Fills in the figures of the `rows`' findings, overall and by group.
    pub(crate) fn tally(&mut self, rows: &[usize], groups: Option<&Labels>, finding: impl Fn(usize) -> Finding) {
        self.intervals = self.figures(rows.iter().map(|&row| finding(row)));
        if let Some(labels) = groups {
            let members = Labels::as_groups(groups).divide(rows).0;
            let group = |(label, rows): (&String, Vec<usize>)| Group {
                label: label.clone(),
                intervals: self.figures(rows.into_iter().map(&finding)),
                coverage: None,
            };
            self.groups = labels.names.iter().zip(members).map(group).collect();
        }
    }

    fn figures(&self, findings: impl Iterator<Item = Finding>) -> Intervals {
        let (mut widths, mut sets, mut unbounded, mut signs) = (Vec::new(), Vec::new(), 0, None::<Signs>);
        for finding in findings {
            let interval = match finding {
                Finding::Set(size) => {
                    sets.push(size as f64);
                    continue;
                }
                Finding::Outcome(interval) => interval,
                Finding::Effect(effect) => {
                    let signs = signs.get_or_insert_default();
                    *match effect {
                        _ if effect.lower > 0.0 => &mut signs.raises,
                        _ if effect.upper < 0.0 => &mut signs.lowers,
                        _ if effect.width() == 0.0 => &mut signs.no_change,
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
            mean_set_size: (!sets.is_empty()).then(|| crate::stats::mean(sets)),
            unbounded_share: unbounded as f64 / rows.max(1) as f64,
            signs: signs.map(|signs| Signs { by_chance: self.alpha * rows as f64, ..signs }),
        }
    }
}
