//! `run`: keeping one program running, on the newest set that works.

mod checks;
mod hand_over;
mod program;
mod retreat;
mod rules;
mod service;
mod signals;
mod stint;
mod supervisor;
mod updater;
mod waiter;

use std::path::PathBuf;
use std::time::Duration;

use flotilla_workflows::{Problem, Result};

use crate::folder::{Folder, Set};
use crate::unpack;
use checks::{Answer, Check, Errand};
pub(crate) use hand_over::hand_over;
pub use service::{Event, Service, Updates};
use supervisor::Supervisor;

/// Where the program is in the current set. It is an error only if that is surely a mistake of the caller's.
pub(crate) fn program(folder: &Folder, service: &Service) -> Result<PathBuf> {
    let shelf = folder.installed()?;
    let component = &service.component;
    let path_in = |set: &Set| {
        let part = folder.part(&set.lock.release(component)?, set.lock.package(component)?);
        Some(unpack::inside(&part, &program::name_in(&part, &service.program)))
    };
    let Some(path) = shelf.sets().find_map(path_in) else {
        let known = shelf.current.lock.components.iter().filter(|(_, locked)| locked.package.is_some());
        let known = known.map(|(name, _)| name.as_str());
        return Err(Problem::unknown("unknown_component", "installed component", component.as_str(), known));
    };
    let is_in_some_set = shelf.sets().filter_map(path_in).flatten().any(|path| path.is_file());
    match path {
        Ok(path) if is_in_some_set || folder.lacks_files_of(&shelf.current.lock) => Ok(path),
        Ok(_) | Err(_) => {
            let list = folder.command(&format!("path {component}"));
            Err(Problem::input(
                "unknown_program",
                format!("{component} has no program named {}", service.program),
            )
            .hint(format!("name it from the top of the package, whose folder this prints: {list}")))
        }
    }
}

pub(crate) fn run(folder: &Folder, service: &Service, tell: &dyn Fn(Event)) -> Result<i32> {
    #[cfg(windows)]
    crate::child::tie_all_to_this_process();
    let is_waiting = folder.memory().ok().flatten().is_some_and(|memory| memory.waiting.is_some());
    if is_waiting && service.updates != Updates::Off {
        tell(apply(folder, service));
    }
    program(folder, service)?;
    Supervisor::new(folder, service, tell)?.run()
}

/// Whatever goes wrong here, the current set still starts.
fn apply(folder: &Folder, service: &Service) -> Event {
    let failed = Problem::io("switch to the set that was downloaded");
    let mut check = match Check::start(&service.installer, folder, Errand::Apply) {
        Ok(check) => check,
        Err(cause) => return Event::Warning { error: failed(cause.to_string()) },
    };
    while !check.has_ended() {
        std::thread::sleep(Duration::from_millis(10));
    }
    match check.answer() {
        Answer::Done { changed, waiting, .. } => Event::Checked { changed, waiting },
        Answer::Failed { error } => Event::Warning { error },
        Answer::Crashed(how) => Event::Warning { error: failed(format!("the installer {how}")) },
    }
}
