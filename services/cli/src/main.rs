//! The `flotilla` command. It parses arguments, asks, and prints; `flotilla-control` does the work.

mod app_terms;
mod change;
mod commands;
mod context;
mod contract;
mod host;
mod logins;
mod notes;
mod options;
mod remote;
mod site;
mod source;
mod time;
mod ui;
mod waiting;

use std::process::ExitCode;

use flotilla_workflows::Problem;

use crate::commands::command_line::Cli;
use crate::ui::Ui;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let wants_json = std::env::args_os().any(|argument| argument == "--json");
    let (ui, result) = match Cli::read() {
        Ok(cli) => {
            let ui = Ui::new(cli.global.json);
            let options = cli.global.for_advice();
            let result = cli.run(&ui).map_err(|failed| failed.advising_with(&options));
            (ui, result)
        }
        Err(error) if wants_json && error.use_stderr() => {
            (Ui::new(true), Err(Problem::usage(&error.to_string(), "flotilla").into()))
        }
        Err(error) => error.exit(),
    };
    ExitCode::from(ui.conclude(result))
}
