//! The averages of a study that is analyzed in parts, from all of its rows.
//!
//! Each further subject gets doubly robust scores from the sample's models, which never saw them. Their sums give
//! estimates that are independent of the sample's own, and the two are joined by their numbers of rows.

use serde::Deserialize;

use crate::base::words::count;
use crate::conformal::Interval;
use crate::estimands::average::number_needed;
use crate::estimands::expected::{Expectations, Expected};
use crate::estimands::inference::Mean;
use crate::estimands::strata::Strata;
use crate::estimands::subgroups::Division;
use crate::nuisance::Context;
use crate::nuisance::weights::Weights;
use crate::results::{Estimand, EstimateRow, Estimates, Summary};
use crate::study::{ColumnType, Need, Values, Vocabulary};
use crate::{Columns, Dropout, Population, Result, Study};

/// The sets of subjects whose scores are summed in each comparison: every population, and then the first in each subgroup.
#[derive(Debug, Default)]
pub(crate) struct Cells {
    pub divisions: Vec<Division>,
    /// Empty if the design's averages need more than sums.
    pub populations: Vec<Population>,
    /// Whether those who lack an outcome are among the subjects.
    pub counts_missing: bool,
}

/// A row's scores of both arms' outcomes in a cell, and how many of its population the row stands for.
pub(crate) struct Entry {
    pub cell: usize,
    pub row: usize,
    pub scores: [f64; 3],
}

/// Of one cell's entries, once those of a unit are added up.
#[derive(Deserialize)]
pub(crate) struct Totals {
    cell: usize,
    rows: usize,
    units: f64,
    sums: [f64; 3],
    products: [[f64; 3]; 3],
}

/// What keeps the averages to the sample, if anything does.
pub(crate) fn obstacle(Context { study, settings, weights, .. }: Context) -> Option<&'static str> {
    let obstacles = [
        ("`status`", study.cohort.outcome.spec.horizon.is_some()),
        ("`strata`", study.blocks().is_some()),
        ("`per`", study.per.is_some()),
        ("`gamma`", settings.gamma > 1.0),
        ("clusters that hold both arms", Strata::new(study, weights).are_clusters),
    ];
    obstacles.into_iter().find_map(|(name, applies)| applies.then_some(name))
}

impl Cells {
    /// For those of a sample's `estimates` that sums can extend.
    pub fn new(context @ Context { study, settings, weights, .. }: Context, estimates: &[EstimateRow]) -> Self {
        let (asked, all) =
            (settings.population, [Population::All, Population::Treated, Population::Control, Population::Overlap]);
        let is_given = |&own: &Population| estimates.iter().any(|row| row.estimand == own.into());
        let others = all.into_iter().filter(|&other| other != asked).filter(is_given);
        let divide = |(column, values): &(String, Values)| {
            // The levels are those of the first comparison. One that another names otherwise stays the sample's.
            let rows = Vec::from_iter(weights.enrolled.iter().copied().filter(|&row| weights.is_supported(1, row)));
            Division::new(column, values, &rows)
        };
        match estimates.is_empty() || obstacle(context).is_some() {
            true => Self::default(),
            false => Self {
                divisions: study.subgroups.iter().map(divide).collect(),
                populations: [asked].into_iter().chain(others).collect(),
                counts_missing: settings.dropout != Dropout::Ignore,
            },
        }
    }

