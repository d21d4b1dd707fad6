//! Which Macs the app in an archive is for, where its name does not say.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use flotilla_archive::{Entry, Gunzip, walk_tar, walk_zip};
use flotilla_compat::{Platform, Target};
use flotilla_workflows::Problem;

use crate::package::form::{Archive, HEAD_BYTES, TAR_GZ};
use crate::package::open::most_unpacked;
use crate::package::program::{Processor, Program};

/// `None` if that cannot be told. Staging says why, when it opens the file.
pub(crate) fn target_of(path: &Path, archive: Archive) -> Option<Target> {
    let file = File::open(path).ok()?;
    let limit = most_unpacked(file.metadata().ok()?.len());
    let mut processors = Vec::new();
    let mut visit = |entry: Entry| {
        let is_its_program =
            entry.name.split_once("/Contents/").is_some_and(|(_, rest)| rest.starts_with("MacOS/"));
        let mut head = Vec::new();
        if is_its_program
            && entry.contents.take(HEAD_BYTES).read_to_end(&mut head).is_ok()
            && let Some(Program::Native { processors: own, .. }) = Program::of(&head)
        {
            processors = own;
            // Only an error ends a walk.
            return Err(Problem::input("found", "the program"));
        }
        Ok(())
    };
    match archive {
        Archive::Zip => drop(walk_zip(file, limit, &mut visit)),
        TAR_GZ => drop(walk_tar("tar.gz", Gunzip::new(BufReader::new(file)), limit, &mut visit)),
        Archive::Tar(_) => {}
    }
    match (processors.contains(&Processor::Arm64), processors.contains(&Processor::X64)) {
        (true, true) => Some(Target::MacosUniversal),
        (true, false) => Some(Target::Only(Platform::MacosArm64)),
        (false, true) => Some(Target::Only(Platform::MacosX64)),
        (false, false) => None,
    }
}
