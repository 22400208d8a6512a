//! The command line. It is public only so that the binary and the Python package can call it, and is no part of the library's API.

mod args;
mod commands;
mod console;
mod flags;
mod outputs;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Once;

use clap::ArgMatches;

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
    let given = match args::program().try_get_matches_from(&arguments) {
        Ok(given) => given,
        Err(usage) => {
            drop(usage.print());
            return usage.exit_code() as u8;
        }
    };
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(set_handlers);
    let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
    let invocation = shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default();
    let console = Console::new(given.get_flag("quiet"), given.get_flag("verbose"), invocation);
    let Err(error) = dispatch(&given, &console) else { return 0 };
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

fn dispatch(given: &ArgMatches, console: &Console) -> Result<()> {
    let (command, own) = given.subcommand().expect("a command is required");
    if command == "completions" {
        let (shell, mut script) = (own.get_one::<clap_complete::Shell>("SHELL").expect("it is required"), Vec::new());
        clap_complete::generate(*shell, &mut args::program(), "conformal-ite", &mut script);
        return std::io::stdout().write_all(&script).map_err(|error| Error::io("standard output", error));
    }
    let threads = given.get_one::<u16>("threads").map_or(0, |&threads| threads.into());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| Error::io("--threads", std::io::Error::other(error)))?;
    pool.install(|| commands::run(command.parse().expect("every other command is a job"), own, console))
}
