//! How two arms' regions become an interval for the effect on a new subject.

use super::nested::Nested;
use crate::IteMethod;
use crate::conformal::{Interval, Side};

#[derive(Debug)]
pub(crate) enum Combination {
    /// Classes have no effect.
    None,
    /// Naive, with the miss rate shared evenly.
    Naive,
    Uneven {
        control_share: f64,
    },
    /// Correlated, where `doubt` is how far the difference of the centres may be from the expected effect.
    Coupled {
        rho: f64,
        doubt: f64,
    },
    Nested(Nested),
}

impl Combination {
    pub fn method(&self) -> Option<IteMethod> {
        match self {
            Self::None => None,
            Self::Naive | Self::Uneven { .. } => Some(IteMethod::Naive),
            Self::Coupled { .. } => Some(IteMethod::Correlated),
            Self::Nested(nested) => Some(nested.method()),
        }
    }

    /// The share of the miss rate that a naive method gives the control.
    pub fn control_share(&self) -> Option<f64> {
        match self {
            Self::Naive => Some(0.5),
            Self::Uneven { control_share } => Some(*control_share),
            _ => None,
        }
    }

    /// A correlated method's ρ, and its doubt.
    pub fn correlation(&self) -> Option<(f64, f64)> {
        match *self {
            Self::Coupled { rho, doubt } => Some((rho, doubt)),
            _ => None,
        }
    }
}

/// Adds the arms' distances from their centres as errors of correlation ρ would add. As ρ nears 1 those cancel, but the
/// errors of the centres do not, so more and more of the doubt is added (after Bodik, Huang and Yu 2025).
pub(crate) fn correlated(
    [control, treated]: [Interval; 2],
    [control_centre, treated_centre]: [f64; 2],
    (rho, doubt): (f64, f64),
    side: Side,
) -> Interval {
    let distance = |s: f64, t: f64| match (s.max(0.0), t.max(0.0)) {
        (s, t) if (s + t).is_finite() => {
            (s * s + t * t - 2.0 * rho * s * t).max(0.0).sqrt() + ((1.0 + rho) / 2.0).powi(2) * doubt
        }
        _ => f64::INFINITY,
    };
    let estimate = treated_centre - control_centre;
    let down = distance(treated_centre - treated.lower, control.upper - control_centre);
    Interval::between(
        estimate - down,
        estimate + distance(treated.upper - treated_centre, control_centre - control.lower),
        side,
    )
}
