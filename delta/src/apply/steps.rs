//! Building one file from its steps.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use integer_encoding::VarIntReader;

use crate::format::jumps::Jumps;
use crate::format::shifts::Shifts;
use crate::format::streams::{Stream, Streams};
use crate::format::{MAX_STEP_BYTES, damaged, read_count};

/// It has no end of its own, so its reader must stop at the file's size.
pub(super) struct Stepping<'a> {
    streams: &'a mut Streams<Stream>,
    old: Option<File>,
    shifts: Shifts,
    /// What the last step made.
    made: Cursor<Vec<u8>>,
    /// Where in the new file the next step begins.
    position: i64,
    jumps: Jumps,
    /// How many more copied bytes need no correction.
    gap: u64,
}

impl<'a> Stepping<'a> {
    pub(super) fn begin(streams: &'a mut Streams<Stream>, old: Option<File>) -> io::Result<Self> {
        let shifts = Shifts::read(&mut streams.programs)?;
        let gap = streams.gaps.read_varint()?;
        Ok(Self { streams, old, shifts, made: Cursor::default(), position: 0, jumps: Jumps::default(), gap })
    }

    fn step(&mut self) -> io::Result<()> {
        let added = read_count(&mut self.streams.added_lengths, MAX_STEP_BYTES)?;
        let copied = read_count(&mut self.streams.copied_lengths, MAX_STEP_BYTES)?;
        let mut made = std::mem::take(&mut self.made).into_inner();
        made.resize(added + copied, 0);
        self.streams.added.read_exact(&mut made[..added])?;
        self.position += added as i64;
        if copied > 0 {
            self.copy(&mut made[added..])?;
            self.correct(&mut made[added..])?;
            self.position += copied as i64;
        }
        self.made = Cursor::new(made);
        Ok(())
    }

    fn copy(&mut self, into: &mut [u8]) -> io::Result<()> {
        let old = self.old.as_mut().ok_or_else(|| damaged("a step copies from no file"))?;
        let start = self.jumps.read(&mut self.streams.jumps, self.position, into.len())?;
        old.seek(SeekFrom::Start(start.try_into().map_err(|_| damaged("a step copies from nowhere"))?))?;
        old.read_exact(into)?;
        self.shifts.predict(into, start, self.position - start);
        Ok(())
    }

    fn correct(&mut self, mut bytes: &mut [u8]) -> io::Result<()> {
        while self.gap < bytes.len() as u64 {
            let wrong = self.gap as usize;
            let mut correction = [0];
            self.streams.corrections.read_exact(&mut correction)?;
            bytes[wrong] = bytes[wrong].wrapping_add(correction[0]);
            bytes = &mut bytes[wrong + 1..];
            self.gap = self.streams.gaps.read_varint()?;
        }
        self.gap -= bytes.len() as u64;
        Ok(())
    }
}

impl Read for Stepping<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.made.position() == self.made.get_ref().len() as u64 {
            self.step()?;
        }
        self.made.read(into)
    }
}
