//! The records of small values that many others hold.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::convert::{Revive, Store, schema};
use crate::base::seed;
use crate::{Error, Result, conformal};

schema! {
    enum LabelScore = conformal::labels::LabelScore: { Threshold, Adaptive }
    struct Interval = conformal::region::Interval: { lower: f64, upper: f64 }
    struct Seed = seed::Seed: (u64)
}

/// Numbers in row-major order.
#[derive(Serialize, Deserialize)]
pub(super) struct Array<T> {
    dim: Vec<usize>,
    data: Vec<T>,
}

impl<T: Copy + Serialize + DeserializeOwned, D: ndarray::Dimension> Store for ndarray::Array<T, D> {
    type Record = Array<T>;

    fn store(&self) -> Result<Array<T>> {
        Ok(Array { dim: self.shape().to_vec(), data: self.iter().copied().collect() })
    }

    fn open(record: Array<T>, _: Revive) -> Result<Self> {
        ndarray::ArrayD::from_shape_vec(record.dim, record.data)
            .and_then(ndarray::ArrayD::into_dimensionality)
            .map_err(|error| Error::ModelFile(format!("the model file cannot be decoded: {error}")))
    }
}
