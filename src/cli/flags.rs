//! Flags that several commands share, and the library's values that they stand for.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::base::choice::Choice;
use crate::results::WarningKind;
use crate::table::{DateOrder, Decimal, Dialect, Roles, decimal, separator};
use crate::{
    Better, Calibration, CensoringModel, Dropout, LabelCoverage, LearnerKind, OutcomeType, PropensityModel, RuleKind,
    Score, Settings, Side, Terms,
};

pub(super) fn choice<C: Choice>() -> impl TypedValueParser<Value = C> {
    PossibleValuesParser::new(C::names()).try_map(|name| crate::base::choice::parse(&name))
}

pub(super) fn range(text: &str) -> Result<(f64, f64), &'static str> {
    let ends = text.split_once(',').and_then(|(lower, upper)| lower.trim().parse().ok().zip(upper.trim().parse().ok()));
    ends.ok_or("give two numbers, such as 0,inf or -50,50")
}

#[derive(Args)]
#[command(next_help_heading = "The study")]
pub(super) struct StudyFlags {
    /// The column of the treatment
    #[arg(long, value_name = "COL")]
    treatment: Option<String>,
    /// The column of the outcome
    #[arg(long, value_name = "COL")]
    outcome: Option<String>,
    /// The treated arm's label; not needed for 0/1, true/false, yes/no or treated/control
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    treated: Option<String>,
    /// The control arm's label; with more than two arms, give both
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    control: Option<String>,
    /// Names, globs (x*) or ranges (age:income) [default: every column with no other role]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    covariates: Vec<String>,
    /// Columns that are no covariates, such as anything measured after treatment
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Covariates whose numbers are codes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,
    /// A column to copy to the output as written
    #[arg(long, value_name = "COL")]
    id: Option<String>,
    /// Columns to copy to the output with their types; no covariates unless listed
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// The chance of treatment, if the design fixes it [default: estimated]
    #[arg(long, value_name = "COL|NUMBER", allow_negative_numbers = true, conflicts_with_all = ["propensity_model", "propensity_clip"])]
    propensity: Option<String>,
    /// Blocks within which the treatment was randomized; not the strata of a survey
    #[arg(long, value_name = "COL", conflicts_with_all = ["propensity_model", "propensity_clip"])]
    strata: Option<String>,
    /// Values that the outcome cannot leave, such as 0,inf
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true, value_parser = range)]
    outcome_range: Option<(f64, f64)>,
    /// By default two values are binary, and other text is classes
    #[arg(long, value_name = "TYPE", value_parser = choice::<OutcomeType>())]
    outcome_type: Option<OutcomeType>,
    /// The event, in a binary outcome or in --status; not needed for 0/1, true/false or yes/no
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    event: Option<String>,
    /// An ordinal outcome's levels, lowest first; numbers need none
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    order: Vec<String>,
    /// Rows with one value of this column are dependent: a school, a village, one patient's visits
    #[arg(long, value_name = "COL", help_heading = "The design")]
    cluster: Option<String>,
    /// The outcome is a follow-up time, which ended in the event (1) or was censored (0)
    #[arg(long, value_name = "COL", help_heading = "The design")]
    status: Option<String>,
    /// With --status: results are about the time to the event, or this if it is less
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = "The design")]
    horizon: Option<f64>,
    /// The values of --status that mean censoring; by default the one that is left over
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_negative_numbers = true, help_heading = "The design")]
    censored: Vec<String>,
    /// Those that mean another event, after which --event cannot happen
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_negative_numbers = true, help_heading = "The design")]
    competing: Vec<String>,
    /// The treatment that was taken, where --treatment is the one assigned
    #[arg(long, value_name = "COL", help_heading = "The design")]
    received: Option<String>,
    /// Survey weights; with --no-treatment, the known weights of a covariate shift, which new rows need too
    #[arg(long, value_name = "COL", help_heading = "The design")]
    weight: Option<String>,
    /// Compare each of these arms, or all, with --control; a known --propensity is then A=0.25,B=0.25,C=0.5
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_negative_numbers = true, help_heading = "The design")]
    arms: Vec<String>,
}

