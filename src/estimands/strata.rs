//! The sets of rows within which the arms are compared: the blocks of a randomization, or clusters that hold both arms.

use crate::base::sampler::Sampler;
use crate::nuisance::weights::Weights;
use crate::study::{Labels, Study};

/// Clusters are compared within if those with both arms have this share of the rows, or the second if they confound.
const MIXED: [f64; 2] = [0.9, 0.25];
/// A stratum of this many rows has a level of its own, even where strata are many.
const LARGE: usize = 30;

#[derive(Default)]
pub(crate) struct Strata<'a> {
    codes: &'a [u32],
    /// Whether a stratum is large enough for its level to be taken out of the errors.
    has_level: Vec<bool>,
    /// Whether they are clusters, of which those with one arm then show nothing.
    pub are_clusters: bool,
    /// By row, if any rows are dependent. A small block is one unit, so that pairs are judged by their differences.
    units: Option<Vec<u32>>,
    /// The independent units in each stratum.
    sizes: Vec<usize>,
}

fn members(labels: &Labels, rows: &[usize]) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); labels.names.len()];
    rows.iter().for_each(|&row| members[labels.codes[row] as usize].push(row));
    members
}

impl<'a> Strata<'a> {
    /// For the enrolled `rows` of the control and one treated arm.
    pub fn new(study: &'a Study, weights: &Weights, rows: &[usize], treated: usize) -> Self {
        let (clusters, sampler) = (study.cohort.clusters.as_ref().map(|(_, labels)| labels), study.cohort.sampler());
        let units = clusters.map(|clusters| clusters.codes.clone());
        if let Some((clusters, members)) = clusters.map(|clusters| (clusters, members(clusters, rows)))
            && are_sites(study, weights, &members, treated)
        {
            let has_level = members.iter().map(|rows| rows.len() >= LARGE || rows.len() > members.len()).collect();
            return Self {
                codes: &clusters.codes,
                has_level,
                are_clusters: true,
                units,
                sizes: vec![1; members.len()],
            };
        }
        let Some(blocks) = study.blocks() else { return Self { units, ..Self::default() } };
        let members = members(blocks, rows);
        let mut sizes: Vec<usize> = members.iter().map(|rows| sampler.count(rows)).collect();
        let all = sampler.count(rows);
        let (are_nested, mut has_level) = (sizes.iter().sum::<usize>() == all, Vec::new());
        let mut units = units.unwrap_or_else(|| (0..study.cohort.x.rows as u32).collect());
        let mut are_joined = clusters.is_some();
        for (rows, size) in members.iter().zip(&mut sizes) {
            let is_small = *size < LARGE && *size * *size <= all;
            has_level.push(!is_small);
            if is_small && are_nested && !rows.is_empty() {
                let first = units[rows[0]];
                rows.iter().for_each(|&row| units[row] = first);
                (*size, are_joined) = (1, true);
            }
        }
        Self { codes: &blocks.codes, has_level, are_clusters: false, units: are_joined.then_some(units), sizes }
    }

    pub fn units(&self) -> Sampler<'_> {
        Sampler::new(self.units.as_deref())
    }

    pub fn count(&self) -> usize {
        self.has_level.len()
    }

    /// The stratum in which a row's weight is scaled to its fellows'. A small block is left as it was randomized.
    pub fn of(&self, row: usize) -> Option<usize> {
        Some(*self.codes.get(row)? as usize).filter(|&k| k < self.count() && (self.are_clusters || self.has_level[k]))
    }

    pub fn has_level(&self, stratum: usize) -> bool {
        self.has_level[stratum]
    }

    /// The factor by which taking out its level leaves a stratum's errors too small, at this treated share.
    pub fn inflation(&self, stratum: usize, share: f64) -> f64 {
        let (size, variance) = (self.sizes[stratum] as f64, share * (1.0 - share));
        if size > 1.0 { (1.0 - (1.0 - 3.0 * variance) / (variance * size)).max(0.25).sqrt().recip() } else { 1.0 }
    }
}

/// Whether nearly all clusters hold both arms, or enough do and their treated shares differ beyond what the propensity
/// and chance explain. Holding such clusters out whole hides their part in the assignment from every model.
fn are_sites(study: &Study, weights: &Weights, members: &[Vec<usize>], treated: usize) -> bool {
    let is_mixed = |rows: &&Vec<usize>| rows.iter().any(|&row| study.arm(row) != study.arm(rows[0]));
    let mixed = || members.iter().filter(is_mixed);
    let share = mixed().map(Vec::len).sum::<usize>() as f64 / members.iter().map(Vec::len).sum::<usize>() as f64;
    // Twice the sum over a cluster's pairs of the products of their doses, which has mean 0 under independent coins.
    let excess = |rows: &Vec<usize>| {
        let doses =
            rows.iter().map(|&row| f64::from(study.arm(row) == treated) - weights.chances.propensity(treated, row));
        doses.clone().sum::<f64>().powi(2) - doses.map(|dose| dose * dose).sum::<f64>()
    };
    let noise = |rows: &Vec<usize>| {
        let variances = rows.iter().map(|&row| weights.chances.propensity(treated, row)).map(|e| e * (1.0 - e));
        2.0 * (variances.clone().sum::<f64>().powi(2) - variances.map(|variance| variance * variance).sum::<f64>())
    };
    let differ = || members.iter().map(excess).sum::<f64>() > members.iter().map(noise).sum::<f64>().sqrt();
    share >= MIXED[0] || weights.is_estimated() && share >= MIXED[1] && mixed().count() >= 5 && differ()
}
