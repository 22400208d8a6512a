//! The model file: a fixed header, then the model as deflated CBOR.
//!
//! The CBOR mirrors the serialized types, so a change to any of them is a new format version, and needs a
//! migration from the versions before it.

use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use xxhash_rust::xxh3::xxh3_64;

use crate::Model;
use crate::error::ensure;
use crate::staged::Staged;
use crate::{Error, Result};

const MAGIC: &[u8; 14] = b"conformal-ite\0";
const VERSION: u16 = 1;
/// The magic, the version, the payload's length and its checksum.
const HEADER: usize = MAGIC.len() + 2 + 8 + 8;

impl Model {
    /// The contents of a model file. A model with a custom learner has none.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut encoder = BufWriter::new(DeflateEncoder::new(Vec::new(), Compression::new(3)));
        // Writing to memory cannot fail, and a custom learner is the one part that is not serialized.
        let unsaved = || Error::ModelFile("a model with a custom learner cannot be saved".into());
        ciborium::into_writer(&(&self.header, &self.body), &mut encoder).map_err(|_| unsaved())?;
        let payload = encoder.into_inner().map_err(|_| unsaved())?.finish().map_err(|_| unsaved())?;
        Ok([
            MAGIC,
            &VERSION.to_le_bytes()[..],
            &(payload.len() as u64).to_le_bytes(),
            &xxh3_64(&payload).to_le_bytes(),
            &payload,
        ]
        .concat())
    }

    /// Opens the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ensure!(is_model(bytes), ModelFile, "this is not a conformal-ite model file; the fit command makes one");
        ensure!(bytes.len() >= HEADER, ModelFile, "the model file is truncated inside its header; copy it again");
        let (header, payload) = bytes.split_at(HEADER);
        let field = |at: usize, size: usize| {
            header[MAGIC.len() + at..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let (version, length, checksum) = (field(0, 2), field(2, 8), field(10, 8));
        ensure!(
            version <= VERSION.into(),
            ModelFile,
            "the model file has format {version}, but this release reads up to {VERSION}; upgrade conformal-ite"
        );
        ensure!(
            payload.len() as u64 >= length,
            ModelFile,
            "the model file is truncated: {} of {length} bytes follow its header; copy it again",
            payload.len()
        );
        let is_intact = version > 0 && payload.len() as u64 == length && xxh3_64(payload) == checksum;
        ensure!(
            is_intact,
            ModelFile,
            "the model file has been altered, since its checksum does not match; copy it again or refit"
        );
        ciborium::from_reader(BufReader::new(DeflateDecoder::new(payload)))
            .map(|(header, body)| Self { header, body })
            .map_err(|error| Error::ModelFile(format!("the model file cannot be decoded: {error}")))
    }

    /// Writes the model file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = Staged::create(path.as_ref())?;
        file.write_all(&self.to_bytes()?).map_err(|error| Error::io(path.as_ref(), error))?;
        file.commit()
    }

    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let mut read = || {
            let mut file = std::fs::File::open(path)?;
            (&mut file).take(HEADER as u64).read_to_end(&mut bytes)?;
            if is_model(&bytes) { file.read_to_end(&mut bytes) } else { Ok(0) }
        };
        read().map_err(|error| Error::io(path, error))?;
        Self::from_bytes(&bytes).map_err(|error| Error::ModelFile(format!("{}: {error}", path.display())))
    }
}

fn is_model(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().zip(MAGIC).all(|(byte, magic)| byte == magic)
}
