//! The commands and their own flags.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand};

use super::flags::{
    DecisionFlags, DialectFlags, LevelFlags, MethodFlags, OutputFlags, StudyFlags, TermFlags, WeightFlags, choice,
};
use crate::results::WarningKind;
use crate::simulate::{Scenario, Simulation};
use crate::{GroupTraining, IteMethod, Population, Score, Sign};

/// Intervals for the effect of a treatment on each subject, with a coverage guarantee.
#[derive(Parser)]
#[command(name = "conformal-ite", version, max_term_width = 110)]
#[command(
    before_help = "Example: conformal-ite analyze study.csv --treatment treat --outcome income --output effects.csv"
)]
#[command(after_help = "Exit status: 0 done, 1 bad data or I/O, 2 bad usage.")]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Threads to use; results never depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "Running")]
    pub threads: Option<u16>,
    /// Leave out the summary and the progress bar; warnings still show
    #[arg(long, short, global = true, help_heading = "Running")]
    pub quiet: bool,
    /// Show the whole summary: the method, the checks and every claim
    #[arg(long, short, global = true, conflicts_with = "quiet", help_heading = "Running")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// An interval for the effect on every subject of a study
    #[command(
        before_help = "Example: conformal-ite analyze trial.csv --treatment treat --outcome income --propensity 0.5 --output effects.csv"
    )]
    Analyze(Box<Analyze>),
    /// Learn and calibrate a model for new subjects, and save it
    #[command(
        before_help = "Example: conformal-ite fit trial.csv --treatment treat --outcome income --model trial.model"
    )]
    Fit(Box<Fit>),
    /// Intervals for subjects who have neither outcome yet
    #[command(
        before_help = "Example: conformal-ite predict trial.model patients.csv --id patient --output effects.csv"
    )]
    Predict(Box<Predict>),
    /// Judge a saved model on new rows that have outcomes
    #[command(
        before_help = "Example: conformal-ite evaluate trial.model next-trial.csv --propensity 0.5 --report check.html"
    )]
    Evaluate(Box<Evaluate>),
    /// An interval for the effect on each unit that is seen before and after its treatment
    #[command(
        before_help = "Example: conformal-ite panel sales.csv --unit store --time week --outcome sales --treatment promoted --report test.html"
    )]
    Panel(Box<super::panel::Panel>),
    /// Repeat a study with known truth; report coverage and width by method
    #[command(
        before_help = "Example: conformal-ite simulate --scenario both-noisy --methods effects,oracle --report simulation.html"
    )]
    Simulate(Box<Simulate>),
    /// Write one synthetic study
    #[command(
        before_help = "Example: conformal-ite generate --scenario randomized --rows 2000 --output study.csv --truth truth.csv"
    )]
    Generate(Generate),
    /// Calibrate predictions that some other model made
    #[command(
        before_help = "Example: conformal-ite calibrate held-out.csv new.csv --outcome price --lower q05 --upper q95"
    )]
    Calibrate(Box<Calibrate>),
    /// Print a script that completes commands and flags in your shell
    #[command(
        before_help = "Example: conformal-ite completions bash > ~/.local/share/bash-completion/completions/conformal-ite"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Groups")]
pub(super) struct GroupFlags {
    /// Cover each group of this column separately
    #[arg(long, value_name = "COL")]
    pub group: Option<String>,
    /// Whether the groups share their models [default: joint]
    #[arg(long, value_name = "HOW", value_parser = choice::<GroupTraining>(), requires = "group")]
    pub group_training: Option<GroupTraining>,
}

