//! Sets of ten labels, for a minority that is hard to classify and a majority that is easy. Both scores
//! cover on average, and the adaptive one covers the minority better (Romano, Sesia and Candès 2020).

mod support;

use conformal_ite::ndarray::Array2;
use conformal_ite::{
    Calibration, Columns, Labels, LearnerKind, Outcome, Region, Result, Sample, Score, Settings, fit_plain,
};
use rand::Rng;
use rand::distr::weighted::WeightedIndex;
use support::{Estimate, Random, covered, mean, normals, regions, repeat};

fn draw(rows: usize, coefficients: &Array2<f64>, random: &mut Random) -> (Array2<f64>, Vec<f64>) {
    let mut x = normals(rows, 10, random);
    x.column_mut(0).mapv_inplace(|_| if random.random_bool(0.2) { 1.0 } else { -8.0 });
    let odds = x.dot(coefficients).mapv(f64::exp);
    let labels = odds
        .rows()
        .into_iter()
        .map(|odds| random.sample(WeightedIndex::new(odds.iter()).expect("odds are positive")) as f64)
        .collect();
    (x, labels)
}

/// Coverage, coverage given X1 = 1, and the size of a set.
fn experiment(score: Score) -> Result<[Estimate; 3]> {
    repeat(40, |random| {
        let coefficients = normals(10, 10, random);
        let ((x, labels), (new, outcomes)) = (draw(1000, &coefficients, random), draw(2000, &coefficients, random));
        let mut settings = Settings::default();
        (settings.learner, settings.score, settings.calibration) = (LearnerKind::Linear, score, Calibration::Split);
        let (model, summary) = fit_plain(
            &Sample::new(Columns::from_array(x.view())?, Outcome::classes("y", Labels::from_numbers(labels))?)?,
            &settings,
        )?;
        let sets = regions(&model, &Columns::from_array(new.view())?)?;
        // A set holds positions among the labels that the sample had.
        let position = |label: &f64| {
            summary.labels.iter().position(|name| *name == label.to_string()).map_or(-1.0, |position| position as f64)
        };
        let covered = covered(&sets, &outcomes.iter().map(position).collect::<Vec<_>>());
        let minority =
            mean(covered.iter().zip(new.column(0)).filter(|&(_, &x1)| x1 == 1.0).map(|(&covered, _)| covered));
        Ok([mean(covered), minority, mean(sets.iter().map(Region::size))])
    })
}

fn main() -> Result<()> {
    println!("{:12}{:>16}{:>16}{:>16}", "", "coverage", "given X1 = 1", "set size");
    for score in [Score::Threshold, Score::Adaptive] {
        let [coverage, minority, size] = experiment(score)?;
        println!("{score:12}{coverage:>16}{minority:>16}{size:>16}");
    }
    Ok(())
}

#[test]
fn both_scores_cover_and_the_adaptive_one_more_evenly() {
    let [threshold, adaptive] = [Score::Threshold, Score::Adaptive].map(|score| experiment(score).unwrap());
    assert!(threshold[0].reaches(0.9) && adaptive[0].reaches(0.9));
    assert!(!threshold[1].reaches(0.9), "control: {}", threshold[1]);
    assert!(threshold[1].is_clearly_below(adaptive[1]));
}
