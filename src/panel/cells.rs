//! Cells that are not what they seem.

use super::Panel;
use crate::base::error::stop_or_accept;
use crate::checks::values::missing_code;
use crate::results::Warning;
use crate::{Result, Settings};

/// What the outcomes show before any forecast is made.
pub(super) fn check(panel: &Panel, settings: &Settings) -> Result<Vec<Warning>> {
    let seen = panel.y.iter().copied().filter(|value| !value.is_nan()).collect();
    let mut warnings = Vec::from_iter(missing_code(&panel.outcome, seen));
    stop_or_accept(&mut warnings, &settings.accept).map(|()| warnings)
}
