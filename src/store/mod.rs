//! The model file, and the schema of what it holds.
//!
//! The records in this folder are the format. The working types only convert to and from them, and are free to
//! change. What a released format has is frozen: a record's fields and variants keep their names, types and
//! meanings for good. A later format only adds variants, or fields with a default, and marks each with its number.

mod calibration;
mod convert;
mod design;
mod doses;
mod file;
mod forests;
mod learners;
mod models;
mod rules;
mod values;
