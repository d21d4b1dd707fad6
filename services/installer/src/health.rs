//! Running a component's own check on a set.

use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use flotilla_compat::ReleaseId;
use flotilla_workflows::{Problem, Result};

use crate::folder::{Folder, Place, Set};
use crate::lock::Package;

const SHOWN_BYTES: u64 = 500;

/// On Unix the check leads a process group, so that what it starts can be found.
fn start(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command.spawn()
}

/// Ends a failed check and its group: a server that it left would keep the good release from its port.
fn end(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        let _may_be_empty = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
    child.kill().and_then(|()| child.wait()).map(drop)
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
    let (part, failed) = (folder.part(id, package), Problem::io("run a health check"));
    // A file, not a pipe: a check may leave a child behind that keeps its output open.
    let mut output = tempfile::tempfile_in(folder.place(Place::Scratch)).map_err(&failed)?;
    let mut command = Command::new(crate::unpack::inside(&part, program)?);
    command.args(arguments).current_dir(&part).stdin(Stdio::null());
    command.stdout(output.try_clone().map_err(&failed)?).stderr(output.try_clone().map_err(&failed)?);
    for (other, package) in set.lock.packages() {
        let name = other.component.as_str().to_uppercase().replace('-', "_");
        command.env(format!("FLOTILLA_PATH_{name}"), folder.part(&other, package));
    }
    let (mut child, began) = match start(&mut command) {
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
    end(&mut child).map_err(&failed)?;
    let (mut tail, length) = (Vec::new(), output.seek(SeekFrom::End(0)).map_err(&failed)?);
    output.seek(SeekFrom::Start(length.saturating_sub(SHOWN_BYTES))).map_err(&failed)?;
    output.take(SHOWN_BYTES).read_to_end(&mut tail).map_err(&failed)?;
    let said = String::from_utf8_lossy(tail.trim_ascii());
    Ok(Some(if said.is_empty() {
        format!("{program} {how}")
    } else {
        format!("{program} {how}, and said {said:?}")
    }))
}
