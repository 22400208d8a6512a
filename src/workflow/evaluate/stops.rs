//! What would make a verdict wrong, and shows before any row is scored.

use super::said::Recoding;
use crate::base::seed::Seed;
use crate::base::words::{count, counted, shorten};
use crate::learn::Features;
use crate::results::{Warning, WarningKind};
use crate::study::{Cohort, Notes};
use crate::workflow::model::Body;
use crate::workflow::sketch::Observed;
use crate::{Columns, Model, Result};

/// Clusters that are smaller on average raise a standard error by under 5%.
const HARMLESS_SIZE: f64 = 1.1;

impl Model {
    /// `arm` gives a row's place among the model's arms.
    pub(super) fn seen_rows(
        &self,
        cohort: &Cohort,
        arm: &(dyn Fn(usize) -> usize + Sync),
        recoding: &Recoding,
        new: &Columns,
    ) -> Result<Option<Warning>> {
        let (values, rows) = (&cohort.outcome.values, &cohort.used);
        let seen = match &self.header.sketch {
            Some(sketch) => {
                let outcome = &|row: usize| recoding.of(values[row]).unwrap_or(f64::NAN);
                sketch.seen(&Observed { x: &self.inputs(new)?, rows, arm, outcome })
            }
            None => {
                let fingerprint = Seed(0).uniform_for(values.iter().copied()).to_bits();
                (self.header.fingerprint == Some(fingerprint)).then_some(rows.len())
            }
        };
        Ok(seen.map(|seen| {
            let part = if seen < rows.len() { format!("about {} of ", count(seen)) } else { String::new() };
            let message =
                format!("The model learned from {part}these {}, so they flatter it.", counted(rows.len(), "row"));
            let remedy = "Leave out the rows of its own study, and evaluate it on those that it has never seen.";
            WarningKind::SeenRows.warn(seen as f64, message, remedy).stopping(true)
        }))
    }

    fn inputs(&self, new: &Columns) -> Result<Features> {
        match &self.body {
            Body::Effects(model) => model.schema.encode(new, &mut Notes::new(new.rows)),
            Body::Plain(model) => model.schema.encode(new, &mut Notes::new(new.rows)),
            Body::Doses(model) => model.schema.encode(new, &mut Notes::new(new.rows)),
            Body::External(model) => model.external.inputs(new),
        }
    }

    /// The column of its study's survey weights. Those of a covariate shift lead from a sample to the new rows, which
    /// need none.
    pub(crate) fn weight_column(&self) -> Option<&String> {
        self.effects()?.design.survey.as_ref().map(|(name, _)| name)
    }

    /// A later study is most often drawn as the model's own was, and nothing in its rows need show that.
    pub(super) fn unstated_design(&self, cohort: &Cohort) -> Vec<Warning> {
        let finding = |what: &str, column: Option<&String>, harm: &str, setting: &str| {
            let column = column.map(|name| format!(" in '{}'", shorten(name, 60))).unwrap_or_default();
            let message =
                format!("The model's study had {what}{column}, and these rows state none. If they have some, {harm}.");
            let remedy = format!("Name their column in {setting}, unless these rows were drawn without.");
            WarningKind::UnstatedDesign.warn(1.0, message, remedy).stopping(true)
        };
        let lacks_clusters = cohort.clusters.is_none() && self.cluster_size().is_some_and(|size| size > HARMLESS_SIZE);
        let clusters = lacks_clusters.then(|| {
            let harm = "the confidence intervals are too narrow, and a sound model may be called failing";
            finding("clusters", self.header.cluster_column.as_ref(), harm, "`cluster`")
        });
        let weights = self.weight_column().filter(|_| cohort.survey.is_none()).map(|column| {
            finding(
                "survey weights",
                Some(column),
                "every figure is of another population than the model's",
                "`weight`",
            )
        });
        clusters.into_iter().chain(weights).collect()
    }
}
