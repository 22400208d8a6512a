//! Clusters that hold both arms, such as the sites of a trial.

use std::borrow::Cow;

use super::columns::Columns;
use super::labels::Labels;
use super::treatment::Study;
use crate::Result;
use crate::learn::plan::limits::MIXED;

/// Fewer clusters cannot bound a new one at the usual level of 90%, so they are no sample of clusters.
const HANDFUL: f64 = 10.0;

impl Study {
    /// The share of these rows whose cluster has a control and a treated subject among them.
    pub(crate) fn mixed_share(&self, clusters: &Labels, rows: &[usize]) -> f64 {
        let treated = clusters.counts(rows.iter().copied().filter(|&row| self.arm(row) > 0));
        let sizes = clusters.counts(rows.iter().copied()).into_iter().zip(treated);
        let mixed = sizes.filter(|&(all, treated)| 0 < treated && treated < all).map(|(all, _)| all);
        mixed.sum::<usize>() as f64 / rows.len() as f64
    }

    /// A handful of large clusters that hold both arms are blocks: the question is about those sites, and their rows are
    /// independent. They then `become_covariate` too, if asked. Any other study stays as it is.
    pub(crate) fn with_sites_as_blocks(&self, become_covariate: bool) -> Result<Cow<'_, Self>> {
        let Some((name, labels)) = &self.cohort.clusters else { return Ok(Cow::Borrowed(self)) };
        let (rows, count) = (self.cohort.enrolled(), labels.names.len());
        let squares: f64 = labels.counts(rows.iter().copied()).iter().map(|&size| (size as f64).powi(2)).sum();
        // Many sites are few in effect if two or three have most of the rows.
        let effective = (count as f64).min(2.0 * (rows.len() as f64).powi(2) / squares);
        if effective >= HANDFUL || rows.len() <= count * count || self.mixed_share(labels, &rows) < MIXED {
            return Ok(Cow::Borrowed(self));
        }
        let mut study = self.clone();
        study.sites = study.cohort.clusters.take();
        let cohort = &mut study.cohort;
        if become_covariate && cohort.schema.fields.iter().all(|field| field.name != *name) {
            let column = Columns::new(cohort.x.rows).with_labels(name, labels.clone())?;
            cohort.schema.extend(&mut cohort.x, column, &cohort.used)?;
        }
        Ok(Cow::Owned(study))
    }
}
