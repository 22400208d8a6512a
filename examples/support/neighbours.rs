//! A learner of one's own: the outcomes of the nearest training rows.

use conformal_ite::ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use conformal_ite::{Fitted, Learner, Result};

pub struct Neighbours(pub usize);

impl Learner for Neighbours {
    fn name(&self) -> &str {
        "nearest neighbours"
    }

    fn fit(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, _seed: u64) -> Result<Box<dyn Fitted>> {
        Ok(Box::new(Remembered { x: x.to_owned(), y: y.to_owned(), neighbours: self.0.min(y.len()) }))
    }
}

struct Remembered {
    x: Array2<f64>,
    y: Array1<f64>,
    neighbours: usize,
}

impl Remembered {
    /// A figure of each row's neighbours' outcomes, which it gets in ascending order.
    fn describe(&self, x: ArrayView2<f64>, figure: impl Fn(&[f64]) -> f64) -> Array1<f64> {
        let of_row = |row: ArrayView1<f64>| {
            let distance = |other: ArrayView1<f64>| other.iter().zip(row).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
            let mut others: Vec<(f64, f64)> =
                self.x.rows().into_iter().map(distance).zip(self.y.iter().copied()).collect();
            others.select_nth_unstable_by(self.neighbours - 1, |a, b| a.0.total_cmp(&b.0));
            let mut outcomes: Vec<f64> = others[..self.neighbours].iter().map(|&(_, y)| y).collect();
            outcomes.sort_by(f64::total_cmp);
            figure(&outcomes)
        };
        x.rows().into_iter().map(of_row).collect()
    }
}

impl Fitted for Remembered {
    fn centre(&self, x: ArrayView2<f64>) -> Array1<f64> {
        self.describe(x, |y| y.iter().sum::<f64>() / y.len() as f64)
    }

    fn quantile(&self, x: ArrayView2<f64>, level: f64) -> Option<Array1<f64>> {
        Some(self.describe(x, |y| y[(level * (y.len() - 1) as f64).round() as usize]))
    }
}
