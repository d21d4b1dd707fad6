//! Bounding how much a parser may read, and so how much it can hold or do.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};

/// A reader that fails once it has given what `left` allows.
pub struct Metered<'a, R> {
    pub reader: R,
    pub left: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.left.get() == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = self.reader.read(into)?;
        self.left.set(self.left.get().saturating_sub(count as u64));
        Ok(count)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}
