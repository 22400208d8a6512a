//! The command line. It is public only so that the binary can call it, and is no part of the library's API.

mod args;
mod commands;
mod console;
mod flags;
mod outputs;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::console::Console;
use crate::{Error, Result, Spelling};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    // A decoder's panic on a damaged file reaches the user as an error, and need not show twice.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if crate::io::formats::DECODERS.load(std::sync::atomic::Ordering::Relaxed) == 0 {
            report_panic(panic);
        }
    }));
    let console = Console::new(cli.quiet);
    match run(cli, &console) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console.say(&format!("error: {}\n", Spelling::Flags.apply(&error.to_string())));
            ExitCode::from(if let Error::Settings(_) = error { 2 } else { 1 })
        }
    }
}

fn run(cli: Cli, console: &Console) -> Result<()> {
    // Without the handler an interrupt still harms no result; it only leaves a hidden draft behind.
    drop(ctrlc::set_handler(outputs::discard_and_exit));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from)).build();
    pool.map_err(|error| Error::io("--threads", std::io::Error::other(error)))?.install(|| match cli.command {
        Command::Analyze(command) => command.run(console),
        Command::Fit(command) => command.run(console),
        Command::Predict(command) => command.run(console),
        Command::Simulate(command) => command.run(console),
        Command::Generate(command) => command.run(),
        Command::Calibrate(command) => command.run(console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "conformal-ite", &mut script);
            std::io::stdout().write_all(&script).map_err(|error| Error::io("standard output", error))
        }
    })
}