#[derive(Args)]
#[command(mut_arg("treatment", |arg| arg.required(true)), mut_arg("outcome", |arg| arg.required(true)))]
pub(super) struct Analyze {
    /// The study: delimited text, gzip, zstd, Parquet or a folder of it, Feather, xlsx or Stata; - for standard input
    pub study: PathBuf,
    #[command(flatten)]
    pub roles: StudyFlags,
    #[command(flatten)]
    pub outputs: OutputFlags,
    #[command(flatten)]
    pub level: LevelFlags,
    #[command(flatten)]
    pub method: MethodFlags,
    #[command(flatten)]
    pub groups: GroupFlags,
    #[command(flatten)]
    pub decisions: DecisionFlags,
    /// Give each subject the smallest --gamma that would explain their result away
    #[arg(long, help_heading = "Who responded")]
    pub gamma_values: bool,
    /// Select the treated subjects whose effect has this sign
    #[arg(long, value_name = "SIGN", value_parser = choice::<Sign>(), help_heading = "Who responded")]
    pub select: Option<Sign>,
    /// The false discovery rate of that selection [default: 0.1]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true, help_heading = "Who responded")]
    pub fdr: Option<f64>,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

#[derive(Args)]
#[command(mut_arg("treatment", |arg| arg.required_unless_present("no_treatment")), mut_arg("outcome", |arg| arg.required(true)))]
#[command(mut_arg("output", |arg| arg.hide(true)))]
pub(super) struct Fit {
    /// The study: delimited text, gzip, zstd, Parquet or a folder of it, Feather, xlsx or Stata; - for standard input
    pub study: PathBuf,
    /// Where to save the model
    #[arg(long, value_name = "FILE")]
    pub model: PathBuf,
    #[command(flatten)]
    pub roles: StudyFlags,
    /// How to bound a new subject's effect
    #[arg(long, value_name = "METHOD", value_parser = choice::<IteMethod>(), default_value_t, help_heading = "New subjects")]
    pub ite_method: IteMethod,
    /// For the correlated method: a lower bound on the correlation of the two outcomes
    #[arg(long, value_name = "R", allow_negative_numbers = true, help_heading = "New subjects")]
    pub rho: Option<f64>,
    /// Whom the new subjects resemble
    #[arg(long, value_name = "WHO", value_parser = choice::<Population>(), default_value_t, help_heading = "New subjects")]
    pub population: Population,
    /// Covariates of rows like those to come; intervals, averages and the rule are then for people like them
    #[arg(long, value_name = "FILE", help_heading = "New subjects")]
    pub target: Option<PathBuf>,
    /// Predict the outcome itself; the file has no treatment
    #[arg(long, conflicts_with_all = ["treatment", "treated", "control", "propensity", "strata"], help_heading = "Plain prediction")]
    pub no_treatment: bool,
    #[command(flatten)]
    pub outputs: OutputFlags,
    #[command(flatten)]
    pub level: LevelFlags,
    #[command(flatten)]
    pub method: MethodFlags,
    #[command(flatten)]
    pub groups: GroupFlags,
    #[command(flatten)]
    pub decisions: DecisionFlags,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

#[derive(Args)]
pub(super) struct Predict {
    /// A model that fit or calibrate saved
    pub model: PathBuf,
    /// The new rows; columns are matched by name, and extra ones are ignored
    pub new: PathBuf,
    /// Another miss rate, from the saved scores [default: the model's own]
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    pub alpha: Option<f64>,
    /// Findings that you have looked into; they no longer stop the run
    #[arg(long, value_name = "KIND,KIND", value_delimiter = ',', value_parser = choice::<WarningKind>(), hide_possible_values = true)]
    pub accept: Vec<WarningKind>,
    /// A column to copy to the output as written
    #[arg(long, value_name = "COL")]
    pub id: Option<String>,
    /// Columns of the new rows to copy to the output with their types
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub keep: Vec<String>,
    #[command(flatten)]
    pub terms: TermFlags,
    #[command(flatten)]
    pub outputs: OutputFlags,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

#[derive(Args)]
#[command(mut_arg("output", |arg| arg.hide(true)), mut_arg("keep", |arg| arg.hide(true)))]
#[command(
    after_help = "The treatment, the outcome, their labels, the covariates and the groups are the model's unless you name others. State these rows' own design."
)]
pub(super) struct Evaluate {
    /// A model that fit or calibrate saved
    pub model: PathBuf,
    /// New rows with outcomes, which the model has never seen
    pub study: PathBuf,
    /// Show the coverage in each group of this column
    #[arg(long, value_name = "COL")]
    pub group: Option<String>,
    /// The average effect in each level of these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub by: Vec<String>,
    /// The level of every estimate's limits
    #[arg(long, value_name = "LEVEL", default_value_t = crate::Settings::default().confidence, allow_negative_numbers = true)]
    pub confidence: f64,
    /// Fixes the result
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The given column of propensities or weights is an estimate
    #[arg(long)]
    pub estimated: bool,
    /// Findings that you have looked into; they no longer stop the run
    #[arg(long, value_name = "KIND,KIND", value_delimiter = ',', value_parser = choice::<WarningKind>(), hide_possible_values = true)]
    pub accept: Vec<WarningKind>,
    #[command(flatten)]
    pub roles: StudyFlags,
    #[command(flatten)]
    pub weights: WeightFlags,
    #[command(flatten)]
    pub terms: TermFlags,
    #[command(flatten)]
    pub outputs: OutputFlags,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The scenario")]
pub(super) struct ScenarioFlags {
    /// How studies are drawn
    #[arg(long, value_name = "NAME", value_parser = choice::<Scenario>(), default_value_t)]
    pub scenario: Scenario,
    /// Subjects in a study [default: 1000], or units in a panel [default: 60]
    #[arg(long, value_name = "N")]
    pub rows: Option<usize>,
    /// Covariates, or a panel's periods [default: the scenario's own]
    #[arg(long, value_name = "N")]
    pub dim: Option<usize>,
    /// The correlation between the two arms' noise [default: 0]
    #[arg(long, value_name = "R", allow_negative_numbers = true)]
    pub noise_correlation: Option<f64>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("of_a_study").multiple(true).requires("like").conflicts_with("scenario").args([
    "treatment", "outcome", "treated", "control", "covariates", "exclude", "categorical", "id", "propensity", "strata",
    "outcome_range", "outcome_type", "event", "separator", "decimal", "date_order", "encoding", "na", "sheet",
    "order", "cluster", "status", "horizon", "weight", "arms", "keep", "not_na", "skip_rows", "exact_labels",
    "censored", "competing", "received",
])))]
pub(super) struct Simulate {
    #[command(flatten)]
    pub scenario: ScenarioFlags,
    /// Imitate this study in place of a scenario; describe it with --treatment, --outcome and so on
    #[arg(long, value_name = "STUDY", conflicts_with_all = ["scenario", "dim"], requires_all = ["treatment", "outcome"])]
    pub like: Option<PathBuf>,
    /// With --like: also give the power for an average effect of this size, and the effect that can be detected
    #[arg(long, value_name = "D", allow_negative_numbers = true, requires = "like")]
    pub effect: Option<f64>,
    /// Studies to draw
    #[arg(long, value_name = "N", default_value_t = Simulation::default().reps, help_heading = "The comparison")]
    pub reps: usize,
    /// New subjects on whom each study's intervals are tried
    #[arg(long, value_name = "N", default_value_t = Simulation::default().test_rows, help_heading = "The comparison")]
    pub test_rows: usize,
    /// LEARNER-SCORE pairs such as forest-cqr; auto, naive, nested-exact, nested-inexact, correlated; analyze;
    /// oracle, unweighted, causal-forest, x-learner, bart-posterior; or the sets paper, learners, effects. A
    /// conformal method with -no-design after its name ignores clusters, censoring and the like
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "The comparison")]
    pub methods: Vec<String>,
    /// Give the methods the true propensity
    #[arg(long, help_heading = "The comparison")]
    pub known_propensity: bool,
    /// The correlation that the correlated method is told [default: the true one]
    #[arg(long, value_name = "R", allow_negative_numbers = true, help_heading = "The comparison")]
    pub rho: Option<f64>,
    #[command(flatten)]
    pub outputs: OutputFlags,
    #[command(flatten)]
    pub level: LevelFlags,
    #[command(flatten)]
    pub method: MethodFlags,
    #[command(flatten)]
    pub roles: StudyFlags,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

