//! An estimate with its influence values: what each row adds to its error.
//!
//! Sums and smooth functions of estimates have influence values too, so an estimand is a few lines of arithmetic.

use super::strata::{Source, Strata};

/// What one row adds to an estimate, which is the mean of a model's values plus each arm's weighted mean error.
#[derive(Clone, Copy)]
pub(crate) struct Score {
    /// How many of the population it stands for.
    pub stands_for: f64,
    pub fitted: f64,
    pub error: Option<Residual>,
}

/// The model's error in a row whose outcome was seen.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    /// 0 for the control, and 1 for the treated arm.
    pub side: usize,
    /// The sign and the scale that the estimand gives the error.
    pub factor: f64,
    pub weight: f64,
    /// The weight of the row's outcome, which also moves the model where that was fitted to it.
    pub lever: f64,
    pub value: f64,
}

/// There is one for each row, so it is stored without padding.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct Term {
    pub source: Source,
    pub value: f64,
    /// The standard deviation that all rows imply for the value, with its sign.
    pub spread: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Influence {
    pub value: f64,
    /// In the order of their sources.
    pub terms: Vec<Term>,
    /// Of an error over its spread.
    pub kurtosis: f64,
    /// The share of the degrees of freedom that went into the model.
    pub spent: f64,
}

impl Influence {
    /// A correction that may as well be 0, so that its own size is its standard error.
    pub fn doubted(value: f64) -> Self {
        Self { value, terms: vec![Term { source: Source::OTHER, value, spread: 0.0 }], ..Self::default() }
    }

    /// This estimate plus a multiple of another.
    #[must_use]
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        let (own, mut place) = (self.terms.len(), 0);
        for &Term { source, value, spread } in &other.terms {
            place += self.terms[place..own].iter().take_while(|term| term.source < source).count();
            match self.terms[place..own].first_mut().filter(|term| term.source == source) {
                Some(term) => (term.value, term.spread) = (term.value + factor * value, term.spread + factor * spread),
                None => self.terms.push(Term { source, value: factor * value, spread: factor * spread }),
            }
        }
        if self.terms.len() > own {
            self.terms.sort_by_key(|term| term.source);
        }
        let (kurtosis, spent) = (self.kurtosis.max(other.kurtosis), self.spent.max(other.spent));
        Self { value: self.value + factor * other.value, kurtosis, spent, ..self }
    }

    /// The delta method: a function of this estimate, from its `value` and its `slope` there.
    #[must_use]
    pub fn map(mut self, value: f64, slope: f64) -> Self {
        self.terms.iter_mut().for_each(|term| (term.value, term.spread) = (slope * term.value, slope * term.spread));
        Self { value, ..self }
    }

    #[must_use]
    pub fn widened(self, variance_factor: f64) -> Self {
        let value = self.value;
        self.map(value, variance_factor.sqrt())
    }

    /// The logarithm of this estimate over another.
    pub fn log_ratio(self, other: &Self) -> Self {
        let (ratio, slope) = (self.value / other.value, self.value.recip());
        self.plus(-ratio, other).map(ratio.ln(), slope)
    }
}

/// A weighted mean, and how far each row is from it. A row comes with its cluster, if there are any.
#[derive(Default)]
pub(super) struct Centre {
    pub total: f64,
    pub sum: f64,
    /// The sum of the squares of the units' weights.
    squares: f64,
    clusters: Vec<f64>,
}

impl Centre {
    #[inline]
    pub fn add(&mut self, cluster: Option<usize>, weight: f64, value: f64) {
        let before = cluster.map_or(0.0, |k| {
            self.clusters.resize(self.clusters.len().max(k + 1), 0.0);
            let before = self.clusters[k];
            self.clusters[k] += weight;
            before
        });
        self.squares += weight * (weight + 2.0 * before);
        (self.total, self.sum) = (self.total + weight, self.sum + weight * value);
    }

    /// For a row's cluster, weight and value. It is scaled up, since a unit is part of the mean (CR2), and is NaN for the
    /// only unit.
    pub fn distances(&self) -> impl Fn(Option<usize>, f64, f64) -> f64 {
        let (mean, typical, share) = (self.sum / self.total, self.squares / self.total, self.total.recip());
        move |cluster, weight, value| {
            let kept = 1.0 + (typical - 2.0 * cluster.map_or(weight, |k| self.clusters[k])) * share;
            if kept > 1e-9 && self.total > 0.0 { (value - mean) / kept.sqrt() } else { f64::NAN }
        }
    }
}

