//! Taking every file of a package through the search, in flat memory.
//!
//! The bytes of an archive are searched too, as they pass on their way to being unpacked. That covers
//! what lies between its files, and all of one that turns out to be unreadable.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom, Write};

use flotilla_signing::{Counted, Progress};
use flotilla_workflows::plan::FoundSecret;
use flotilla_workflows::{Code, Problem, Result};

use super::archives::{self, Format, MAX_LISTING_BYTES};
use super::files;
use super::search::{Finds, MAX_CANDIDATES, Search};
use super::shapes::PRIVATE_KEY;
use crate::package::metered::Metered;
use crate::package::spool::scratch_failed;
use crate::package::{Package, Spool};

/// A compressed tar counts as two.
const MAX_DEPTH: usize = 16;
const MAX_FINDINGS: usize = 1000;
/// A package may unpack to a gibibyte, and this many times its size. Deflate gives at most 1032.
const MAX_EXPANSION: u64 = 4096;
const MAX_UNPACKED_BYTES: u64 = 256 << 30;

const WINDOW_BYTES: usize = 1 << 20;
/// Each window repeats this much of the one before, which is more than the longest spelling of a key.
const OVERLAP_BYTES: usize = 32 << 10;

pub(super) fn package(
    search: &Search,
    package: &Package,
    progress: &dyn Progress,
) -> Result<Vec<FoundSecret>> {
    let Package { spool, name, .. } = package;
    let allowed = spool.size.saturating_mul(MAX_EXPANSION).saturating_add(1 << 30).min(MAX_UNPACKED_BYTES);
    let left = Cell::new(allowed);
    let name = name.to_string();
    let mut walk = Walk { search, left: &left, found: Vec::new() };
    let place = Place { path: &name, folder: "", depth: 0 };
    walk.file(place, &mut Counted(spool.read(), progress), Some(spool))?;
    Ok(walk.found.iter().filter_map(|(path, finds)| finds.at(&name, path)).collect())
}

fn too_large(why: String) -> Problem {
    Problem::input(Code::TooLarge, format!("it cannot be searched for secrets: {why}"))
}

#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a str,
    /// What the paths of the files inside this one start with.
    folder: &'a str,
    depth: usize,
}

struct Walk<'a> {
    search: &'a Search,
    /// How many more bytes may be unpacked.
    left: &'a Cell<u64>,
    found: Vec<(String, Finds)>,
}

impl Walk<'_> {
    /// `spool` holds the same bytes as `contents`, if this is the staged file itself.
    fn file(&mut self, place: Place, contents: &mut dyn Read, spool: Option<&Spool>) -> Result<()> {
        let mut searched = Searched::new(self.search, Metered { reader: contents, left: self.left });
        let mut head = Vec::new();
        // `searched` keeps any error for `finish`.
        drop(searched.by_ref().take(WINDOW_BYTES as u64).read_to_end(&mut head));
        let found_before = self.found.len();
        let format = Format::of(&head);
        let appended = || spool.is_some_and(ends_as_a_zip).then_some(Format::Zip);
        if let Some(format) = format.or_else(appended) {
            self.archive(format, place, &mut head.as_slice().chain(&mut searched), spool)?;
        }
        let (mut finds, failure) = searched.finish();
        if self.left.get() == 0 {
            let most = MAX_UNPACKED_BYTES >> 30;
            return Err(too_large(format!(
                "it unpacks to over {MAX_EXPANSION} times its size, or {most} GiB"
            )));
        }
        if self.search.is_exhausted() {
            return Err(too_large(format!("over {MAX_CANDIDATES} strings in it have the shape of a key")));
        }
        // An inner file that ends early is only damaged.
        if let Some(cause) = failure.filter(|_| spool.is_some()) {
            return Err(scratch_failed(cause));
        }

        self.search.lone_key(&head, &mut finds);
        if files::is_shared_library(place.path, &head) {
            finds.other.remove(PRIVATE_KEY);
        }
        if format.is_some() {
            // The files inside were judged one by one, and with their names.
            finds.other.clear();
        } else {
            finds.other.extend(files::kind_of_secret(place.path, &head));
        }
        for (_, inner) in &self.found[found_before..] {
            finds.own.retain(|key| !inner.own.contains(key));
            finds.other.retain(|kind| !inner.other.contains(kind));
        }
        self.record(place.path, finds)
    }

    fn record(&mut self, path: &str, finds: Finds) -> Result<()> {
        if finds.is_empty() {
            return Ok(());
        }
        let is_safe_to_show = self.search.all_of(path.as_bytes()).is_empty();
        let path = if is_safe_to_show { path } else { "a-file-named-after-a-secret" };
        self.found.push((path.to_owned(), finds));
        if self.found.len() > MAX_FINDINGS {
            let message = format!("more than {MAX_FINDINGS} of its files hold secrets, such as {path}");
            return Err(
                Problem::refused("secret_in_package", message).hint("take them out, and build it again")
            );
        }
        Ok(())
    }

    fn archive(
        &mut self,
        format: Format,
        place: Place,
        bytes: &mut dyn Read,
        spool: Option<&Spool>,
    ) -> Result<()> {
        let depth = place.depth + 1;
        if depth > MAX_DEPTH {
            return Err(too_large(format!("it nests archives more than {MAX_DEPTH} deep")));
        }
        let mut refusal = None;
        let mut visit = |name: &str, contents: &mut dyn Read| {
            let path = archives::join(place.folder, name);
            refusal = self.file(Place { path: &path, folder: &path, depth }, contents, None).err();
            if refusal.is_some() { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
        };
        let listed = match (format, spool) {
            (Format::Zip, Some(spool)) => archives::zip(spool.read(), &mut visit),
            (Format::Zip, None) => archives::zip(copy_of(bytes)?, &mut visit),
            (Format::Tar, _) => archives::tar(bytes, &mut visit),
            (Format::Asar, _) => archives::asar(bytes, &mut visit),
            (Format::Ar, _) => archives::ar(bytes, &mut visit),
            (Format::Compressed(compression), _) => {
                let mut plain = compression.undo(bytes).map_err(Problem::io("unpack it"))?;
                return self.file(Place { depth, ..place }, &mut plain, None);
            }
        };
        match (refusal, listed) {
            (Some(problem), _) => Err(problem),
            (None, Err(cause)) if cause.kind() == io::ErrorKind::FileTooLarge && self.left.get() > 0 => {
                Err(too_large(format!("an archive's list of files is over {} MiB", MAX_LISTING_BYTES >> 20)))
            }
            (None, _) => Ok(()),
        }
    }
}

