//! One entry of an archive of any form.

use std::fmt::Display;
use std::io::{self, Read};

use flotilla_workflows::{Problem, Result};

pub struct Entry<'a> {
    /// As the archive spells it.
    pub name: &'a str,
    pub kind: EntryKind,
    /// Empty unless it is a file.
    pub contents: &'a mut dyn Read,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EntryKind {
    Folder,
    File {
        size: u64,
        /// Whether it has an execute bit. A zip that was made on Windows has none.
        is_executable: bool,
    },
    Link(String),
    /// Another name for an earlier file.
    HardLink(String),
    /// Such as a device or a pipe.
    Other,
}

/// Takes each entry in turn. An error ends the walk.
pub type Visit<'a> = &'a mut dyn FnMut(Entry) -> Result<()>;

/// `form` is like `zip`.
pub(crate) fn damaged(form: &str, why: impl Display) -> Problem {
    Problem::input("bad_package", format!("it is not a complete, readable {form}: {why}"))
        .hint("build it again, or if it was copied or downloaded, fetch all of it")
}

/// For an error while `what` is read. The system gives a number to its own, and a decoder does not.
pub(crate) fn unreadable(form: &str, what: &str, cause: &io::Error) -> Problem {
    match cause.kind() {
        _ if cause.raw_os_error().is_some() => Problem::io("read the package")(cause),
        io::ErrorKind::UnexpectedEof => damaged(form, format!("{what} is cut short")),
        _ => damaged(form, format!("{what} is damaged")),
    }
}

/// The contents of a file, held to the size that the archive declares.
pub struct Contents<R> {
    reader: R,
    left: u64,
    /// Whoever reads may drop an error, so the first is kept.
    failure: Option<io::Error>,
}

impl<R: Read> Contents<R> {
    pub fn new(reader: R, size: u64) -> Self {
        Self { reader, left: size, failure: None }
    }

    /// Shows the file to `visit`, and reads the rest of it, since its checksum comes last.
    pub fn show(mut self, form: &str, name: &str, kind: EntryKind, visit: Visit) -> Result<()> {
        let visited = visit(Entry { name, kind, contents: &mut self });
        if visited.is_ok() {
            drop(io::copy(&mut self, &mut io::sink()));
        }
        match &self.failure {
            Some(cause) => Err(unreadable(form, &format!("its entry {name:.200?}"), cause)),
            None => visited,
        }
    }

    fn read_within_size(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(into)?;
        if count == 0 && self.left > 0 && !into.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.left = self.left.checked_sub(count as u64).ok_or(io::ErrorKind::InvalidData)?;
        Ok(count)
    }
}

impl<R: Read> Read for Contents<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            match self.read_within_size(into) {
                Err(cause) if cause.kind() != io::ErrorKind::Interrupted => self.failure = Some(cause),
                read => return read,
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}
