//! The programs that run on this machine, and the paths that each is seen to hold.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use flotilla_workflows::{Problem, Result};
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::disk;

/// Starts the name of each variable that gives a program the folder of a component.
pub(crate) const PATH_VARIABLE: &str = "FLOTILLA_PATH_";
const PATIENCE: Duration = Duration::from_secs(20);

/// A number alone is given to another process once the first has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProcessId {
    pub(crate) pid: u32,
    started: u64,
}

#[derive(Debug)]
pub(crate) struct Process<T> {
    pub(crate) id: ProcessId,
    pub(crate) parent: Option<u32>,
    pub(crate) holds: Vec<T>,
}

/// Lists every process, with what `meaning` makes of the paths that it holds.
///
/// A look at a process that is stuck on a dead mount never returns, so it is done on a thread.
pub(crate) fn running<T: Send + PartialEq + 'static>(
    meaning: impl Fn(&Path) -> Option<T> + Send + 'static,
) -> Result<Vec<Process<T>>> {
    const DOING: &str = "list the programs that are running";
    let (sender, receiver) = mpsc::channel();
    let look = move || drop(sender.send(list(meaning)));
    std::thread::Builder::new().spawn(look).map_err(Problem::io(DOING))?;
    receiver.recv_timeout(PATIENCE).map_err(Problem::io(DOING))?.map_err(Problem::io(DOING))
}

fn list<T: PartialEq>(meaning: impl Fn(&Path) -> Option<T>) -> Result<Vec<Process<T>>, sysinfo::Error> {
    let always = UpdateKind::Always;
    let facts = ProcessRefreshKind::nothing().without_tasks();
    let facts = facts.with_exe(always).with_cwd(always).with_cmd(always).with_environ(always);
    let mut system = System::new()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, facts);
    // Linux counts from its boot, whose date moves when the clock is set.
    let epoch = if cfg!(target_os = "linux") { System::boot_time()? } else { 0 };

    let describe = |process: &sysinfo::Process| {
        let mut holds = Vec::new();
        for held in paths_of(process).iter().filter_map(|path| meaning(path)) {
            if !holds.contains(&held) {
                holds.push(held);
            }
        }
        Process {
            id: ProcessId {
                pid: process.pid().as_u32(),
                started: process.start_time().saturating_sub(epoch),
            },
            parent: process.parent().map(sysinfo::Pid::as_u32),
            holds,
        }
    };
    Ok(system.processes().values().map(describe).collect())
}

fn paths_of(process: &sysinfo::Process) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(process.exe().into_iter().chain(process.cwd()).map(Path::to_owned));

    // An interpreter closes its script, so the command line may be the only trace of it.
    let working_folder = process.cwd().unwrap_or(Path::new(""));
    for argument in process.cmd().iter().filter_map(|argument| argument.to_str()) {
        let value = argument.split_once('=').filter(|_| argument.starts_with('-')).map(|(_, value)| value);
        paths.push(working_folder.join(value.unwrap_or(argument)));
    }

    let variables = process.environ().iter().filter_map(|variable| OsStr::to_str(variable)?.split_once('='));
    paths.extend(variables.filter(|(name, _)| name.starts_with(PATH_VARIABLE)).map(|(_, path)| path.into()));

    if cfg!(target_os = "linux") {
        paths.extend(open_files(process.pid().as_u32()));
    }
    paths
}

/// Libraries and other mapped files included.
fn open_files(pid: u32) -> Vec<PathBuf> {
    let about = PathBuf::from(format!("/proc/{pid}"));
    let mut paths =
        Vec::from_iter(disk::entries(&about.join("fd")).filter_map(|(_, link)| fs::read_link(link).ok()));
    let maps = fs::read(about.join("maps")).unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    paths.extend(maps.lines().filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..]))));
    paths.dedup();
    paths
}
