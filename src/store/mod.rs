//! The model file.

mod file;