#[derive(Args)]
pub(super) struct Generate {
    #[command(flatten)]
    pub scenario: ScenarioFlags,
    /// Fixes the draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Where to write the study [default: standard output]
    #[arg(long, short, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Where to write each subject's propensity, both outcomes and effect
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub truth: Option<PathBuf>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("predictions").required(true).args(["estimate", "lower", "probabilities"])))]
pub(super) struct Calibrate {
    /// Rows with an outcome and predictions, which the other model has never seen
    pub calibration: PathBuf,
    /// Rows with predictions only
    pub new: PathBuf,
    /// The observed outcome
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub outcome: String,
    /// Point predictions
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub estimate: Option<String>,
    /// The predicted size of their errors
    #[arg(long, value_name = "COL", conflicts_with_all = ["lower", "probabilities"], help_heading = "Columns")]
    pub spread: Option<String>,
    /// A lower quantile
    #[arg(long, value_name = "COL", requires = "upper", help_heading = "Columns")]
    pub lower: Option<String>,
    /// An upper quantile
    #[arg(long, value_name = "COL", conflicts_with_all = ["estimate", "probabilities"], help_heading = "Columns")]
    pub upper: Option<String>,
    /// Class probabilities, in columns named by their labels; under a glob such as 'p_*', the label follows the prefix
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Columns")]
    pub probabilities: Vec<String>,
    /// Known weights of a covariate shift, in both files
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub weight: Option<String>,
    /// Cover each group of this column separately
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub group: Option<String>,
    /// Calibration rows with one value of this column are dependent
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub cluster: Option<String>,
    /// A column of the new rows to copy to the output as written
    #[arg(long, value_name = "COL", help_heading = "Columns")]
    pub id: Option<String>,
    /// Columns of the new rows to copy to the output with their types
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Columns")]
    pub keep: Vec<String>,
    /// Values that the outcome cannot leave, such as 0,inf
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true, value_parser = super::flags::range, help_heading = "Columns")]
    pub outcome_range: Option<(f64, f64)>,
    #[command(flatten)]
    pub level: LevelFlags,
    /// For class probabilities, threshold or adaptive; otherwise the columns decide
    #[arg(long, value_parser = choice::<Score>(), default_value_t)]
    pub score: Score,
    #[command(flatten)]
    pub outputs: OutputFlags,
    /// Also save the calibration, for predict
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    #[command(flatten)]
    pub dialect: DialectFlags,
}
