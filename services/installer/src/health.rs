//! Running a check to its end, and saying why it failed.

use std::io::{Read, Seek, SeekFrom};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Problem, Result};

use crate::child::{self, Child};
use crate::folder::{Folder, Place};
use crate::lock::Lock;
use crate::{disk, machine};

const SHOWN_BYTES: u64 = 500;

/// Runs the health check of one release of `set`. Returns why it failed, if it did.
pub(crate) fn check(
    folder: &Folder,
    set: &Lock,
    id: &ReleaseId,
    patience: Duration,
) -> Result<Option<String>> {
    let Some(package) = set.package(&id.component) else { return Ok(None) };
    let Some((program, arguments)) = package.health_check.split_first() else { return Ok(None) };
    let mut command = child::command(folder, set, &folder.part(id, package), program)?;
    command.args(arguments);
    run(folder, program, command, patience)
}

/// Returns why the command failed, if it did. An error is a fault of this machine.
pub(crate) fn run(
    folder: &Folder,
    name: &str,
    mut command: Command,
    patience: Duration,
) -> Result<Option<String>> {
    let failed = Problem::io(format!("run {name}"));
    // A file, not a pipe: a check may leave a child behind that keeps its output open.
    let scratch = folder.place(Place::Scratch);
    let mut output = tempfile::tempfile_in(&scratch).map_err(disk::failed("write in", &scratch))?;
    command.stdin(Stdio::null());
    command.stdout(output.try_clone().map_err(&failed)?).stderr(output.try_clone().map_err(&failed)?);
    let mut child = match Child::start(command) {
        Ok(child) => child,
        Err(cause) if machine::is_programs_fault(&cause) => {
            return Ok(Some(format!("{name} did not start: {cause}")));
        }
        Err(cause) => return Err(failed(cause)),
    };

    let began = Instant::now();
    let how = loop {
        match child.status().map_err(&failed)? {
            Some(status) if status.success() => {
                child.release();
                return Ok(None);
            }
            Some(status) => break format!("ended with {status}"),
            None if began.elapsed() < patience => std::thread::sleep(Duration::from_millis(10)),
            None => break format!("did not end within {} seconds", patience.as_secs()),
        }
    };
    drop(child);

    let mut tail = Vec::new();
    let length = output.seek(SeekFrom::End(0)).map_err(&failed)?;
    output.seek(SeekFrom::Start(length.saturating_sub(SHOWN_BYTES))).map_err(&failed)?;
    output.take(SHOWN_BYTES).read_to_end(&mut tail).map_err(&failed)?;
    let said = String::from_utf8_lossy(tail.trim_ascii());
    Ok(Some(if said.is_empty() {
        format!("{name} {how}")
    } else {
        format!("{name} {how}, and said {said:?}")
    }))
}
