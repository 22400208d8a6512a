//! A folder of Parquet files, as Spark, Dask and Arrow write one table.

use std::path::{Path, PathBuf};

use arrow_schema::{ArrowError, DataType, Field, FieldRef};

use super::decoding::guarded;
use super::parquet;
use crate::base::error::ensure;
use crate::base::words::{counted, list};
use crate::table::{Cells, Column, Stored, Table, clean};
use crate::{Error, Result};

/// Partitions nest no deeper than this.
const DEEPEST: usize = 16;

/// A file, and the columns that the folders above it stand for, such as `site=north`.
struct Fragment {
    path: PathBuf,
    keys: Vec<(String, String)>,
}

/// Orders names so that part 2 comes before part 10.
fn natural(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec())).collect()
}

/// A partition's value, which Hive escapes as in a URL.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend("%".bytes().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).replace("__HIVE_DEFAULT_PARTITION__", "")
}

fn find_parts(folder: &Path, keys: &[(String, String)], parts: &mut Vec<Fragment>) -> Result<()> {
    let entries = folder.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries: Vec<(String, PathBuf)> = (entries.map_err(|error| Error::io(folder, error))?.iter())
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
        .collect();
    entries.sort_by_cached_key(|(name, _)| natural(name));
    for (name, path) in entries {
        ensure!(
            !matches!(&*name, "_delta_log" | ".hoodie"),
            Data,
            "this is a Delta or Hudi table, whose files include deleted rows; write it out as plain Parquet"
        );
        match name.split_once('=').filter(|_| path.is_dir() && keys.len() < DEEPEST) {
            Some((key, value)) => find_parts(&path, &[keys, &[(unescaped(key), unescaped(value))]].concat(), parts)?,
            None if name.starts_with(['_', '.']) => {}
            None => {
                ensure!(
                    !path.is_dir(),
                    Data,
                    "the folder '{name}' in it is no partition, whose name would be like site=north"
                );
                parts.push(Fragment { path, keys: keys.to_vec() });
            }
        }
    }
    Ok(())
}

/// A type that holds the values of both.
fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    let scale = |kind: &DataType| match *kind {
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => Some(scale),
        _ => kind.is_integer().then_some(0),
    };
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (DataType::Timestamp(unit, zone), DataType::Timestamp(other, _)) => {
            Some(DataType::Timestamp(*unit.max(other), zone.clone()))
        }
        _ if a.is_signed_integer() && b.is_signed_integer() => Some(DataType::Int64),
        _ => match scale(a).zip(scale(b)) {
            Some((first, second)) => Some(DataType::Decimal128(38, first.max(second))),
            None => (a.is_numeric() && b.is_numeric()).then_some(DataType::Float64),
        },
    }
}

/// One column of every part. Writers type a part's column by its own values, so it may be all missing values in one, or
/// whole numbers in one and fractions in another.
fn joined(pieces: &[&Stored]) -> std::result::Result<Stored, ArrowError> {
    let filled: Vec<&Stored> =
        pieces.iter().copied().filter(|piece| piece.array.logical_null_count() < piece.array.len()).collect();
    let first = filled.first().unwrap_or(&pieces[0]);
    let plain = |data_type: DataType| FieldRef::new(Field::new("", data_type, true));
    let (field, data_type) = match filled.iter().find(|piece| piece.array.data_type() != first.array.data_type()) {
        None => {
            let field = match first.field.data_type() {
                DataType::Dictionary(_, values) => plain(DataType::Dictionary(DataType::Int32.into(), values.clone())),
                _ => first.field.clone(),
            };
            (field, first.array.data_type().clone())
        }
        Some(other) => {
            let common = filled
                .iter()
                .try_fold(first.array.data_type().clone(), |common, piece| wider(&common, piece.array.data_type()));
            let types = [first, other].map(|piece| piece.field.data_type().to_string()).join(" in one part and ");
            let common = common.ok_or_else(|| ArrowError::SchemaError(format!("it is {types} in another")))?;
            (plain(common.clone()), common)
        }
    };
    let cast = |piece: &&Stored| match piece.array.logical_null_count() {
        gaps if gaps == piece.array.len() => Ok(arrow_array::new_null_array(&data_type, gaps)),
        _ => arrow_cast::cast_with_options(
            &piece.array,
            &data_type,
            &arrow_cast::CastOptions { safe: false, ..Default::default() },
        ),
    };
    let order = first.order.clone().filter(|_| filled.iter().all(|piece| piece.order == first.order));
    Ok(Stored {
        order,
        ..Stored::joined(&field, &pieces.iter().map(cast).collect::<std::result::Result<Vec<_>, _>>()?)?
    })
}

pub(super) fn read(folder: &Path) -> Result<Table> {
    let (mut found, mut parts, mut others) = (Vec::new(), Vec::new(), Vec::new());
    find_parts(folder, &[], &mut found)?;
    for Fragment { path, keys } in found {
        let bytes = std::fs::read(&path).map_err(|error| Error::io(&path, error))?;
        let name = path.strip_prefix(folder).unwrap_or(&path).to_owned();
        if parquet::is_one(&bytes) || path.extension().is_some_and(|extension| extension == "parquet") {
            let table = guarded(|| parquet::read(bytes.into())).map_err(|error| error.in_file(&name))?;
            parts.push((name, keys, table));
        } else {
            others.push(name.display().to_string());
        }
    }
    let Some((first_name, first_keys, first)) = parts.first() else {
        return Err(Error::Data("this folder has no Parquet files; name one file".into()));
    };
    let mut whole = Table::new(parts.iter().map(|(.., table)| table.rows).sum());
    let mut names = first.names.clone();
    for (part, keys, table) in &parts {
        ensure!(
            keys.iter().map(|key| &key.0).eq(first_keys.iter().map(|key| &key.0)),
            Data,
            "{} and {} are not partitioned alike, so they are not parts of one table",
            first_name.display(),
            part.display()
        );
        if table.names != first.names {
            let further = Vec::from_iter(table.names.iter().filter(|name| !names.contains(name)).cloned());
            names.extend(further);
        }
    }
    for (j, name) in names.iter().enumerate() {
        let pieces = parts.iter().map(|(part, _, table)| {
            let own = if table.names.get(j) == Some(name) {
                Some(j)
            } else {
                table.names.iter().position(|other| other == name)
            };
            let lacks = || {
                Column::Unreadable(format!("{} lacks it, since the parts do not have the same columns", part.display()))
            };
            let column = &table.columns[own.ok_or_else(lacks)?];
            column.stored().ok_or_else(|| column.clone())
        });
        whole.push(
            name,
            pieces
                .collect::<std::result::Result<Vec<_>, _>>()
                .map_or_else(|column| column, |pieces| joined(&pieces).into()),
        );
    }
    whole.origin.index.clone_from(&first.origin.index);
    for (k, (key, _)) in first_keys.iter().enumerate().filter(|(_, (key, _))| !first.has(key)) {
        let mut cells = Cells::default();
        for (_, keys, table) in &parts {
            (0..table.rows).try_for_each(|_| cells.push(clean(&keys[k].1)))?;
        }
        whole.push(key, cells.into());
    }
    whole.origin.notes.push(format!("read {}", counted(parts.len(), "Parquet file")));
    whole
        .origin
        .notes
        .extend((!others.is_empty()).then(|| format!("left out {}, which is not Parquet", list(&others, 3))));
    Ok(whole)
}
