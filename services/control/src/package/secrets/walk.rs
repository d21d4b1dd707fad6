//! Taking every file of a package through the search, in flat memory.
//!
//! The bytes of an archive are searched too, as they pass on their way to being unpacked. That covers
//! what lies between its files, and all of one that turns out to be unreadable.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom, Write};

use flotilla_archive::{MAX_LISTING_BYTES, Metered};
use flotilla_signing::{Counted, Progress};
use flotilla_workflows::plan::FoundSecret;
use flotilla_workflows::{Code, Problem, Result};

use super::archives;
use super::files;
use super::search::{Finds, MAX_CANDIDATES, Search};
use super::searched::{Searched, WINDOW_BYTES};
use super::shapes::PRIVATE_KEY;
use crate::package::format::Format;
use crate::package::spool::scratch_failed;
use crate::package::{Package, Spool};

/// A compressed tar counts as two.
const MAX_DEPTH: usize = 16;
const MAX_FINDINGS: usize = 1000;
/// A package may unpack to a gibibyte, and this many times its size. Deflate gives at most 1032.
const MAX_EXPANSION: u64 = 4096;
const MAX_UNPACKED_BYTES: u64 = 256 << 30;

/// How many bytes may be unpacked from a file of this size, archives inside archives included.
pub(crate) fn unpacked_limit(size: u64) -> u64 {
    size.saturating_mul(MAX_EXPANSION).saturating_add(1 << 30).min(MAX_UNPACKED_BYTES)
}

/// The search of one package.
pub(crate) struct Scan<'a> {
    search: &'a Search,
    name: String,
    left: Cell<u64>,
    found: Vec<(String, Finds)>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(search: &'a Search, package: &Package) -> Self {
        let left = Cell::new(unpacked_limit(package.spool.size));
        Self { search, name: package.name.to_string(), left, found: Vec::new() }
    }

    fn walk(&mut self) -> Walk<'_> {
        Walk { search: self.search, left: &self.left, found: &mut self.found }
    }

    /// Searches a package that nothing else goes through, and whatever it turns out to hold.
    pub(super) fn whole(mut self, spool: &Spool, progress: &dyn Progress) -> Result<Vec<FoundSecret>> {
        let name = self.name.clone();
        let place = Place { path: &name, folder: "", depth: 0 };
        self.walk().file(place, &mut Counted(spool.read(), progress), Some(spool))?;
        Ok(self.finish())
    }

    /// Searches one file of an archive that is being checked, so that it is unpacked only once.
    pub(crate) fn entry(&mut self, name: &str, contents: &mut dyn Read) -> Result<()> {
        let path = archives::join("", name);
        self.walk().file(Place { path: &path, folder: &path, depth: 1 }, contents, None)
    }

    /// Searches the tars that were joined to the end of the one that was checked.
    pub(crate) fn further_tars(&mut self, rest: &mut dyn Read) -> Result<()> {
        let name = self.name.clone();
        self.walk().archive(Format::Tar, Place { path: &name, folder: "", depth: 0 }, rest, None)
    }

    /// A reader that searches the bytes around the entries, as they pass.
    pub(crate) fn watch<R: Read>(&self, reader: R) -> Searched<'a, R> {
        Searched::new(self.search, reader)
    }

    /// Reads what is left of a watched stream. Returns the error that ended it, if one did.
    pub(crate) fn end(&mut self, watched: Searched<impl Read>) -> Result<Option<io::Error>> {
        let (mut finds, failure) = watched.finish();
        // The files inside were judged one by one, and with their names.
        finds.other.clear();
        for (_, inner) in &self.found {
            finds.own.retain(|key| !inner.own.contains(key));
        }
        let name = self.name.clone();
        self.walk().check_limits()?;
        self.walk().record(&name, finds)?;
        Ok(failure)
    }

    pub(crate) fn finish(self) -> Vec<FoundSecret> {
        self.found.iter().filter_map(|(path, finds)| finds.at(&self.name, path)).collect()
    }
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
    found: &'a mut Vec<(String, Finds)>,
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
        self.check_limits()?;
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

    fn check_limits(&self) -> Result<()> {
        if self.left.get() == 0 {
            let most = MAX_UNPACKED_BYTES >> 30;
            return Err(too_large(format!(
                "it unpacks to over {MAX_EXPANSION} times its size, or {most} GiB"
            )));
        }
        if self.search.is_exhausted() {
            return Err(too_large(format!("over {MAX_CANDIDATES} strings in it have the shape of a key")));
        }
        Ok(())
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
