//! The `teto-config` program. It is a library only so that the drill can carry it; its interface is the
//! command line and the HTTP routes.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stdout))]

mod api;
mod cli;
mod clock;
mod commands;
mod folder;
mod history;
mod http;
mod output;
mod policy_file;
mod publisher;
mod secrets;
mod state;
mod throttle;
mod watcher;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::folder::Folder;
use crate::output::Output;

#[doc(hidden)]
pub use crate::http::raise_open_file_limit;

/// Runs the program with these arguments, the first of which is its name.
#[doc(hidden)]
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = Cli::parse_from(arguments);
    let (folder, output) = (Folder::new(cli.dir), Output { json: cli.json });
    let done = match cli.command {
        Command::Init | Command::Serve(_) | Command::Check { .. } if cli.server.is_some() => {
            Err(anyhow::anyhow!("this command works on local files, so it takes no --server"))
        }
        Command::Init => commands::init::run(&folder, output),
        Command::Serve(addresses) => commands::serve::run(folder, &addresses, output),
        Command::Check { file } => commands::check::run(&file.unwrap_or_else(|| folder.policy()), output),
        Command::Remote(command) => commands::operate::run(*command, &folder, cli.server.as_deref(), output),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output.error(&error);
            ExitCode::FAILURE
        }
    }
}
