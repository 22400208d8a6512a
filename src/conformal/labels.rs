//! Scores and sets for discrete outcomes.

use super::{LabelSet, Level, ScoreTable, Side, Weight, WeightSum};

#[derive(Clone, Copy, Debug)]
pub(crate) enum LabelScore {
    /// One minus the label's probability.
    Threshold,
    /// The probability of all likelier labels, plus a random share of the label's own.
    Adaptive,
}

impl LabelScore {
    /// Every label's score. `uniform` is the row's random number.
    ///
    /// A one-sided bound on a binary outcome never rules out the label on its open side.
    pub fn scores(self, probabilities: &[f64], uniform: f64, side: Side) -> Vec<f64> {
        let mut scores: Vec<f64> = probabilities.iter().map(|p| 1.0 - p).collect();
        if let Self::Adaptive = self {
            let mut order: Vec<usize> = (0..probabilities.len()).collect();
            order.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
            let mut likelier = 0.0;
            for label in order {
                scores[label] = likelier + uniform * probabilities[label];
                likelier += probabilities[label];
            }
        }
        match side {
            Side::Both => {}
            Side::Lower => scores[probabilities.len() - 1] = -1.0,
            Side::Upper => scores[0] = -1.0,
        }
        scores
    }
}

/// The split conformal set of one model's scores and table, or the CV+ set of several of each.
///
/// `by_label` has, for each model, a table for each label or none. A label that conforms among its own rows is then
/// added, so that the set covers both overall and within each label.
pub(crate) fn label_set(
    scores: &[&[f64]],
    tables: &[&ScoreTable],
    by_label: &[&[ScoreTable]],
    likeliest: usize,
    own: Weight,
    level: Level,
) -> LabelSet {
    let conforms = |label: usize, tables: &[&ScoreTable]| {
        let under = WeightSum::of(tables.iter().zip(scores).map(|(table, scores)| table.weight_under(scores[label])));
        !level.is_met(under, WeightSum::of(tables.iter().map(|table| table.total())), own)
    };
    let overall = LabelSet::keeping(scores[0].len(), likeliest, |label| conforms(label, tables));
    if by_label.iter().all(|tables| tables.is_empty()) {
        return overall;
    }
    LabelSet::keeping(scores[0].len(), likeliest, |label| {
        overall.contains(label) || conforms(label, &by_label.iter().map(|tables| &tables[label]).collect::<Vec<_>>())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_adaptive_score_adds_up_likelier_labels() {
        assert_eq!(LabelScore::Adaptive.scores(&[0.125, 0.625, 0.25], 0.5, Side::Both), [0.9375, 0.3125, 0.75]);
    }

    #[test]
    fn a_set_keeps_the_labels_up_to_the_cutoff_and_is_never_empty() {
        let table: ScoreTable = (1..=9).map(|i| (f64::from(i) / 16.0, Weight::ONE)).collect();
        let set = |scores: &[f64]| {
            label_set(&[scores], &[&table], &[], 2, Weight::ONE, Level::plain(0.2)).iter().collect::<Vec<_>>()
        };
        assert_eq!(set(&[0.5, 0.51, 0.1]), [0, 2]);
        assert_eq!(set(&[0.7, 0.7, 0.6]), [2]);
    }
}
