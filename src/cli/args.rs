//! The commands: what each reads, and which of its flags are required or exclude each other.

use std::path::PathBuf;

use clap::{Arg, ArgGroup, Command, CommandFactory, Parser, value_parser};

use super::flags::{flag, options_of};
use crate::base::choice::Choice;
use crate::settings::{Heading, Job, Options};
use crate::table::{Dialect, Roles};

const STUDY: &str =
    "The study: delimited text, gzip, zstd, Parquet or a folder of it, Feather, xlsx or Stata; - for standard input";
const TERMS: &str = "\
Terms:
  ITE   one subject's own effect: the columns ite_lower and ite_upper
  CATE  the effect expected for a subject's covariates: the column cate
  ATE   the average effect on everyone; ATT on the treated, ATC on the controls, ATO where they overlap
  AIPW  augmented inverse probability weighting, the doubly robust estimator of those averages

Exit status: 0 done, 1 bad data or I/O, 2 bad usage, 3 stopped by a finding.";
const MODEL: &str = "A model that fit, within or calibrate saved";

/// Intervals for individual treatment effects (ITE), by weighted conformal inference.
#[derive(Parser)]
#[command(name = "conformal-ite", version, max_term_width = 110)]
#[command(subcommand_required = true, arg_required_else_help = true)]
#[command(after_help = TERMS)]
struct Program {
    /// Threads to use; results never depend on it [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024), help_heading = "Running")]
    threads: Option<u16>,
    /// Leave out the summary and the progress bar; warnings still show
    #[arg(long, short, global = true, help_heading = "Running")]
    quiet: bool,
    /// Show the whole summary: the method, the checks and every claim
    #[arg(long, short, global = true, conflicts_with = "quiet", help_heading = "Running")]
    verbose: bool,
}

/// The files that a command may read, by the names of their arguments.
pub(super) const INPUTS: [&str; 7] = ["MODEL", "STUDY", "DATA", "CALIBRATION", "NEW", "target", "like"];

fn input(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).help(help).value_parser(value_parser!(PathBuf)).required(true)
}

fn optional_input(name: &'static str, heading: Heading, help: &'static str) -> Arg {
    input(name, help).required(false).long(name).value_name("FILE").help_heading(heading.name())
}

/// It is taken only to be refused with a remedy.
fn no_output() -> Arg {
    Arg::new("output").long("output").short('o').value_parser(value_parser!(PathBuf)).hide(true)
}

fn example(name: &str, arguments: &str) -> String {
    format!("Example: conformal-ite {name} {arguments}")
}

/// A command with the flags of its options.
fn command(job: Job, required: &[&str], arguments: &str) -> Command {
    let has = |name: &&str| options_of(job).any(|option| option.name == *name);
    let flags = options_of(job).map(|option| {
        let (name, flag) = (option.name, flag(option));
        match name {
            "propensity" | "strata" => flag.conflicts_with_all(["propensity_model", "propensity_clip"]),
            "intervals_only" => flag.conflicts_with_all(["by", "better"].into_iter().filter(has)),
            "group_training" => flag.requires("group"),
            "treatment" if job == Job::Fit => flag.required_unless_present_any(["no_treatment", "dose"]),
            "treatment" if job == Job::Analyze => flag.required_unless_present("dose"),
            _ => flag.required(required.contains(&name)),
        }
    });
    Command::new(job.name()).before_help(example(job.name(), arguments)).args(flags)
}

fn simulate() -> Command {
    let of_a_study = Roles::declarations().chain(Dialect::declarations()).filter(|option| option.is_for(Job::Simulate));
    let of_a_study = ArgGroup::new("of_a_study").multiple(true).args(of_a_study.map(|option| option.name));
    let like = "Imitate this study in place of a scenario; describe it with --treatment, --outcome and so on";
    let like = optional_input("like", Heading::Scenario, like).value_name("STUDY");
    command(Job::Simulate, &[], "--scenario both-noisy --methods effects,oracle --report simulation.html")
        .about("Repeat a study with known truth; report coverage and width by method")
        .arg(like.conflicts_with_all(["scenario", "dim"]).requires_all(["treatment", "outcome"]))
        .group(of_a_study.requires("like").conflicts_with("scenario"))
}

