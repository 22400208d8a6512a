//! Tests through the public API and the binary. They form one program, so that it is linked once.

mod command_line;
mod coverage;
mod decisions;
mod designs;
mod diagnostics;
mod docs;
mod doses;
mod dropout;
mod estimates;
mod evaluation;
mod files;
mod hidden_confounding;
mod inputs;
mod invariance;
mod learners;
mod levels;
mod mangled;
mod model_file;
mod outputs;
mod panel_designs;
mod panel_files;
mod panels;
mod readout;
mod reports;
mod responders;
mod rules;
mod sharing;
mod simulated_designs;
mod stops;
mod studies;
#[path = "../../examples/support/mod.rs"]
mod support;
mod tables;
mod traps;
mod trials;
mod tutorial;
mod typed_files;
mod warnings;
mod within;
mod workspace;

/// Thousands of small studies spend a tenth of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