/// A zip is read from its end, so one inside another archive has to be written out.
fn copy_of(bytes: &mut dyn Read) -> Result<std::fs::File> {
    let mut copy = tempfile::tempfile().map_err(scratch_failed)?;
    let mut chunk = vec![0; 64 << 10];
    while let Ok(count @ 1..) = bytes.read(&mut chunk) {
        copy.write_all(&chunk[..count]).map_err(scratch_failed)?;
    }
    Ok(copy)
}

/// An installer that unpacks itself is a program with a zip after it.
fn ends_as_a_zip(spool: &Spool) -> bool {
    let mut reader = spool.read();
    let mut tail = Vec::new();
    let start = SeekFrom::Start(spool.size.saturating_sub(1 << 16));
    let is_read = reader.seek(start).and_then(|_| reader.read_to_end(&mut tail)).is_ok();
    is_read && memchr::memmem::find(&tail, b"PK\x05\x06").is_some()
}

/// Searches all that is read through it, a window at a time.
struct Searched<'a, R> {
    search: &'a Search,
    reader: R,
    window: Vec<u8>,
    finds: Finds,
    /// Whatever reads from here may drop an error, so it is kept, and ends the stream.
    failure: Option<io::Error>,
}

impl<'a, R: Read> Searched<'a, R> {
    fn new(search: &'a Search, reader: R) -> Self {
        Self { search, reader, window: Vec::new(), finds: Finds::default(), failure: None }
    }

    fn search_if_full(&mut self) {
        if self.window.len() >= WINDOW_BYTES {
            self.search.part(&self.window, &mut self.finds);
            self.window.drain(..self.window.len() - OVERLAP_BYTES);
        }
    }

    /// Searches what nothing has read yet.
    fn finish(mut self) -> (Finds, Option<io::Error>) {
        while self.failure.is_none() {
            let room = (WINDOW_BYTES - self.window.len()) as u64;
            match self.reader.by_ref().take(room).read_to_end(&mut self.window) {
                Ok(0) => break,
                Ok(_) => self.search_if_full(),
                Err(cause) => self.failure = Some(cause),
            }
        }
        self.search.part(&self.window, &mut self.finds);
        (self.finds, self.failure)
    }
}

impl<R: Read> Read for Searched<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_some() {
            return Ok(0);
        }
        let count = self.reader.read(into).unwrap_or_else(|cause| {
            self.failure = Some(cause);
            0
        });
        self.window.extend_from_slice(&into[..count]);
        self.search_if_full();
        Ok(count)
    }
}
