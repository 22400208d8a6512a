//! The command line. It is public only so that the binary and the Python package can call it, and is no part of the library's API.

mod args;
mod commands;
mod console;
mod flags;
mod outputs;
mod panel;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Once;

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::console::Console;
use crate::{Error, Result};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    run(std::env::args_os().skip(1)).into()
}

/// Runs the command with these arguments, which do not include the program's name, and returns its exit status. It takes
/// over the process's handling of interrupts.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments: Vec<OsString> =
        std::iter::once("conformal-ite".into()).chain(arguments.into_iter().map(Into::into)).collect();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            drop(usage.print());
            return usage.exit_code() as u8;
        }
    };
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(set_handlers);
    let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
    let console =
        Console::new(cli.quiet, cli.verbose, shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default());
    let Err(error) = dispatch(cli, &console) else { return 0 };
    console.fail(&error);
    match error {
        Error::Settings(_) => 2,
        Error::Stopped { .. } => 3,
        _ => 1,
    }
}

/// Without its handler an interrupt still harms no result; it only leaves a hidden draft behind.
fn set_handlers() {
    // A decoder's panic on a damaged file reaches the user as an error, and need not show twice.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if crate::io::formats::DECODERS.load(std::sync::atomic::Ordering::Relaxed) == 0 {
            report_panic(panic);
        }
    }));
    // The first call fails if the parent has set a signal aside, as nohup does with hang-ups. Threads inherit the mask.
    if ctrlc::try_set_handler(outputs::discard_and_exit).is_err() {
        #[cfg(unix)]
        let _ = nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGHUP).thread_block();
        drop(ctrlc::set_handler(outputs::discard_and_exit));
    }
}

fn dispatch(cli: Cli, console: &Console) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.map_or(0, usize::from)).build();
    pool.map_err(|error| Error::io("--threads", std::io::Error::other(error)))?.install(|| match cli.command {
        Command::Analyze(command) => command.run(console),
        Command::Fit(command) => command.run(console),
        Command::Predict(command) => command.run(console),
        Command::Evaluate(command) => command.run(console),
        Command::Panel(command) => command.run(console),
        Command::Simulate(command) => command.run(console),
        Command::Generate(command) => command.run(console),
        Command::Calibrate(command) => command.run(console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "conformal-ite", &mut script);
            std::io::stdout().write_all(&script).map_err(|error| Error::io("standard output", error))
        }
    })
}
