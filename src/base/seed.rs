//! Random streams that depend on the seed and the task, never on the thread.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub(crate) type Stream = rand_xoshiro::Xoshiro256PlusPlus;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Seed(pub u64);

impl Seed {
    /// The seed of a named subtask.
    pub fn child(self, task: &str) -> Self {
        Self(xxh3_64_with_seed(task.as_bytes(), self.0))
    }

    /// The seed of the `index`-th of several like subtasks.
    pub fn nth(self, index: usize) -> Self {
        self.mix(index as u64)
    }

    fn mix(self, bits: u64) -> Self {
        Self(xxh3_64_with_seed(&bits.to_le_bytes(), self.0))
    }

    pub fn stream(self) -> Stream {
        Stream::seed_from_u64(self.0)
    }

    pub fn shuffled(self, rows: &[usize]) -> Vec<usize> {
        let mut rows = rows.to_vec();
        rows.shuffle(&mut self.stream());
        rows
    }

    /// At most `most` of the rows, drawn without replacement and in random order.
    pub fn sample(self, rows: &[usize], most: usize) -> Vec<usize> {
        let drawn = rand::seq::index::sample(&mut self.stream(), rows.len(), most.min(rows.len()));
        drawn.into_iter().map(|i| rows[i]).collect()
    }

    /// A uniform number in [0, 1) that is fixed by the seed and a row's contents.
    pub fn uniform_for(self, contents: impl Iterator<Item = f64>) -> f64 {
        (self.hash(contents) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn hash(self, contents: impl Iterator<Item = f64>) -> u64 {
        let bits = |value: f64| if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
        contents.fold(self.nth(0), |seed, value| seed.mix(bits(value))).0
    }
}
