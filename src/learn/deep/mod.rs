//! Forests of extremely randomized trees (Geurts, Ernst and Wehenkel 2006), which may have any number of leaves.

pub(crate) mod distribution;
pub(crate) mod grower;
pub(crate) mod mean;
pub(crate) mod tree;

pub(crate) use self::distribution::DistributionForest;
pub(crate) use self::mean::MeanForest;

/// Those of the first `rows` rows that an ascending bag lacks.
fn out_of_bag(bag: &[usize], rows: usize) -> Vec<u32> {
    let mut bag = bag.iter().peekable();
    (0..rows).filter(|row| bag.next_if_eq(&row).is_none()).map(|row| row as u32).collect()
}
