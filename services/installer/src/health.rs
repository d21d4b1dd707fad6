//! Running a component's own check on a set.

use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Problem, Result};
use process_wrap::std::{ChildWrapper, CommandWrap};

use crate::folder::{Folder, Place, Set};
use crate::lock::Package;

const SHOWN_BYTES: u64 = 500;

/// On Unix the check leads a process group, so that what it starts can be found.
fn start(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::std::ProcessGroup::leader());
    command.spawn()
}

/// Returns why the check failed, if it did.
pub(crate) fn check(
    folder: &Folder,
    set: &Set,
    id: &ReleaseId,
    package: &Package,
    patience: Duration,
) -> Result<Option<String>> {
    let Some((program, arguments)) = package.health_check.split_first() else { return Ok(None) };
    let part = folder.part(id, package);
    let failed = Problem::io("run a health check");
    // A file, not a pipe: a check may leave a child behind that keeps its output open.
    let mut output = tempfile::tempfile_in(folder.place(Place::Scratch)).map_err(&failed)?;
    let mut command = Command::new(crate::unpack::inside(&part, program)?);
    command.args(arguments).current_dir(&part).stdin(Stdio::null());
    command.stdout(output.try_clone().map_err(&failed)?).stderr(output.try_clone().map_err(&failed)?);
    for (other, package) in set.lock.packages() {
        let name = other.component.as_str().to_uppercase().replace('-', "_");
        command.env(format!("FLOTILLA_PATH_{name}"), folder.part(&other, package));
    }
    let (mut child, began) = match start(command) {
        Ok(child) => (child, Instant::now()),
        Err(cause) => return Ok(Some(format!("{program} did not start: {cause}"))),
    };
    let how = loop {
        match child.try_wait().map_err(&failed)? {
            Some(status) if status.success() => return Ok(None),
            Some(status) => break format!("ended with {status}"),
            None if began.elapsed() < patience => std::thread::sleep(Duration::from_millis(10)),
            None => break format!("did not end within {} seconds", patience.as_secs()),
        }
    };
    // A server that a failed check left behind would keep the good release from its port.
    let _may_have_ended = child.start_kill();
    child.wait().map_err(&failed)?;
    let mut tail = Vec::new();
    let length = output.seek(SeekFrom::End(0)).map_err(&failed)?;
    output.seek(SeekFrom::Start(length.saturating_sub(SHOWN_BYTES))).map_err(&failed)?;
    output.take(SHOWN_BYTES).read_to_end(&mut tail).map_err(&failed)?;
    let said = String::from_utf8_lossy(tail.trim_ascii());
    Ok(Some(if said.is_empty() {
        format!("{program} {how}")
    } else {
        format!("{program} {how}, and said {said:?}")
    }))
}
