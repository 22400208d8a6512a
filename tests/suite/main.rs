//! Tests through the public API and the binary. They form one program, so that it is linked once.

mod command_line;
mod coverage;
mod diagnostics;
mod docs;
mod files;
mod hidden_confounding;
mod invariance;
mod learners;
mod mangled;
mod model_file;
mod outputs;
mod released;
mod responders;
mod studies;
#[path = "../../examples/support/mod.rs"]
mod support;
mod tables;
mod typed_files;
mod workspace;