    pub fn needs(&self) -> impl Iterator<Item = Need<'_>> {
        self.divisions.iter().map(|own| {
            let number = if own.is_date { ColumnType::Date } else { ColumnType::Number };
            Need {
                name: &own.column,
                kind: own.cuts.as_ref().map_or(ColumnType::Label, |_| number),
                role: "a subgroup",
            }
        })
    }

    /// Those of one comparison: a population, and perhaps a column with one of its levels.
    fn listed(&self) -> Vec<(Estimand, Option<(&str, &str)>)> {
        let levels = self.divisions.iter().flat_map(|own| own.names.iter().map(|level| (&*own.column, &**level)));
        let whole = self.populations.iter().map(|&population| (population.into(), None));
        whole.chain(levels.map(|level| (self.populations[0].into(), Some(level)))).collect()
    }

    /// For further subjects. `expected` is by comparison.
    pub fn entries(
        &self,
        study: &Study,
        columns: &Columns,
        weights: &Weights,
        expected: &[Expectations],
    ) -> Result<Vec<Entry>> {
        let (cohort, chances, size) = (&study.cohort, &weights.chances, self.listed().len());
        // By column and row. A label that the sample lacked is in no subgroup.
        let mut levels: Vec<Vec<Option<usize>>> = Vec::new();
        for (own, need) in self.divisions.iter().zip(self.needs()) {
            let (values, given) = match own.cuts {
                Some(_) => (Values::Numbers(columns.numbers(need)?.to_vec()), None),
                None => {
                    let known = Vocabulary { column: String::new(), labels: own.names[..own.names.len() - 1].to_vec() };
                    let given = columns.labels(need)?;
                    (Values::Labels(known.recode(&given)), Some(given))
                }
            };
            let is_new = |row: usize, level: usize| {
                level + 1 == own.names.len() && given.as_ref().is_some_and(|own| own.code(row).is_some())
            };
            levels.push(
                (0..columns.rows).map(|row| Some(own.of(&values, row)).filter(|&level| !is_new(row, level))).collect(),
            );
        }
        let (rows, mut entries) =
            (if self.counts_missing { cohort.enrolled() } else { cohort.used.clone() }, Vec::new());
        for (treated, expected) in (1..).zip(expected).filter(|_| size > 0) {
            for &row in rows.iter().filter(|&&row| weights.is_supported(treated, row)) {
                let (arm, survey) = (study.arm(row), chances.survey.get(row).copied().unwrap_or(1.0));
                let Expected { mean0, mean1, .. } = expected.at(row);
                let scores = |&population: &Population| {
                    let stands_for = survey * chances.membership(population.into(), [treated, arm], row);
                    let score = |own: usize, mean: f64| match arm == own && cohort.reasons[row].is_none() {
                        true => {
                            stands_for * mean
                                + chances.towards(population.into(), [treated, arm], row)
                                    * (cohort.outcome.values[row] - mean)
                        }
                        false => stands_for * mean,
                    };
                    [score(0, mean0), score(treated, mean1), stands_for]
                };
                let mut first = (treated - 1) * size;
                let whole =
                    (first..).zip(&self.populations).map(|(cell, own)| Entry { cell, row, scores: scores(own) });
                entries.extend(whole);
                first += self.populations.len();
                for (own, levels) in self.divisions.iter().zip(&levels) {
                    entries.extend(levels[row].map(|level| Entry {
                        cell: first + level,
                        row,
                        scores: scores(&self.populations[0]),
                    }));
                    first += own.names.len();
                }
            }
        }
        Ok(entries)
    }

    /// Joins the `totals` of the further subjects to a sample's averages, means, ratios and subgroups. `share` is the
    /// sample's share of all rows.
    pub fn extend(&self, summary: &mut Summary, totals: &[Totals], share: f64, range: Interval) {
        let (cells, confidence) = (self.listed(), summary.confidence);
        let (asked, mut rows) = (cells[0].0, summary.estimates.to_vec());
        rows.retain(|row| !matches!(row.estimand, Estimand::Unadjusted | Estimand::Ancova));
        let mut effect = None;
        for row in &mut rows {
            let whom = if Estimand::POPULATIONS.contains(&row.estimand) { row.estimand } else { asked };
            let level = row.subgroup.as_ref().map(|own| (&*own.column, &*own.level));
            let place = summary.comparisons.iter().position(|own| row.comparison.as_ref() == Some(&own.label));
            let cell = place
                .zip(cells.iter().position(|&cell| cell == (whom, level)))
                .map(|(place, k)| place * cells.len() + k);
            let Some(own) = totals.iter().find(|own| Some(own.cell) == cell) else { continue };
            if let Some(joined) = own.joined(row, share, confidence, range) {
                (row.value, row.standard_error, row.df) = (joined.value, joined.standard_error, joined.df);
                row.p_value = if row.p_value.is_nan() { f64::NAN } else { joined.p_value };
                row.subgroup.iter_mut().for_each(|subgroup| subgroup.rows += own.rows);
            }
            match row.estimand {
                Estimand::NumberNeeded => row.value = effect.as_ref().map_or(row.value.clone(), number_needed),
                estimand if estimand == asked => effect = Some(row.value.clone()),
                _ => {}
            }
        }
        let sampled = count(summary.rows.read);
        if rows.iter().any(|row| row.estimand == Estimand::BetweenArms) {
            summary.left_out.push(format!(
                "Differences between treated arms are not built for all rows, so they are those of the {sampled} in the sample."
            ));
        }
        summary.estimates = Estimates::adjusted(rows);
        summary.left_out.push(format!(
            "The unadjusted and least-squares estimates are left out, since they would be of {sampled} rows alone."
        ));
    }
}

impl Totals {
    /// A sample's row with these totals in it, if they bear on it and both have an estimate.
    fn joined(&self, row: &EstimateRow, share: f64, confidence: f64, range: Interval) -> Option<EstimateRow> {
        let ([control, treated], size) = ([0, 1].map(|side| self.sums[side] / self.sums[2]), self.sums[2]);
        let (odds, slope) = (|risk: f64| risk / (1.0 - risk), |risk: f64| (risk * (1.0 - risk)).recip());
        let (value, slopes, range) = match row.estimand {
            Estimand::Mean0 => (control, [1.0, 0.0], Some(range)),
            Estimand::Mean1 => (treated, [0.0, 1.0], Some(range)),
            Estimand::Ratio => ((treated / control).ln(), [-control.recip(), treated.recip()], None),
            Estimand::OddsRatio => ((odds(treated) / odds(control)).ln(), [-slope(control), slope(treated)], None),
            own if Estimand::POPULATIONS.contains(&own) => (treated - control, [-1.0, 1.0], Some(range.minus(range))),
            _ => return None,
        };
        let levers = [slopes[0], slopes[1], -slopes[0] * control - slopes[1] * treated].map(|lever| lever / size);
        let variance: f64 = (0..9).map(|k| levers[k / 3] * levers[k % 3] * self.products[k / 3][k % 3]).sum();
        let (own, error) = range
            .map_or((row.estimate.ln(), row.standard_error / row.estimate), |_| (row.estimate, row.standard_error));
        let parts = [(share * error).powi(2), (1.0 - share).powi(2) * variance * self.units / (self.units - 1.0)];
        let df = (parts[0] + parts[1]).powi(2) / (parts[0].powi(2) / row.df + parts[1].powi(2) / (self.units - 1.0));
        let mean =
            Mean { value: share * own + (1.0 - share) * value, standard_error: (parts[0] + parts[1]).sqrt(), df };
        let joined =
            df.is_finite().then(|| mean.row(row.estimand, confidence, range.unwrap_or(Interval::EVERYTHING)))?;
        Some(if range.is_some() { joined } else { joined.exp() }).filter(|row| row.known().is_some())
    }
}
