//! Telling a fault of this machine from a fault of a release.

use std::io::{self, Write};
use std::path::Path;

use flotilla_workflows::{Code, Problem, Result};

use crate::disk::failed;
use crate::folder::{Folder, Place};
use crate::lock::Lock;

/// A disk with less room than this is full, as far as a program can tell.
const ROOM: usize = 1 << 20;

/// How Unix and Windows say that a disk is full.
const FULL_DISK: [&str; 3] =
    ["no space left on device", "disk quota exceeded", "not enough space on the disk"];

fn try_writing(place: &Path) -> io::Result<()> {
    // A disk that compresses would find room for any number of zeros.
    let mut noise = vec![0; ROOM];
    fastrand::fill(&mut noise);
    let mut file = tempfile::tempfile_in(place)?;
    file.write_all(&noise)?;
    file.sync_all()
}

/// Fails if the machine is in a state in which a sound release might not work.
pub(crate) fn check(folder: &Folder, set: &Lock) -> Result<()> {
    let scratch = folder.place(Place::Scratch);
    try_writing(&scratch).map_err(failed("write in", &scratch))?;

    // Many services have no temporary folder that they may write in, and need none.
    let temporary = std::env::temp_dir();
    if let Err(cause) = try_writing(&temporary)
        && matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    {
        return Err(failed("write in", &temporary)(cause));
    }

    match set.packages().find(|(id, package)| folder.lacks_files(id, package)) {
        Some((id, _)) => Err(Problem::environment(Code::Damaged, format!("files of {id} have been deleted"))
            .hint(format!("run: {}", folder.command("verify --repair")))),
        None => Ok(()),
    }
}

/// A program that runs out of room often removes what it wrote, and then only its words show it.
pub(crate) fn speaks_of_full_disk(output: &str) -> bool {
    let output = output.to_lowercase();
    FULL_DISK.iter().any(|words| output.contains(words))
}

/// Whether a program did not start because of what it is. Anything else, such as a lack of memory
/// or a disk that lets nothing run, is this machine's fault.
pub(crate) fn is_programs_fault(cause: &io::Error) -> bool {
    // ENOEXEC, and macOS's EBADEXEC, EBADARCH and EBADMACHO. Windows's BAD_EXE_FORMAT and EXE_MACHINE_TYPE_MISMATCH.
    let not_a_program: &[i32] = match std::env::consts::OS {
        "windows" => &[193, 216],
        "macos" => &[8, 85, 86, 88],
        _ => &[8],
    };
    cause.kind() == io::ErrorKind::NotFound
        || cause.raw_os_error().is_some_and(|code| not_a_program.contains(&code))
}
