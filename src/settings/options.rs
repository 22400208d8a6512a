//! The declaration of an option. The flags, Python's keywords, R's arguments and their help all follow from it.

use serde::Serialize;
use serde_json::Value;

use self::Job::{Analyze, Calibrate, Evaluate, Fit, Generate, Panel, Plain, Predict, Simulate, Within};
use crate::base::choice::{Choice, choice};

choice! {
    /// A command. `fit` is two jobs, with a treatment and without.
    Job {
        Analyze = "analyze",
        Fit = "fit",
        Plain = "plain prediction",
        Predict = "predict",
        Evaluate = "evaluate",
        Panel = "panel",
        Within = "within",
        Simulate = "simulate",
        Generate = "generate",
        Calibrate = "calibrate",
    }
}

impl Job {
    /// The jobs that learn a model of the outcome.
    pub(crate) const LEARNING: &[Self] = &[Analyze, Fit, Plain, Simulate];
    /// Those that read a treatment.
    pub(crate) const TREATING: &[Self] = &[Analyze, Fit, Evaluate, Simulate];
    /// Those that read covariates and a design.
    pub(crate) const DESIGNED: &[Self] = &[Analyze, Fit, Plain, Evaluate, Simulate];
    /// Those that read an outcome for each row.
    pub(crate) const OBSERVING: &[Self] = &[Analyze, Fit, Plain, Evaluate, Simulate, Calibrate];
    /// Those that learn or apply a rule for whom to treat.
    pub(crate) const DECIDING: &[Self] = &[Analyze, Fit, Predict, Evaluate];
    /// Those that read a table.
    pub(crate) const READING: &[Self] = &[Analyze, Fit, Plain, Predict, Evaluate, Panel, Within, Simulate, Calibrate];
    /// Those that draw random numbers.
    pub(crate) const SEEDED: &[Self] = &[Analyze, Fit, Plain, Evaluate, Panel, Within, Simulate, Generate, Calibrate];

    pub(crate) fn commands() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|&job| job != Plain)
    }
}

choice! {
    /// The sections of the help, in their order.
    Heading {
        Scenario = "The scenario",
        Comparison = "The comparison",
        Panel = "The panel",
        Within = "Units under both treatments",
        Study = "The study",
        Doses = "Doses",
        Predictions = "The predictions",
        Design = "The design",
        NewSubjects = "New subjects",
        Output = "Output",
        Method = "The method",
        Groups = "Groups",
        Decisions = "Decisions",
        Responders = "Who responded",
        Reading = "Ambiguous files",
    }
}

/// What an option's value is. The text stands for the value in the help.
#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "lowercase")]
pub(crate) enum Kind {
    Switch,
    Number(&'static str),
    Count(&'static str),
    Text(&'static str),
    Choice(&'static str, Vec<&'static str>),
    Choices(&'static str, Vec<&'static str>),
    Column,
    Columns,
    /// A value of a column.
    Label(&'static str),
    Labels,
    /// A number, a column, or one of those for each arm.
    Amount,
    Range,
    /// A file to write.
    File,
}

impl Kind {
    pub fn of<C: Choice>(value_name: &'static str) -> Self {
        Self::Choice(value_name, C::names())
    }

    pub fn several<C: Choice>(value_name: &'static str) -> Self {
        Self::Choices(value_name, C::names())
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::Choices(..) | Self::Columns | Self::Labels)
    }
}

/// All that the front ends know of an option.
#[derive(Serialize)]
pub(crate) struct Declaration {
    pub name: &'static str,
    /// It names other options in backticks, as messages do.
    pub help: &'static str,
    #[serde(flatten)]
    pub kind: Kind,
    pub heading: Heading,
    pub jobs: &'static [Job],
    pub default: Value,
}

impl Declaration {
    pub fn is_for(&self, command: Job) -> bool {
        self.jobs.contains(&command) || command == Fit && self.jobs.contains(&Plain)
    }
}

/// A struct that [`options!`] has declared.
pub(crate) trait Options: Default {
    /// Each option, and whether its value differs from the default.
    fn options(&self) -> Vec<(Declaration, bool)>;

    fn declarations() -> impl Iterator<Item = Declaration> {
        Self::default().options().into_iter().map(|(option, _)| option)
    }

    fn given(&self) -> impl Iterator<Item = Declaration> {
        self.options().into_iter().filter_map(|(option, is_given)| is_given.then_some(option))
    }
}

/// Declares a struct whose fields are options. A field's documentation is its help, and the field is written as
///
/// ```text
/// name: Type = default => kind, heading, jobs;
/// ```
///
/// Without `= default` it has its type's. `name as "other"` gives the option another name than the field. Fields that are
/// no options follow in `others`.
macro_rules! options {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {$(
            $(#[doc = $help:literal])+
            $(#[serde $serde:tt])?
            $field:ident $(as $alias:literal)?: $type:ty $(= $default:literal)? => $kind:expr, $heading:ident, $jobs:expr;
        )+}
        $(others {$($(#[$other_attribute:meta])* $other_visibility:vis $other:ident: $other_type:ty,)+})?
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        $visibility struct $name {
            $(
                $(#[doc = $help])+
                $(#[doc = concat!(" Default ", $default, ".")])?
                $(#[serde $serde])?
                $(#[serde(rename = $alias)])?
                pub $field: $type,
            )+
            $($($(#[$other_attribute])* $other_visibility $other: $other_type,)+)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    $($field: $crate::settings::options!(@first $($default,)? Default::default()),)+
                    $($($other: Default::default(),)+)?
                }
            }
        }

        impl $crate::settings::Options for $name {
            fn options(&self) -> Vec<($crate::settings::Declaration, bool)> {
                #[allow(unused_imports)]
                use $crate::settings::{Declaration, Heading, Job, Job::*, Kind, Kind::*};
                let default = Self::default();
                vec![$((
                    Declaration {
                        name: $crate::settings::options!(@first $($alias,)? stringify!($field)),
                        help: concat!($($help),+).trim(),
                        kind: $kind,
                        heading: Heading::$heading,
                        jobs: $jobs,
                        default: serde_json::json!(default.$field),
                    },
                    self.$field != default.$field,
                )),+]
            }
        }
    };
    (@first $first:expr $(, $second:expr)?) => {
        $first
    };
}
pub(crate) use options;
