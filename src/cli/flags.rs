//! A declared option as a flag, and the given flags as a request.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, value_parser};
use serde_json::{Map, Value};

use crate::Spelling;
use crate::base::choice::Choice;
use crate::jobs::binding::declarations;
use crate::settings::{Declaration, Job, Kind};

pub(super) fn options_of(command: Job) -> impl Iterator<Item = Declaration> {
    declarations().into_iter().filter(move |option| option.is_for(command))
}

fn text(text: &str) -> Result<Value, &'static str> {
    Ok(text.into())
}

fn number(text: &str) -> Result<Value, &'static str> {
    text.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number).ok_or("give a finite number")
}

fn count(text: &str) -> Result<Value, &'static str> {
    text.parse::<u64>().map(Value::from).map_err(|_| "give a whole number from 0")
}

/// The ends stay text, since JSON has no infinity.
fn range(text: &str) -> Result<Value, &'static str> {
    let ends = Vec::from_iter(text.split(',').map(str::trim));
    let is_range = ends.len() == 2 && ends.iter().all(|end| end.parse::<f64>().is_ok());
    is_range.then(|| ends.into()).ok_or("give two numbers, such as 0,inf or -50,50")
}

fn help(option: &Declaration) -> String {
    let help = Spelling::Flags.apply(option.help.trim_end_matches('.'));
    match &option.default {
        Value::Number(default) => format!("{help} [default: {}]", default.to_string().trim_end_matches(".0")),
        Value::String(default) if !default.is_empty() => format!("{help} [default: {default}]"),
        _ if option.name == "output" => format!("{help} [default: standard output]"),
        _ => help,
    }
}

pub(super) fn flag(option: Declaration) -> Arg {
    // clap keeps names for as long as the program runs.
    let long: &str = option.name.replace('_', "-").leak();
    let mut flag = Arg::new(option.name).long(long).help(help(&option)).help_heading(option.heading.name());
    if option.kind.is_list() {
        flag = flag.action(ArgAction::Append).value_delimiter(',');
    }
    let choice = |names| PossibleValuesParser::new(names).map(Value::String);
    match option.kind {
        Kind::Switch => flag.action(ArgAction::SetTrue),
        Kind::Number(name) => flag.value_name(name).value_parser(number).allow_negative_numbers(true),
        Kind::Count(name) => flag.value_name(name).value_parser(count),
        Kind::Text(name) => flag.value_name(name).value_parser(text),
        Kind::Choice(name, names) => flag.value_name(name).value_parser(choice(names)),
        Kind::Choices(name, names) => flag.value_name(name).value_parser(choice(names)).hide_possible_values(true),
        Kind::Column => flag.value_name("COL").value_parser(text),
        Kind::Columns => flag.value_name("A,B").value_parser(text),
        // A fall such as -10% is no number.
        Kind::Label(name) if long == "shift" => flag.value_name(name).value_parser(text).allow_hyphen_values(true),
        Kind::Label(name) => flag.value_name(name).value_parser(text).allow_negative_numbers(true),
        Kind::Labels => flag.value_name("A,B").value_parser(text).allow_hyphen_values(true),
        Kind::Amount => flag.value_name("COL|NUMBER").value_parser(text).allow_negative_numbers(true),
        Kind::Range => flag.value_name("LO,HI").value_parser(range).allow_hyphen_values(true),
        Kind::File => {
            flag.value_name("FILE").value_parser(value_parser!(PathBuf)).short((long == "output").then_some('o'))
        }
    }
}

/// The options that were given, but for the files.
pub(super) fn keywords(command: Job, given: &ArgMatches) -> Map<String, Value> {
    let value = |Declaration { name, kind, .. }: &Declaration| match kind {
        Kind::File => None,
        Kind::Switch => given.get_flag(name).then_some(Value::Bool(true)),
        _ if kind.is_list() => Some(given.get_many::<Value>(name)?.cloned().collect()),
        _ => given.get_one::<Value>(name).cloned(),
    };
    options_of(command).filter_map(|option| Some((option.name.to_owned(), value(&option)?))).collect()
}
