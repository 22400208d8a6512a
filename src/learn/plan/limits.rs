//! The most rows that a step looks at, which keep its cost flat, and the fewest with which it is tried.

/// Models are compared and weighted on this many held-out rows.
pub(crate) const TRIAL_ROWS: usize = 20_000;
/// The centres of the intervals' learners are weighted on this many, and products and repeated rows are sought on as many.
pub(crate) const SEARCH_ROWS: usize = 5000;
/// The price of the shortest score is tuned on this many.
pub(crate) const TUNING_ROWS: usize = 8000;
/// BART's chains learn from this many, and a covariate's bins are placed on as many.
pub(crate) const CHAIN_ROWS: usize = 30_000;
/// A boosted tree, or a tree of a distribution, grows on this many.
pub(crate) const TREE_ROWS: usize = 40_000;
/// A tree of a mean grows on this many.
pub(crate) const MEAN_TREE_ROWS: usize = 12_000;
/// A model of a mean, or of the shape of an error, learns from this many.
pub(crate) const MEAN_ROWS: usize = 40_000;
/// A network or a forest of the outcome learns from this many, and a test or a quantile looks at as many.
pub(crate) const SAMPLE_ROWS: usize = 100_000;
/// A model of a chance learns from this many.
pub(crate) const CHANCE_ROWS: usize = 150_000;
/// A rule's threshold is set on this many subjects.
pub(crate) const SUBJECT_ROWS: usize = 10_000;
/// A warning about values, dropout or follow-up looks at this many.
pub(crate) const CHECKED_ROWS: usize = 20_000;
/// A search for leaks looks at this many.
pub(crate) const PROBED_ROWS: usize = 3000;
/// Models are moved to one level on this many.
pub(crate) const COMMON_ROWS: usize = 64;
/// The method for new subjects is chosen on this many.
pub(crate) const CHOICE_ROWS: usize = 2000;

/// With fewer, a learner predicts a constant.
pub(crate) const FEWEST_TO_LEARN: usize = 8;
/// With fewer, no columns are derived.
pub(crate) const FEWEST_TO_DERIVE: usize = 40;
/// With fewer missing outcomes in an arm, nothing can be learned of who drops out.
pub(crate) const FEWEST_DROPOUTS: usize = 10;
/// Missing outcomes are looked into from this share.
pub(crate) const NOTABLY_MISSING: f64 = 0.05;
/// An average needs this many complete rows in each arm.
pub(crate) const FEWEST_TO_AVERAGE: usize = 5;
/// Where more than this share of a population have no one like them in an arm, its average effect is not identified.
pub(crate) const UNIDENTIFIED: f64 = 0.1;
/// Arms are compared within clusters if those that hold both have this share of the rows.
pub(crate) const MIXED: f64 = 0.9;
/// A test of variation needs this many independent rows in each arm.
pub(crate) const FEWEST_TO_TEST: usize = 15;
