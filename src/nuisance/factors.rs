//! The factors of a weight, for any rows.

use crate::Population;
use crate::conformal::Weight;
use crate::results::Estimand;

/// The subjects whose outcome an arm's rows must stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TargetPopulation {
    Everyone,
    Arm(usize),
    /// The subjects of an arm whose outcome is not missing.
    SeenIn(usize),
}

impl From<Population> for TargetPopulation {
    fn from(population: Population) -> Self {
        match population {
            // Only the averages can be about the overlap.
            Population::All | Population::Overlap => Self::Everyone,
            Population::Treated => Self::Arm(1),
            Population::Control => Self::Arm(0),
        }
    }
}

impl TargetPopulation {
    pub fn includes(self, arm: usize) -> bool {
        matches!(self, Self::Everyone) || self == Self::Arm(arm) || self == Self::SeenIn(arm)
    }
}

/// The factors of some rows' weights. Lists are by arm and then by row, and an empty one stands for 1.
#[derive(Clone, Default)]
pub(crate) struct WeightFactors {
    /// NaN where unknown.
    pub arms: Vec<Vec<f64>>,
    pub seen: Vec<Vec<f64>>,
    /// G at the horizon.
    pub followed: Vec<Vec<f64>>,
    /// Survey weights, or those of a covariate shift.
    pub survey: Vec<f64>,
    /// Whether the row has a category that some arm lacks.
    pub isolated: Vec<bool>,
    pub cluster_size: Option<f64>,
}

pub(crate) fn or_one(values: &[f64], row: usize) -> f64 {
    values.get(row).copied().unwrap_or(1.0)
}

fn of_arm(values: &[Vec<f64>], arm: usize, row: usize) -> f64 {
    values.get(arm).map_or(1.0, |values| or_one(values, row))
}

impl WeightFactors {
    /// The weight but for censoring.
    #[inline(always)]
    pub fn weight(&self, population: TargetPopulation, arm: usize, row: usize) -> Weight {
        let e = |arm: usize| self.arms[arm][row];
        let (weight, seen) = match population {
            _ if e(arm).is_nan() => (Weight::odds(f64::INFINITY), 1.0),
            TargetPopulation::Everyone => {
                let others: f64 = (0..self.arms.len()).filter(|&other| other != arm).map(e).sum();
                (Weight { fixed: 1.0, odds: others / e(arm) }, 1.0)
            }
            TargetPopulation::Arm(other) | TargetPopulation::SeenIn(other) => (
                if other == arm { Weight::ONE } else { Weight::odds(e(other) / e(arm)) },
                if population == TargetPopulation::SeenIn(other) { of_arm(&self.seen, other, row) } else { 1.0 },
            ),
        };
        weight.times(or_one(&self.survey, row) * seen / of_arm(&self.seen, arm, row))
    }

    /// The weight by which a seen row of `arm` stands for the population of an average effect of the `treated` arm.
    pub fn towards(&self, estimand: Estimand, [treated, arm]: [usize; 2], row: usize) -> f64 {
        let (population, factor) = match estimand {
            Estimand::Treated => (TargetPopulation::Arm(treated), 1.0),
            Estimand::Controls => (TargetPopulation::Arm(0), 1.0),
            Estimand::Overlap => (TargetPopulation::Arm(0), self.propensity(treated, row)),
            _ => (TargetPopulation::Everyone, 1.0),
        };
        factor * self.weight(population, arm, row).value()
    }

    /// How far a row of `arm` belongs to that population. With h(e) for the population's weight, that is h + h′·(T − e),
    /// whose second term is the influence of estimating e.
    #[inline]
    pub fn membership(&self, estimand: Estimand, [treated, arm]: [usize; 2], row: usize) -> f64 {
        let (is_treated, is_control) = (f64::from(arm == treated), f64::from(arm == 0));
        match estimand {
            Estimand::Treated => is_treated,
            Estimand::Controls => is_control,
            Estimand::Overlap => {
                let e = self.propensity(treated, row);
                is_treated * (1.0 - e).powi(2) + is_control * e * e
            }
            _ => 1.0,
        }
    }

    /// The most that a row could weigh, which it does if its outcome under `arm` reaches the horizon.
    pub fn heaviest(&self, population: TargetPopulation, arm: usize, row: usize) -> Weight {
        self.weight(population, arm, row).times(1.0 / of_arm(&self.followed, arm, row))
    }

    /// The own weight of a subject whose cluster is unknown.
    pub fn of_new(&self, population: TargetPopulation, arm: usize, row: usize) -> Weight {
        self.heaviest(population, arm, row).times(self.cluster_size.unwrap_or(1.0))
    }

    /// The weight by which the seen subjects of the control and a treated arm stand for the population.
    pub fn of_pair(&self, population: TargetPopulation, treated: usize, row: usize) -> f64 {
        if self.arms.len() == 2 && self.seen.iter().all(Vec::is_empty) {
            return or_one(&self.survey, row);
        }
        let included = |arm: &usize| population.includes(*arm);
        let all: f64 = (0..self.arms.len()).filter(included).map(|arm| self.arms[arm][row]).sum();
        let pair: f64 = [0, treated]
            .into_iter()
            .filter(included)
            .map(|arm| self.arms[arm][row] * of_arm(&self.seen, arm, row))
            .sum();
        Weight::fixed(all / pair).times(or_one(&self.survey, row)).value()
    }

    /// The chance of a treated arm, among it and the control.
    pub fn propensity(&self, treated: usize, row: usize) -> f64 {
        let (control, treated) = (self.arms[0][row], self.arms[treated][row]);
        if self.arms.len() == 2 { treated } else { treated / (control + treated) }
    }

    /// Whether the row could have been in the control and in this arm.
    pub fn has_both(&self, treated: usize, row: usize) -> bool {
        self.arms[0][row] > 0.0 && self.arms[treated][row] > 0.0
    }

    pub fn is_isolated(&self, row: usize) -> bool {
        self.isolated.get(row) == Some(&true)
    }
}
