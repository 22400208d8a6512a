//! The model file: a fixed header, then the model as deflated CBOR.

use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use xxhash_rust::xxh3::xxh3_64;

use super::convert::Store;
use super::models::{Body, Header};
use crate::base::error::ensure;
use crate::base::staged::Staged;
use crate::{Error, Fitted, Imputer, Model, Result};

const MAGIC: &[u8; 14] = b"conformal-ite\0";
const VERSION: u16 = 4;
/// The magic, the version, the payload's length and its checksum.
const HEADER: usize = MAGIC.len() + 2 + 8 + 8;

impl Model {
    /// The contents of a model file. A model with a custom learner has none, unless [`Fitted::to_bytes`] gives some.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&(self.header.store()?, self.body.store()?))
    }

    /// Opens the contents of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with(bytes, |_| {
            Err(Error::ModelFile("the model has a custom learner, which only the program that made it can open".into()))
        })
    }

    /// Opens a model with custom learners. `revive` undoes [`Fitted::to_bytes`].
    pub fn from_bytes_with(bytes: &[u8], revive: impl Fn(&[u8]) -> Result<Box<dyn Fitted>>) -> Result<Self> {
        let (header, body): (Header, Body) = decode(bytes)?;
        let body = Store::open(body, &revive)?;
        Ok(Self { header: Store::open(header.with_premises(&body)?, &revive)?, body })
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

impl Imputer {
    /// Its bytes, to send to another process that runs the same version.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&self.store()?)
    }

    /// Undoes [`to_bytes`](Self::to_bytes). `revive` undoes [`Fitted::to_bytes`], for any custom learner.
    pub fn from_bytes(bytes: &[u8], revive: impl Fn(&[u8]) -> Result<Box<dyn Fitted>>) -> Result<Self> {
        Self::open(decode(bytes)?, &revive)
    }
}

fn encode(records: &impl serde::Serialize) -> Result<Vec<u8>> {
    let encode = || -> std::io::Result<Vec<u8>> {
        let mut encoder = BufWriter::new(DeflateEncoder::new(Vec::new(), Compression::new(3)));
        ciborium::into_writer(records, &mut encoder).map_err(std::io::Error::other)?;
        encoder.into_inner()?.finish()
    };
    let payload = encode().map_err(|error| Error::ModelFile(format!("the model cannot be encoded: {error}")))?;
    Ok([
        MAGIC,
        &VERSION.to_le_bytes()[..],
        &(payload.len() as u64).to_le_bytes(),
        &xxh3_64(&payload).to_le_bytes(),
        &payload,
    ]
    .concat())
}

fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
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
        .map_err(|error| Error::ModelFile(format!("the model file cannot be decoded: {error}")))
}

fn is_model(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().zip(MAGIC).all(|(byte, magic)| byte == magic)
}