pub(super) fn program() -> Command {
    let target =
        "Covariates of rows like those to come; intervals, averages and the rule are then for people like them";
    let commands = [
        command(
            Job::Analyze,
            &["outcome"],
            "trial.csv --treatment treat --outcome income --propensity 0.5 --output effects.csv",
        )
        .about("An interval for the effect on every subject of a study, with the ATE and each one's CATE")
        .arg(input("STUDY", STUDY)),
        command(Job::Fit, &["outcome", "model"], "trial.csv --treatment treat --outcome income --model trial.model")
            .about("Learn and calibrate a model for new subjects, and save it")
            .args([input("STUDY", STUDY), optional_input("target", Heading::NewSubjects, target), no_output()]),
        command(Job::Predict, &[], "trial.model patients.csv --id patient --output effects.csv")
            .about("Intervals for subjects who have neither outcome yet")
            .arg(input("MODEL", MODEL))
            .arg(input("NEW", "The new rows; columns are matched by name, and extra ones are ignored")),
        command(Job::Evaluate, &[], "trial.model next-trial.csv --propensity 0.5 --report check.html")
            .about("Judge a saved model on new rows that have outcomes")
            .args([input("MODEL", MODEL), input("STUDY", "New rows with outcomes, which the model has never seen")])
            .arg(no_output())
            .after_help(
                "The treatment, the outcome, their labels, the covariates and the groups are the model's unless you \
                 name others. State these rows' own design.",
            ),
        command(
            Job::Panel,
            &["unit", "time", "outcome"],
            "sales.csv --unit store --time week --outcome sales --treatment promoted --report test.html",
        )
        .about("The effect on each unit that is seen before and after its treatment (difference in differences)")
        .arg(input("DATA", "A row for each unit and period, in any format that analyze reads; - for standard input")),
        command(
            Job::Within,
            &["unit", "treatment", "outcome"],
            "crossover.csv --unit patient --time period --treatment drug --outcome pain --report patients.html",
        )
        .about("The effect on each unit that is seen under both treatments (crossover, N-of-1, multi-site)")
        .arg(input("DATA", "A row for each time that a unit was seen, in any format that analyze reads")),
        simulate(),
        command(Job::Generate, &[], "--scenario randomized --rows 2000 --output study.csv --truth truth.csv")
            .about("Write one synthetic study"),
        command(Job::Calibrate, &["outcome"], "held-out.csv new.csv --outcome price --lower q05 --upper q95")
            .about("Calibrate predictions that some other model made")
            .arg(input("CALIBRATION", "Rows with an outcome and predictions, which the other model has never seen"))
            .arg(input("NEW", "Rows with predictions only"))
            .group(ArgGroup::new("predictions").required(true).args(["estimate", "lower", "probabilities"])),
        Command::new("completions")
            .about("Print a script that completes commands and flags in your shell")
            .before_help(example("completions", "bash > ~/.local/share/bash-completion/completions/conformal-ite"))
            .arg(input("SHELL", "The shell").value_parser(value_parser!(clap_complete::Shell))),
    ];
    Program::command()
        .before_help(example("analyze", "study.csv --treatment treat --outcome income --output effects.csv"))
        .subcommands(commands)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::flags::keywords;
    use crate::jobs::binding::Request;
    use crate::settings::Kind;

    #[test]
    fn every_flag_fills_its_field() {
        program().debug_assert();
        for job in Job::commands() {
            for option in options_of(job) {
                let value = match &option.kind {
                    Kind::Switch => String::new(),
                    Kind::Number(_) => "=0.5".into(),
                    Kind::Count(_) => "=2".into(),
                    Kind::Choice(_, names) | Kind::Choices(_, names) => format!("={}", names[0]),
                    Kind::Range => "=0,inf".into(),
                    _ => "=.".into(),
                };
                let line = [job.to_string(), format!("--{}{value}", option.name.replace('_', "-"))];
                let given = Command::new("").args(options_of(job).map(flag)).try_get_matches_from(&line).unwrap();
                let keywords = keywords(job, &given);
                assert_eq!(keywords.contains_key(option.name), !matches!(option.kind, Kind::File), "{line:?}");
                assert!(Request::new(job, keywords).is_ok(), "{line:?}");
            }
        }
    }
}
