//! Users' models as the library's learners. The other half is `_learners.py`; numbers pass as native doubles.

use std::cell::RefCell;
use std::sync::Arc;

use conformal_ite::ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use conformal_ite::{Error, Fitted, Learner, Quantity, Result, Score, Task};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::work::{apart, ask_python};

type Shared = Arc<Py<PyAny>>;

fn bytes(numbers: impl IntoIterator<Item = f64>) -> Vec<u8> {
    numbers.into_iter().flat_map(f64::to_ne_bytes).collect()
}

#[derive(Clone)]
pub struct OwnLearner {
    adapter: Shared,
    name: String,
    is_prefit: bool,
    has_quantiles: bool,
    /// As JSON.
    task: Arc<str>,
    /// Of each training row, or empty.
    clusters: Vec<usize>,
}

impl OwnLearner {
    pub fn new(adapter: Bound<PyAny>) -> PyResult<Self> {
        Ok(Self {
            name: adapter.getattr("name")?.extract()?,
            is_prefit: adapter.getattr("is_prefit")?.extract()?,
            has_quantiles: adapter.getattr("has_quantiles")?.extract()?,
            adapter: Arc::new(adapter.unbind()),
            task: "".into(),
            clusters: Vec::new(),
        })
    }

    /// `labels` is 0 for a continuous outcome.
    fn learn(&self, x: ArrayView2<f64>, y: Vec<u8>, labels: usize, seed: u64) -> Result<Box<dyn Fitted>> {
        let (adapter, task, x) = (self.adapter.clone(), self.task.clone(), bytes(x.iter().copied()));
        let clusters = self.clusters.clone();
        let fitted = ask_python(move |py| adapter.call_method1(py, "fit", (&*task, x, y, labels, seed, clusters)))?;
        Ok(Box::new(OwnFitted(Arc::new(fitted))))
    }
}

impl Learner for OwnLearner {
    fn name(&self) -> &str {
        &self.name
    }

    fn fit(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, seed: u64) -> Result<Box<dyn Fitted>> {
        self.learn(x, bytes(y.iter().copied()), 0, seed)
    }

    fn fit_labels(&self, x: ArrayView2<f64>, y: ArrayView1<usize>, count: usize, seed: u64) -> Result<Box<dyn Fitted>> {
        self.learn(x, bytes(y.iter().map(|&label| label as f64)), count, seed)
    }

    fn for_task(&self, task: &Task) -> Option<Arc<dyn Learner>> {
        Some(Arc::new(Self { task: serde_json::to_string(task).expect("a task is plain data").into(), ..self.clone() }))
    }

    fn for_clusters(&self, clusters: &[usize]) -> Option<Arc<dyn Learner>> {
        Some(Arc::new(Self { clusters: clusters.into(), ..self.clone() }))
    }

    fn learns_means(&self) -> bool {
        !self.has_quantiles
    }

    fn is_prefit(&self) -> bool {
        self.is_prefit
    }

    fn score(&self) -> Score {
        if self.has_quantiles { Score::Cqr } else { Score::Residual }
    }
}

struct OwnFitted(Shared);

/// All that a model says of some rows: each label's chance, or the centre and perhaps a lower and an upper quantile.
struct Answers {
    model: Shared,
    x: Vec<u8>,
    values: Array2<f64>,
}

thread_local! {
    /// The library asks for one quantity after another, and the model need run only for the first.
    static LATEST: RefCell<Option<Answers>> = const { RefCell::new(None) };
    /// The models that `to_bytes` has come upon. The bytes hold only their positions, and so never any code.
    static FOUND: RefCell<Vec<Shared>> = const { RefCell::new(Vec::new()) };
}

impl OwnFitted {
    fn answers(&self, x: Vec<u8>, rows: usize) -> Result<Answers> {
        let (model, sent) = (self.0.clone(), x.clone());
        let values: Vec<f64> = ask_python(move |py| {
            let answer = model.bind(py).call_method1("predict", (sent, rows))?;
            Ok(answer.cast::<PyBytes>()?.as_bytes().as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect())
        })?;
        let values = Array2::from_shape_vec((values.len() / rows, rows), values).expect("the adapter checks shapes");
        Ok(Answers { model: self.0.clone(), x, values })
    }
}

impl Fitted for OwnFitted {
    fn centre(&self, _: ArrayView2<f64>) -> Array1<f64> {
        unreachable!("the library calls only predict")
    }

    fn predict(&self, x: ArrayView2<f64>, quantity: Quantity) -> Result<Option<Array1<f64>>> {
        let place = match quantity {
            Quantity::Centre => 0,
            Quantity::Quantile(level) => 1 + usize::from(level > 0.5),
            Quantity::Chance(label) => label,
            _ => return Ok(None),
        };
        let (rows, x) = (x.nrows(), bytes(x.iter().copied()));
        let is_same =
            |latest: &Answers| Arc::ptr_eq(&latest.model, &self.0) && latest.values.ncols() == rows && latest.x == x;
        let answers = match LATEST.take().filter(is_same) {
            Some(answers) => answers,
            None if rows == 0 => return Ok(Some(Array1::zeros(0))),
            None => self.answers(x, rows)?,
        };
        let values = answers.values.outer_iter().nth(place).map(|values| values.to_owned());
        LATEST.set(Some(answers));
        Ok(values)
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        FOUND.with_borrow_mut(|found| {
            found.push(self.0.clone());
            Ok((found.len() as u64 - 1).to_le_bytes().into())
        })
    }
}

/// A model's bytes, and the users' models in it, which are left to whichever pickler is at work.
pub type Packed = (Vec<u8>, Vec<Py<PyAny>>);

pub fn pack(py: Python, to_bytes: impl FnOnce() -> Result<Vec<u8>> + Send) -> Result<Packed> {
    let (bytes, found) = apart(py, || (to_bytes(), FOUND.take()));
    Ok((bytes?, found.iter().map(|model| model.clone_ref(py)).collect()))
}

/// Undoes [`Fitted::to_bytes`] for the models that [`pack`] set aside.
pub fn reviver(models: Vec<Py<PyAny>>) -> impl Fn(&[u8]) -> Result<Box<dyn Fitted>> {
    let models: Vec<Shared> = models.into_iter().map(Arc::new).collect();
    move |bytes| {
        let model = bytes.try_into().ok().and_then(|place| models.get(u64::from_le_bytes(place) as usize));
        let model = model.ok_or_else(|| Error::ModelFile("the pickle lacks one of its learners".into()))?;
        Ok(Box::new(OwnFitted(model.clone())) as Box<dyn Fitted>)
    }
}
