//! Letting the confirmed set's own installer do `run`, so that the program in a service's unit never goes stale.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use flotilla_workflows::{Problem, Result};

use super::service::Service;
use crate::folder::Folder;
use crate::{health, own};

/// Set for the installer that takes over, so that it does not hand over in turn.
pub(super) const HANDED_OVER: &str = "FLOTILLA_INSTALL_HANDED_OVER";
const PATIENCE: Duration = Duration::from_secs(10);

/// Gives `command_line`, which asks for this `run`, to the other installer. Returns that one's exit
/// code, or `None` if there is none to hand over to. After an error this one can still do the work.
pub(crate) fn hand_over(
    folder: &Folder,
    service: &Service,
    command_line: &[OsString],
) -> Result<Option<i32>> {
    let shelf = folder.shelf().ok().flatten();
    let own = shelf.as_ref().and_then(|shelf| own::find(folder, &shelf.last_confirmed()?.lock));
    let is_another = |program: &Path| program.canonicalize().ok() != service.installer.canonicalize().ok();
    let Some(own) = own.filter(|own| is_another(&own.program) && std::env::var_os(HANDED_OVER).is_none())
    else {
        return Ok(None);
    };
    let command = |extra: &[&str]| {
        let options = command_line.iter().take_while(|word| *word != "--").count();
        let mut command = Command::new(&own.program);
        command
            .args(&command_line[..options])
            .args(extra)
            .args(&command_line[options..])
            .env(HANDED_OVER, "1");
        command
    };

    let failed = Problem::io(format!("hand over to {}", own.id));
    if let Some(why) = health::run(folder, "flotilla-install", command(&["--dry-run"]), PATIENCE)? {
        return Err(failed(why));
    }
    become_program(command(&[])).map(Some).map_err(|cause| failed(cause.to_string()))
}

#[cfg(unix)]
fn become_program(mut command: Command) -> std::io::Result<i32> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

/// The console sends Ctrl-C to both, so this one only has to outlive it.
#[cfg(windows)]
fn become_program(command: Command) -> std::io::Result<i32> {
    crate::child::tie_all_to_this_process();
    let mut waiter = super::waiter::Waiter::new().map_err(std::io::Error::other)?;
    let mut child = crate::child::Child::start(command)?;
    loop {
        if let Some(status) = child.status()? {
            return Ok(super::signals::Signal::exit_code(status));
        }
        waiter.wait(Duration::from_millis(250));
    }
}
