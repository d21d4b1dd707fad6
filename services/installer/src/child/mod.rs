//! A program that the installer starts, together with all that it starts in turn.
//!
//! They end when the [`Child`] is dropped, and also when the installer is killed. A server that
//! lived on would keep the next one from its port.

use std::path::Path;
use std::process::Command;

use flotilla_compat::{Name, in_variable};
use flotilla_workflows::Result;

use crate::folder::Folder;
use crate::lock::Lock;
use crate::processes::PATH_VARIABLE;

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::Child;
#[cfg(windows)]
pub(crate) use windows::{Child, tie_all_to_this_process};

/// A program of the component in `part`. It runs there, and is told where the rest of its set is.
pub(crate) fn command(folder: &Folder, set: &Lock, part: &Path, program: &str) -> Result<Command> {
    let mut command = Command::new(crate::unpack::inside(part, program)?);
    command.current_dir(part);
    for (id, package) in set.packages() {
        command.env(path_variable(&id.component), folder.part(&id, package));
    }
    Ok(command)
}

fn path_variable(component: &Name) -> String {
    format!("{PATH_VARIABLE}{}", in_variable(component))
}
