//! Data frames of polars, in and out. Its Arrow is another than ours, so they cross as Arrow's stream of bytes.

use std::io::Cursor;

use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use polars::prelude::{DataFrame, IpcReader, IpcWriter, SerReader, SerWriter};

use super::Table;
use crate::{Error, Result};

fn unconvertible(error: impl std::fmt::Display) -> Error {
    Error::Data(format!("the data frame cannot be converted: {error}"))
}

impl Table {
    /// A data frame's columns, with their types.
    pub fn from_polars(frame: &DataFrame) -> Result<Self> {
        let mut bytes = Vec::new();
        IpcWriter::new(&mut bytes).finish(&mut frame.clone()).map_err(unconvertible)?;
        let reader = FileReader::try_new(Cursor::new(bytes), None).map_err(unconvertible)?;
        let (schema, batches) = (reader.schema(), reader.collect::<std::result::Result<Vec<_>, _>>());
        Self::from_arrow(&schema, &batches.map_err(unconvertible)?)
    }

    /// The table as a data frame. A result's ids and kept columns have the types that they came with.
    pub fn to_polars(&self) -> Result<DataFrame> {
        let batch = self.to_arrow()?;
        let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).map_err(unconvertible)?;
        writer.write(&batch).map_err(unconvertible)?;
        IpcReader::new(Cursor::new(writer.into_inner().map_err(unconvertible)?)).finish().map_err(unconvertible)
    }
}
