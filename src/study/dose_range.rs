//! The doses that a study has: its point masses, the stretches between its gaps, and bins of both.

use crate::base::sampler::Sampler;
use crate::base::stats::{Sorted, is_skewed, mean};
use crate::base::words::list;
use crate::conformal::Interval;

/// The share of the rows that makes a point mass of no dose or of an extreme one, and of any other. The others that many
/// share are mostly round numbers, at which nothing jumps.
const MASS_SHARES: [f64; 2] = [0.05, 0.25];
const MASS_UNITS: usize = 10;
/// So few doses are arms, and nothing is known of what lies between them.
const FEWEST_FOR_CURVE: usize = 5;
const MOST_BINS: usize = 40;
const ROWS_PER_BIN: usize = 15;

/// Whether two doses differ by no more than single precision loses.
pub(crate) fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * a.abs().max(b.abs())
}

/// A dose without the noise of its last digits.
pub(crate) fn spelled(dose: f64) -> String {
    rounded(dose, 6).to_string()
}

fn rounded(value: f64, decimals: usize) -> f64 {
    format!("{value:.decimals$e}").parse::<f64>().unwrap_or(value) + 0.0
}

/// The stretches that some doses fill, each with this `slack` at both ends. The two outermost doses at each end, and strays
/// beyond a gap, show too little.
pub(crate) fn stretches(doses: &Sorted, slack: f64) -> Vec<Interval> {
    let inner = |own: &[f64]| {
        if let [_, _, inner @ .., _, _] = own { inner.first().copied().zip(inner.last().copied()) } else { None }
    };
    let width = inner(doses.values()).map_or(0.0, |(least, most)| most - least);
    let stretches = doses.values().chunk_by(|a, b| b - a <= width / 3.0).filter_map(inner);
    stretches.map(|(least, most)| Interval { lower: least - slack, upper: most + slack }).collect()
}

/// Bins are numbered from the point masses on.
#[derive(Clone, Debug)]
pub(crate) struct DoseRange {
    /// The doses that many share. Each is an arm of its own.
    pub masses: Vec<f64>,
    /// Those of all other doses, ascending.
    pub stretches: Vec<Interval>,
    /// How far they reach past the doses themselves.
    pub slack: f64,
    /// The ends of their bins. Empty if there are none.
    pub edges: Vec<f64>,
    /// Skewed doses are modelled by their logarithm, after this is added.
    pub offset: Option<f64>,
}

impl DoseRange {
    pub fn new(doses: &[f64], rows: &[usize], sampler: Sampler) -> Self {
        let mut order = rows.to_vec();
        order.sort_by(|&a, &b| doses[a].total_cmp(&doses[b]));
        let levels = Vec::from_iter(order.chunk_by(|&a, &b| doses[a] as f32 == doses[b] as f32));
        let is_mass = |place: usize| {
            let is_plain = place == 0 || place + 1 == levels.len() || doses[levels[place][0]] == 0.0;
            levels[place].len() as f64 >= MASS_SHARES[usize::from(!is_plain)] * rows.len() as f64
                && sampler.count(levels[place]) >= MASS_UNITS
        };
        let (mut masses, mut others): (Vec<usize>, Vec<usize>) = (0..levels.len()).partition(|&place| is_mass(place));
        if others.len() < FEWEST_FOR_CURVE {
            masses.extend(others.extract_if(.., |place| levels[*place].len() >= FEWEST_FOR_CURVE));
            masses.sort_unstable();
        }
        let rest = Sorted::new(others.iter().flat_map(|&place| levels[place]).map(|&row| doses[row]));
        let values = rest.values();
        let bins = (values.len() / ROWS_PER_BIN).clamp(1, MOST_BINS);
        // Tied doses share a bin.
        let cut = |k: usize| {
            let last = values[k * values.len() / bins - 1];
            Some(last.midpoint(*values.get(values.partition_point(|&other| other <= last))?))
        };
        let mut edges = Vec::from_iter(values.first().copied().into_iter().chain((1..bins).filter_map(cut)));
        edges.dedup();
        edges.extend(values.last());
        let centre = mean(values.iter().copied());
        let offset =
            (is_skewed(values) && doses[order[0]] >= 0.0).then(|| rest.quantile(0.5).max(centre / 10.0) / 20.0);
        let masses = masses.into_iter().map(|place| doses[levels[place][0]]).collect();
        let slack = (rest.quantile(0.95) - rest.quantile(0.05)) / 50.0;
        Self { masses, stretches: stretches(&rest, slack), slack, edges, offset }
    }

    pub fn mass(&self, dose: f64) -> Option<usize> {
        self.masses.iter().position(|&mass| is_same(mass, dose))
    }

    /// Whether the study shows anything of a dose.
    pub fn holds(&self, dose: f64) -> bool {
        self.mass(dose).is_some() || self.stretches.iter().any(|stretch| stretch.contains(dose))
    }

    pub fn bins(&self) -> usize {
        self.masses.len() + self.edges.len().saturating_sub(1)
    }

