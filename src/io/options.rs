//! What to read from a file, and how to settle what it leaves ambiguous.

use crate::OutcomeType;
use crate::choice::choice;

choice! {
    /// The decimal mark of a text file.
    Decimal {
        /// Whichever the file's numbers show.
        Auto = "auto",
        /// `1,234.5`
        Point = "point",
        /// `1.234,5`
        Comma = "comma",
    }
}

choice! {
    /// How to read a date such as `01/02/2024`.
    DateOrder {
        /// Whichever the column's dates show.
        Auto = "auto",
        /// 1 February.
        DayFirst = "day-first",
        /// 2 January.
        MonthFirst = "month-first",
    }
}

/// Settles what a file leaves ambiguous. Start from `Dialect::default()` and assign fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Dialect {
    /// The byte between cells. By default, the one that splits the header into the named columns.
    pub separator: Option<u8>,
    /// The decimal mark.
    pub decimal: Decimal,
    /// The order of day and month.
    pub date_order: DateOrder,
    /// An encoding such as `windows-1252`. By default UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// Further spellings of a gap.
    pub na: Vec<String>,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
}

/// The roles of a table's columns. Each field is the command-line flag of the same name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Roles {
    /// The column of the treatment.
    pub treatment: String,
    /// The column of the outcome.
    pub outcome: String,
    /// The label of the treated arm.
    pub treated: Option<String>,
    /// The label of the control arm.
    pub control: Option<String>,
    /// Names, globs or ranges. If empty, every column with no other role.
    pub covariates: Vec<String>,
    /// Names, globs or ranges of columns that are no covariates.
    pub exclude: Vec<String>,
    /// Names, globs or ranges of columns whose numbers are codes.
    pub categorical: Vec<String>,
    /// A column that identifies the rows, and is no covariate.
    pub id: Option<String>,
    /// A known propensity: a number, or else a column.
    pub propensity: Option<String>,
    /// The column of the blocks within which subjects were randomized.
    pub strata: Option<String>,
    /// The column of the groups that are each to be covered.
    pub group: Option<String>,
    /// The lowest and highest value that the outcome can take.
    pub outcome_range: Option<(f64, f64)>,
    /// The kind of the outcome.
    pub outcome_type: OutcomeType,
    /// The label of a binary outcome's event.
    pub event: Option<String>,
}

impl Roles {
    /// A treatment and an outcome, with every other column as a covariate.
    pub fn new(treatment: &str, outcome: &str) -> Self {
        Self { treatment: treatment.to_owned(), outcome: outcome.to_owned(), ..Self::default() }
    }
}
