//! Results for people. A result becomes a list of sections, which is then set as text or as a page.

mod answers;
mod checks;
mod comparison;
mod contrast;
mod details;
mod doses;
mod evaluation;
mod individuals;
mod outcomes;
mod overview;
#[cfg(feature = "io")]
mod page;
mod panel;
mod rules;
mod section;
mod study;
mod summary;
mod text;
mod trials;
mod within;
mod wording;
