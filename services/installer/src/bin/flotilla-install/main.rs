//! The `flotilla-install` command. It parses arguments and prints; the library does the work.

mod args;
mod output;
mod words;

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use flotilla_install::{Event, Installer, Name, Outcome, Problem, Result, Verification};
use flotilla_workflows::printable;
use serde_json::json;

use args::{Cli, Command, Run};
use output::{Form, Output, Reply};

fn moved(outcome: &Outcome, when_unchanged: &str) -> Reply {
    Reply::new(printable(words::outcome(outcome, when_unchanged)), json!(outcome))
}

fn verified(installer: &Installer, verification: &Verification) -> Reply {
    let mut reply = Reply::new(printable(words::verification(verification)), json!(verification));
    if !verification.faults.is_empty() {
        let problem = Problem::refused("changed_files", "some files are not as they were installed");
        let causes =
            verification.faults.iter().map(|fault| Problem::refused("changed_file", words::fault(fault)));
        let hint = format!("to restore them, run: {}", installer.command("verify --repair"));
        reply.error = Some(Problem { causes: causes.collect(), ..problem.hint(hint) });
    }
    reply
}

fn path_reply(path: &Path) -> Reply {
    Reply::new(path.display().to_string(), json!({ "path": path.to_string_lossy() }))
}

fn path(installer: &Installer, component: &Name) -> Result<Reply> {
    let installed = installer.status()?.components;
    let known = || installed.iter().filter_map(|found| Some((found.name.as_str(), found.path.as_ref()?)));
    let (_, path) = known().find(|(name, _)| *name == component.as_str()).ok_or_else(|| {
        let names = known().map(|(name, _)| name);
        Problem::unknown("unknown_component", "installed component", component.as_str(), names)
    })?;
    Ok(path_reply(path))
}

/// It ends the process with the program's own status.
fn supervise(installer: &Installer, run: &Run, command_line: &[OsString], output: &Output) -> Result<Reply> {
    let mut service = run.service()?;
    service.divert_output = output.form != Form::Text;
    if run.dry_run {
        return Ok(path_reply(&installer.program(&service)?));
    }
    match installer.hand_over(&service, command_line) {
        Ok(Some(status)) => std::process::exit(status),
        Ok(None) => {}
        Err(error) => output.tell(&Event::Warning { error }),
    }
    let status = installer.run(&service, &|event| output.tell(&event))?;
    output.finish(Reply::new(String::new(), json!({ "status": status })));
    std::process::exit(status)
}

fn perform(cli: Cli, command_line: &[OsString], output: &Output) -> Result<Reply> {
    if cli.dir.to_str().is_none() {
        return Err(Problem::input("bad_input", "the folder's name is not valid Unicode"));
    }
    let installer = Installer::new(cli.dir);
    Ok(match cli.command {
        Command::Install(install) => {
            let (origin, options) = install.read()?;
            moved(&installer.install(origin, &options, output)?, "Up to date.")
        }
        Command::Update(update) => moved(&installer.update(&update.options()?, output)?, "Up to date."),
        Command::Apply(patience) => {
            moved(&installer.apply(&patience.options(), output)?, "Nothing to apply.")
        }
        Command::Rollback => moved(&installer.rollback()?, "The earlier set is the same."),
        Command::Run(run) => supervise(&installer, &run, command_line, output)?,
        Command::Confirm => {
            let confirmation = installer.confirm()?;
            Reply::new(printable(words::confirmation(&confirmation)), json!(confirmation))
        }
        Command::Verify { repair: false } => verified(&installer, &installer.verify()?),
        Command::Verify { repair: true } => verified(&installer, &installer.repair(output)?),
        Command::Status => {
            let status = installer.status()?;
            Reply::new(printable(words::status(&status)), json!(status))
        }
        Command::Lock => {
            let lock = json!(installer.lock()?);
            Reply::new(format!("{lock:#}"), lock)
        }
        Command::Path { component } => path(&installer, &component)?,
    })
}

fn main() -> std::process::ExitCode {
    let command_line = Vec::from_iter(std::env::args_os().skip(1));
    let output = Output::new(Form::asked_for(&command_line));
    let done = match Cli::try_parse() {
        Ok(cli) => perform(cli, &command_line, &output),
        Err(error) if output.form != Form::Text && error.use_stderr() => {
            Err(Problem::usage(&error.to_string(), "flotilla-install"))
        }
        Err(error) => error.exit(),
    };
    let reply = done.unwrap_or_else(Reply::failure);
    let code = reply.error.as_ref().map_or(0, |error| error.class.exit_code());
    output.finish(reply);
    code.into()
}