impl StudyFlags {
    pub fn roles(self) -> Roles {
        Roles {
            treatment: self.treatment.unwrap_or_default(),
            outcome: self.outcome.unwrap_or_default(),
            treated: self.treated,
            control: self.control,
            covariates: self.covariates,
            exclude: self.exclude,
            categorical: self.categorical,
            id: self.id,
            keep: self.keep,
            propensity: self.propensity,
            strata: self.strata,
            outcome_range: self.outcome_range,
            outcome_type: self.outcome_type.unwrap_or_default(),
            event: self.event,
            order: self.order,
            cluster: self.cluster,
            status: self.status,
            horizon: self.horizon,
            censored: self.censored,
            competing: self.competing,
            received: self.received,
            weight: self.weight,
            arms: self.arms,
            ..Roles::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Ambiguous files")]
pub(super) struct DialectFlags {
    /// The character between cells, or tab or space
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<u8>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK", value_parser = decimal)]
    decimal: Option<Decimal>,
    /// How to read 01/02/2024
    #[arg(long, value_name = "ORDER", value_parser = choice::<DateOrder>())]
    date_order: Option<DateOrder>,
    /// For text that is neither UTF-8 nor marked, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Further spellings of a gap, such as -99,unknown
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    na: Vec<String>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Usual spellings of a gap that are labels here, such as NA
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    not_na: Vec<String>,
    /// Rows to skip directly under the header, such as units
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
    /// Keep labels apart that differ in letter case, such as AA and Aa
    #[arg(long)]
    exact_labels: bool,
}

impl DialectFlags {
    pub fn dialect(self) -> Dialect {
        Dialect {
            separator: self.separator,
            decimal: self.decimal.unwrap_or_default(),
            date_order: self.date_order.unwrap_or_default(),
            encoding: self.encoding,
            na: self.na,
            sheet: self.sheet,
            not_na: self.not_na,
            skip_rows: self.skip_rows.unwrap_or_default(),
            exact_labels: self.exact_labels,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputFlags {
    /// The table: CSV, or by extension .parquet or .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The summary as JSON
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// The summary as a page with plots
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "The method")]
pub(super) struct LevelFlags {
    /// The allowed miss rate
    #[arg(long, value_name = "RATE", default_value_t = Settings::default().alpha, allow_negative_numbers = true)]
    alpha: f64,
    /// Which bounds are finite
    #[arg(long, value_parser = choice::<Side>(), default_value_t)]
    side: Side,
    /// Fixes the result
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u64,
    /// each also covers within every true label; auto takes it for a rare binary event
    #[arg(long, value_name = "HOW", value_parser = choice::<LabelCoverage>(), default_value_t)]
    label_coverage: LabelCoverage,
    /// The given column of propensities or weights is an estimate, so the claim is approximate
    #[arg(long)]
    estimated: bool,
    /// Findings that you have looked into; they no longer stop the run
    #[arg(long, value_name = "KIND,KIND", value_delimiter = ',', value_parser = choice::<WarningKind>(), hide_possible_values = true)]
    accept: Vec<WarningKind>,
}

impl LevelFlags {
    pub fn settings(&self, progress: crate::Progress) -> Settings {
        let Self { alpha, side, seed, label_coverage, estimated, .. } = *self;
        Settings {
            alpha,
            side,
            seed,
            label_coverage,
            estimated,
            accept: self.accept.clone(),
            progress,
            ..Settings::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "The method")]
pub(super) struct MethodFlags {
    /// The learner of the outcome; auto blends several
    #[arg(long, value_parser = choice::<LearnerKind>(), default_value_t)]
    learner: LearnerKind,
    /// The conformal score; threshold is for discrete outcomes
    #[arg(long, value_parser = choice::<Score>(), default_value_t)]
    score: Score,
    /// auto is cv-plus for an arm under 2,500 rows, else split
    #[arg(long, value_name = "SCHEME", value_parser = choice::<Calibration>(), default_value_t)]
    calibration: Calibration,
    /// The share of rows that train under split calibration [default: 0.75]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    train_fraction: Option<f64>,
    /// Folds of cv-plus [default: 10 up to 500 rows in an arm, falling to 4 from 1,000]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// Several splits that vote, each at half the miss rate
    #[arg(long, value_name = "N")]
    splits: Option<usize>,
    /// Fix the linear learner's penalty
    #[arg(long, value_name = "L", allow_negative_numbers = true)]
    penalty: Option<f64>,
    /// Withstand a hidden confounder that moves the odds of treatment by this factor
    #[arg(long, value_name = "FACTOR", default_value_t = Settings::default().gamma, allow_negative_numbers = true)]
    gamma: f64,
    #[command(flatten)]
    weights: WeightFlags,
}

impl MethodFlags {
    pub fn settings(self, base: Settings) -> Settings {
        let Self { learner, score, calibration, train_fraction, folds, splits, penalty, gamma, weights } = self;
        Settings {
            learner,
            score,
            calibration,
            train_fraction,
            folds,
            splits,
            penalty,
            gamma,
            ..weights.settings(base)
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "The method")]
pub(super) struct WeightFlags {
    /// How to estimate the propensity; auto takes the simplest that comes near the least held-out log loss
    #[arg(long, value_name = "MODEL", value_parser = choice::<PropensityModel>(), default_value_t)]
    propensity_model: PropensityModel,
    /// Keep estimated propensities this far from 0 and 1 [default: 0.01, or less if an arm is rare]
    #[arg(long, value_name = "MARGIN", allow_negative_numbers = true)]
    propensity_clip: Option<f64>,
    /// Whether missing outcomes are weighted for
    #[arg(long, value_name = "HOW", value_parser = choice::<Dropout>(), default_value_t, help_heading = "The design")]
    dropout: Dropout,
    /// With --status: whether the covariates may predict censoring
    #[arg(long, value_name = "HOW", value_parser = choice::<CensoringModel>(), default_value_t, help_heading = "The design")]
    censoring_model: CensoringModel,
}

impl WeightFlags {
    pub fn settings(self, base: Settings) -> Settings {
        let Self { propensity_model, propensity_clip, dropout, censoring_model } = self;
        Settings { propensity_model, propensity_clip, dropout, censoring_model, ..base }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Decisions")]
pub(super) struct DecisionFlags {
    /// The average effect in each level of these columns; numbers are cut at their quartiles
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub by: Vec<String>,
    /// An effect counts only beyond this, in either direction [default: 0]
    #[arg(long, value_name = "D", allow_negative_numbers = true)]
    margin: Option<f64>,
    /// Which way is good; asks for a rule for whom to treat
    #[arg(long, value_name = "WAY", value_parser = choice::<Better>())]
    better: Option<Better>,
    #[command(flatten)]
    pub terms: TermFlags,
    /// tree is a rule of at most two questions
    #[arg(long, value_name = "KIND", value_parser = choice::<RuleKind>(), default_value_t, help_heading = "Decisions")]
    rule: RuleKind,
    /// Save time: leave out the averages and the expected effects
    #[arg(long, conflicts_with_all = ["by", "better"])]
    intervals_only: bool,
    /// The level of the limits of averages, subgroups, shares and gains
    #[arg(long, value_name = "LEVEL", default_value_t = Settings::default().confidence, allow_negative_numbers = true)]
    confidence: f64,
}

impl DecisionFlags {
    pub fn settings(&self, base: Settings) -> Settings {
        let Self { margin, better, rule, intervals_only, confidence, terms: TermFlags { budget, spend, .. }, .. } =
            *self;
        let cost = self.terms.cost.as_ref().and_then(|cost| cost.trim().parse().ok());
        Settings { margin, better, cost, budget, spend, rule, intervals_only, confidence, ..base }
    }

    pub fn roles(self, base: Roles) -> Roles {
        Roles { by: self.by, costs: self.terms.cost.filter(|cost| cost.trim().parse::<f64>().is_err()), ..base }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Decisions")]
pub(super) struct TermFlags {
    /// What treating a subject costs, in the outcome's units: a number, a column, or by arm as in mail=0.2,call=1
    #[arg(long, value_name = "C", allow_negative_numbers = true)]
    cost: Option<String>,
    /// The largest share of subjects to treat, over all arms together
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    budget: Option<f64>,
    /// The most to spend, as the mean cost over all subjects
    #[arg(long, value_name = "AMOUNT", allow_negative_numbers = true)]
    spend: Option<f64>,
}

impl TermFlags {
    pub fn terms(self) -> Terms {
        Terms { cost: self.cost, budget: self.budget, spend: self.spend, ..Terms::default() }
    }
}
