//! Tables in and out through the Arrow C stream interface.

use std::ffi::CStr;
use std::path::PathBuf;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use conformal_ite::jobs::Source;
use conformal_ite::table;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::{DataError, exception};

const STREAM: &CStr = c"arrow_array_stream";

/// A path, or anything with `__arrow_c_stream__`.
pub struct Input(pub Source);

impl<'a, 'py> FromPyObject<'a, 'py> for Input {
    type Error = PyErr;

    fn extract(input: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(match input.extract::<PathBuf>() {
            Ok(path) => Source::File(path),
            Err(_) => import(&input)?.into(),
        }))
    }
}

pub fn import(frame: &Bound<PyAny>) -> PyResult<table::Table> {
    let unreadable = |error: ArrowError| DataError::new_err(format!("the frame cannot be read: {error}"));
    let capsule = frame.call_method0("__arrow_c_stream__")?;
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(STREAM))?;
    #[allow(unsafe_code)]
    // SAFETY: by Arrow's protocol a capsule of this name holds a valid stream, and no one else has this capsule. The
    // stream is moved out and marked as released, so that the capsule's destructor leaves it alone.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    frame.py().detach(|| {
        let reader = RecordBatchStreamReader::try_new(stream).map_err(unreadable)?;
        let (schema, batches) = (reader.schema(), reader.collect::<Result<Vec<_>, _>>().map_err(unreadable)?);
        table::Table::from_arrow(&schema, &batches).map_err(exception)
    })
}

/// A column's values as the library spells them in labels.
#[pyfunction]
pub fn spelled(frame: Bound<PyAny>, column: &str) -> PyResult<Vec<Option<String>>> {
    import(&frame)?.text(column).map_err(exception)
}

/// A table that the library made.
#[pyclass(frozen)]
pub struct Table(pub table::Table);

#[pymethods]
impl Table {
    /// The protocol allows a producer to ignore the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batch: RecordBatch = self.0.to_arrow().map_err(exception)?;
        let reader = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
    }

    fn write(&self, py: Python, path: PathBuf) -> PyResult<()> {
        let table = self.0.clone();
        crate::work::Runner::default().run(py, move |_| conformal_ite::io::write_table(path, &table))
    }
}