/// An error in a small block.
struct Member {
    block: usize,
    cluster: Option<usize>,
    row: usize,
    /// That of its row's term.
    place: usize,
    error: Residual,
    spread: f64,
}

/// A small block's level is left in its errors, since taking it out would also take out part of a subgroup's effect.
/// What its rows share is therefore a term of its own, which is 0 where its arms weigh the same.
fn add_block(members: &mut [Member], terms: &mut Vec<Term>) {
    let mut block = Centre::default();
    for (k, unit) in members.chunk_by_mut(|a, b| a.cluster == b.cluster).enumerate() {
        for own in unit {
            own.cluster = own.cluster.and(Some(k));
            block.add(own.cluster, own.error.weight, own.error.value);
        }
    }
    let imbalance = members.iter().map(|own| own.error.lever).sum::<f64>() / block.total;
    let (level, distance) = (block.sum / block.total, block.distances());
    for &Member { cluster, row, place, spread, error: Residual { weight, lever, value, .. }, .. } in &*members {
        let (shared, distance) = (imbalance * weight, distance(cluster, weight, value));
        terms[place].value += (lever - shared) * if distance.is_nan() { value - level } else { distance };
        terms[place].spread = (lever - shared) * spread;
        terms.push(Term { source: Source::block_of(row), value: shared * level, spread: shared * spread });
    }
}

impl Strata<'_> {
    /// Of these ascending rows. For the side and the row of an error, `noise` gives the factor that makes up for the
    /// model's fit to it, and the standard deviation that all rows imply for one like it.
    pub fn influence(
        &self,
        rows: &[usize],
        score: impl Fn(usize) -> Score,
        noise: impl Fn(usize, usize) -> [f64; 2],
    ) -> Influence {
        let units = self.study.cohort.sampler();
        let cluster = |row: usize| units.is_clustered().then(|| units.unit_of(row));
        let (mut model, mut arms, mut sums) = (Centre::default(), [Centre::default(), Centre::default()], [0.0; 2]);
        for &row in rows {
            let Score { stands_for, fitted, error } = score(row);
            model.add(cluster(row), stands_for, fitted);
            if let Some(Residual { side, factor, weight, value, .. }) = error {
                arms[side].add(cluster(row), weight, value);
                sums[side] += factor * weight * value;
            }
        }
        let (mut terms, mut blocked) = (Vec::with_capacity(rows.len()), Vec::new());
        let (of_model, of_arms) = (model.distances(), arms.each_ref().map(Centre::distances));
        let (in_model, in_arms) = (model.total.recip(), arms.each_ref().map(|arm| arm.total.recip()));
        for (place, &row) in rows.iter().enumerate() {
            let (Score { stands_for, fitted, error }, cluster) = (score(row), cluster(row));
            let value = stands_for * in_model * of_model(cluster, stands_for, fitted);
            let mut term = Term { source: Source::row(row), value, spread: 0.0 };
            if let Some(own @ Residual { side, weight, .. }) = error {
                let lever = own.factor * own.lever * in_arms[side];
                let [scale, spread] = noise(side, row);
                let value = scale * of_arms[side](cluster, weight, own.value);
                let error = Residual { lever, value, ..own };
                match self.small_block(row) {
                    Some(block) => blocked.push(Member { block, cluster, row, place, error, spread }),
                    None => (term.value, term.spread) = (term.value + lever * value, lever * spread),
                }
            }
            terms.push(term);
        }
        blocked.sort_by_key(|own| (own.block, own.cluster));
        blocked.chunk_by_mut(|a, b| a.block == b.block).for_each(|members| add_block(members, &mut terms));
        if !blocked.is_empty() {
            terms.sort_by_key(|term| term.source);
        }
        let errors: f64 = (0..2).map(|side| sums[side] / arms[side].total).sum();
        Influence { value: model.sum / model.total + errors, terms, kurtosis: 3.0, spent: 0.0 }
    }
}