    /// That of a dose outside the study is an outermost one.
    pub fn bin(&self, dose: f64) -> usize {
        let inner = self.edges.get(1..self.edges.len().saturating_sub(1)).unwrap_or_default();
        self.mass(dose).unwrap_or((self.masses.len() + inner.partition_point(|&edge| edge < dose)).min(self.bins() - 1))
    }

    /// From the least dose that it shows to the greatest.
    pub fn hull(&self) -> Interval {
        let ends = || self.stretches.iter().flat_map(|own| [own.lower, own.upper]).chain(self.masses.iter().copied());
        Interval { lower: ends().fold(f64::MAX, f64::min), upper: ends().fold(f64::MIN, f64::max) }
    }

    /// A dose on the scale of the models.
    pub fn scaled(&self, dose: f64) -> f64 {
        self.offset.map_or(dose, |offset| (dose.max(0.0) + offset).ln())
    }

    /// What a learner is told of these doses. A line on them can bend, and jump at a point mass.
    pub fn features(&self, doses: &[f64]) -> Vec<Vec<f64>> {
        let (hull, middle) = (self.hull(), self.edges.get(self.edges.len() / 2).map(|&dose| self.scaled(dose)));
        let of = |feature: &dyn Fn(f64) -> f64| Vec::from_iter(doses.iter().map(|&dose| feature(hull.clamp(dose))));
        let width = self.scaled(hull.upper) - self.scaled(hull.lower);
        let mut all = vec![of(&|dose| (dose - hull.lower) / hull.width())];
        all.extend(self.offset.map(|_| of(&|dose| self.scaled(dose))));
        all.extend(middle.map(|middle| of(&|dose| ((self.scaled(dose) - middle) / width).powi(2))));
        all.extend(self.masses.iter().map(|&mass| of(&|dose| is_same(dose, mass).into())));
        all
    }

    /// The doses of these rows that lie in its stretches.
    pub fn spread(&self, doses: &[f64], rows: &[usize]) -> Sorted {
        Sorted::new(rows.iter().map(|&row| doses[row]).filter(|&dose| self.mass(dose).is_none() && self.holds(dose)))
    }

    /// Five that span the study, or all its point masses: those, and round numbers near even quantiles of the `spread` ones.
    pub fn usual(&self, spread: &Sorted) -> Vec<f64> {
        let (values, count) = (spread.values(), 5usize.saturating_sub(self.masses.len()).max(2));
        let quantile = |level: f64| values[(level * values.len() as f64) as usize];
        let round = |k: usize| {
            let level = (k as f64 + 0.5) / count as f64;
            let [lower, exact, upper] = [level - 0.03, level, level + 0.03].map(quantile);
            let is_near = |own: &f64| (lower..=upper).contains(own) && self.holds(*own) && self.mass(*own).is_none();
            [0.0].into_iter().chain((0..6).map(|decimals| rounded(exact, decimals))).find(is_near).unwrap_or(exact)
        };
        let mut all = self.masses.clone();
        all.extend((0..count).filter(|_| !values.is_empty()).map(round));
        all.sort_by(f64::total_cmp);
        all.dedup();
        all
    }
}

impl std::fmt::Display for DoseRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let stretch = |own: &Interval| {
            let short = |end: f64| {
                let is_near = |near: &f64| (near - end).abs() <= self.slack / 2.0;
                spelled((1..6).map(|decimals| rounded(end, decimals)).find(is_near).unwrap_or(end))
            };
            let [least, most] = [own.lower + self.slack, own.upper - self.slack]
                .map(|end| short(if end.abs() < 1e-9 * self.slack { 0.0 } else { end }));
            (own.lower + self.slack, if least == most { least } else { format!("{least} to {most}") })
        };
        let is_apart = |&&mass: &&f64| {
            self.stretches.iter().all(|own| !(own.lower + self.slack..own.upper - self.slack).contains(&mass))
        };
        let mut parts = Vec::from_iter(self.masses.iter().filter(is_apart).map(|&mass| (mass, spelled(mass))));
        parts.extend(self.stretches.iter().map(stretch));
        parts.sort_by(|a, b| a.0.total_cmp(&b.0));
        f.write_str(&list(parts.into_iter().map(|part| part.1), 12))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(doses: impl Iterator<Item = f64>) -> DoseRange {
        let doses = Vec::from_iter(doses);
        DoseRange::new(&doses, &Vec::from_iter(0..doses.len()), Sampler::INDEPENDENT)
    }

    #[test]
    fn dense_doses_are_no_point_mass_and_a_few_are_nothing_else() {
        let dense = range((0..100_000).map(|k| 100.0 + f64::from(k) * 5e-5));
        assert!(dense.masses.is_empty() && dense.holds(102.0) && !dense.holds(106.0));
        let few = range((0..120).map(|k| [0.0, 10.0, 20.0, 40.0][k % 4]));
        assert!(few.masses.len() == 4 && !few.holds(15.0));
        let parted = range((0..400).map(|k| f64::from(k % 50 + 1) / 10.0 + f64::from(k / 200 * 20)).chain([0.0; 50]));
        assert_eq!((parted.to_string().as_str(), parted.holds(12.0)), ("0, 0.1 to 5, 20 to 25", false));
    }
}
