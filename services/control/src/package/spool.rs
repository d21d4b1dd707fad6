//! A private copy of a file, so that what is checked, signed and stored is one set of bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use flotilla_signing::{Counted, Digest, Progress, copy_hashed};
use flotilla_workflows::{Code, Problem, Result};

use super::bad_package;
use super::form::HEAD_BYTES;

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 30;

/// The file has no name, so no other process can open it, and a crash leaves nothing behind.
pub(crate) struct Spool {
    file: Mutex<File>,
    pub(crate) sha256: Digest,
    pub(crate) size: u64,
}

pub(super) fn scratch_failed(cause: impl std::fmt::Display) -> Problem {
    Problem::environment(Code::Io, format!("cannot use a temporary file: {cause}"))
        .hint("set TMPDIR to a folder with room for the package")
}

pub(super) fn not_a_file() -> Problem {
    bad_package("it is not a file").hint("stage an archive or an installer, not a folder")
}

fn unreadable(cause: io::Error) -> Problem {
    Problem::input("unreadable_file", format!("it cannot be read: {cause}"))
}

impl Spool {
    pub(super) fn into_file(self) -> Result<(File, u64)> {
        let mut file = self.file.into_inner().map_err(scratch_failed)?;
        file.rewind().map_err(scratch_failed)?;
        Ok((file, self.size))
    }

    pub(super) fn copy(path: &Path, progress: &dyn Progress) -> Result<Self> {
        // Opening a pipe would wait for its writer.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(not_a_file());
        }
        Self::copy_open(&File::open(path).map_err(unreadable)?, &path.display().to_string(), progress)
    }

    pub(super) fn copy_open(mut file: &File, label: &str, progress: &dyn Progress) -> Result<Self> {
        let metadata = file.metadata().map_err(unreadable)?;
        if metadata.len() == 0 {
            return Err(bad_package("it is empty"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(Problem::input(
                Code::TooLarge,
                format!("it is larger than {} GiB", MAX_FILE_BYTES >> 30),
            ));
        }
        progress.begin(&format!("reading {label}"), metadata.len());
        file.rewind().map_err(unreadable)?;
        let spool = Self::fill(Counted(file, progress))?;
        if spool.size != metadata.len() {
            return Err(
                bad_package("it changed while it was being read").hint("wait until the build has finished")
            );
        }
        Ok(spool)
    }

    pub(crate) fn fill(from: impl Read) -> Result<Self> {
        let mut file = tempfile::tempfile().map_err(scratch_failed)?;
        let mut is_write = false;
        let copied = copy_hashed(from, |chunk| file.write_all(chunk).inspect_err(|_| is_write = true));
        let (sha256, size) = copied.map_err(|cause| {
            if is_write { scratch_failed(cause) } else { Problem::io("read it to its end")(cause) }
        })?;
        Ok(Self { file: file.into(), sha256, size })
    }

    /// Fewer than `length` where the file ends sooner.
    pub(super) fn bytes_at(&self, at: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let reader = Reader { file: &self.file, at: at.min(self.size) };
        reader.take(length).read_to_end(&mut bytes).map_err(scratch_failed)?;
        Ok(bytes)
    }

    /// Enough to tell what it is.
    pub(super) fn head(&self) -> Result<Vec<u8>> {
        self.bytes_at(0, HEAD_BYTES)
    }

    pub(crate) fn read(&self) -> Reader<'_> {
        Reader { file: &self.file, at: 0 }
    }
}

/// A spool's contents. Each reader has a position of its own.
pub(crate) struct Reader<'a> {
    file: &'a Mutex<File>,
    at: u64,
}

impl Reader<'_> {
    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.at))?;
        work(&mut file)
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.with_file(|file| file.read(into)).inspect(|count| self.at += *count as u64)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.with_file(|file| file.seek(to)).inspect(|at| self.at = *at)
    }
}
