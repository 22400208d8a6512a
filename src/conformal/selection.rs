//! Weighted conformalized selection (Jin and Candès 2023), in O(m log m).

use super::ScoreTable;

pub(crate) struct Responders {
    pub p_values: Vec<f64>,
    pub selected: Vec<bool>,
}

/// Selects candidates, each a score and a weight, whose score is too low to be like the table's.
/// The false discovery rate is at most `fdr`. `uniform` is the one random number of the pruning step.
///
/// Sort the m candidates by score, and let C_k be the table's weight up to the k-th, of W in all.
/// Candidate j's auxiliary p-value for a later k is (C_k + w_j)/(W + w_j), which Benjamini–Hochberg accepts
/// when w_j ≤ θ_k = (qkW/m − C_k)/(1 − qk/m). So j is kept exactly if some k at or after its own
/// place has θ_k ≥ w_j, and R_j is the last such k. Suffix maxima of θ find it by bisection.
pub(crate) fn select(table: &ScoreTable, candidates: &[(f64, f64)], fdr: f64, uniform: f64) -> Responders {
    let (m, total) = (candidates.len(), table.total().value());
    let below: Vec<f64> = candidates.iter().map(|&(score, _)| table.weight_up_to(score).value()).collect();
    let mut order: Vec<usize> = (0..m).collect();
    order.sort_by(|&a, &b| candidates[a].0.total_cmp(&candidates[b].0));

    let mut heaviest = vec![f64::NEG_INFINITY; m + 1];
    for (place, &j) in order.iter().enumerate().rev() {
        let share = fdr * (place + 1) as f64 / m as f64;
        heaviest[place] = heaviest[place + 1].max((share * total - below[j]) / (1.0 - share));
    }
    let mut kept: Vec<(f64, usize)> = Vec::new();
    for (place, &j) in order.iter().enumerate() {
        let rejections = heaviest.partition_point(|&most| most >= candidates[j].1);
        if rejections > place && total > 0.0 {
            kept.push((uniform * rejections as f64, j));
        }
    }
    kept.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = (1..=kept.len()).rev().find(|&r| kept[r - 1].0 <= r as f64).unwrap_or(0);

    let mut selected = vec![false; m];
    kept[..count].iter().for_each(|&(_, j)| selected[j] = true);
    // `min` also gives 1 for the ∞/∞ of a candidate that no row of the table resembles.
    let p_values = candidates.iter().zip(below).map(|(&(_, own), below)| ((below + own) / (total + own)).min(1.0));
    Responders { p_values: p_values.collect(), selected }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;
    use crate::conformal::Weight;

    /// The recipe as published.
    fn quadratic_twin(rows: &[(f64, f64)], candidates: &[(f64, f64)], q: f64, uniform: f64) -> Vec<bool> {
        let (m, total) = (candidates.len(), rows.iter().map(|row| row.1).sum::<f64>());
        let below = |score: f64| rows.iter().filter(|row| row.0 <= score).map(|row| row.1).sum::<f64>();
        let sizes: Vec<Option<f64>> = (0..m)
            .map(|j| {
                let (score, own) = candidates[j];
                let p = |other: f64| (below(other) + own * f64::from(score <= other)) / (total + own);
                let mut auxiliary: Vec<f64> = (0..m).map(|l| if l == j { 0.0 } else { p(candidates[l].0) }).collect();
                auxiliary.sort_by(f64::total_cmp);
                let size = (1..=m).filter(|&k| auxiliary[k - 1] <= q * k as f64 / m as f64).max().unwrap() as f64;
                (p(score) <= q * size / m as f64).then_some(size)
            })
            .collect();
        let passes = |size: &Option<f64>, r: usize| size.is_some_and(|size| uniform * size <= r as f64);
        let r = (0..=m).filter(|&r| sizes.iter().filter(|size| passes(size, r)).count() >= r).max().unwrap();
        sizes.iter().map(|size| passes(size, r)).collect()
    }

    #[test]
    fn the_fast_selection_equals_the_quadratic_recipe() {
        let (mut stream, mut partial) = (Seed(3).stream(), 0);
        for _ in 0..600 {
            let mut draw = |n: usize, from: i32| -> Vec<(f64, f64)> {
                (0..n)
                    .map(|_| (stream.random_range(from..20).into(), stream.random_range(-2.0..2.0f64).exp()))
                    .collect()
            };
            let (rows, candidates) = (draw(60, 0), draw(25, -20));
            let (q, uniform) = (stream.random_range(0.03..0.5), stream.random());
            let table = rows.iter().map(|&(score, weight)| (score, Weight::odds(weight))).collect();
            let selected = select(&table, &candidates, q, uniform).selected;
            assert_eq!(selected, quadratic_twin(&rows, &candidates, q, uniform));
            partial += usize::from(selected.contains(&true) && selected.contains(&false));
        }
        assert!(partial > 300, "too few cases select anything: {partial}");
    }
}
