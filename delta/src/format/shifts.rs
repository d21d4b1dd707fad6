//! How far each address of an old program has shifted in the new one.

use std::io::{self, Read};

use super::references::{self, Holds, Section};
use super::{put, read_address, read_count};

pub(crate) const MAX_SECTIONS: usize = 256;
/// It bounds the memory that applying takes.
pub(crate) const MAX_SHIFTS: usize = 1 << 21;
const HOLDS: [Holds; 4] = [Holds::X86, Holds::Arm64, Holds::Offsets, Holds::Distances];

/// The default is for a file that is no program, and predicts no change.
#[derive(Debug, Default)]
pub(crate) struct Shifts {
    pub(crate) sections: Vec<Section>,
    /// Old addresses in order, each with the shift that holds from there to the next.
    pub(crate) from: Vec<(i64, i64)>,
}

impl Shifts {
    /// Turns the old file's bytes from `start` on into what they should be once they have `moved`.
    pub(crate) fn predict(&self, bytes: &mut [u8], start: i64, moved: i64) {
        for reference in references::find(&self.sections, bytes, start) {
            let passed = self.from.partition_point(|(address, _)| *address <= reference.target);
            let shift = self.from[..passed].last().map_or(0, |(_, shift)| *shift);
            bytes[reference.at..][..4].copy_from_slice(&reference.predict(moved, shift));
        }
    }

    pub(crate) fn write(&self, into: &mut Vec<u8>) {
        put(into, self.sections.len());
        for Section { holds, in_file, address, drift, origin, image, code } in &self.sections {
            put(into, HOLDS.iter().take_while(|other| *other != holds).count());
            for range in [in_file, image, code] {
                put(into, range.start);
                put(into, range.end);
            }
            [address, drift, origin].into_iter().for_each(|number| put(into, *number));
        }
        put(into, self.from.len());
        let pairs = || [(0, 0)].iter().chain(&self.from).zip(&self.from);
        pairs().for_each(|((last, _), (address, _))| put(into, address - last));
        pairs().for_each(|((_, last), (_, shift))| put(into, shift - last));
    }

    pub(crate) fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut sections = Vec::new();
        for _ in 0..read_count(stream, MAX_SECTIONS)? {
            let holds = HOLDS[read_count(stream, HOLDS.len() - 1)?];
            let mut next = || read_address(stream, 0);
            sections.push(Section {
                holds,
                in_file: next()?..next()?,
                image: next()?..next()?,
                code: next()?..next()?,
                address: next()?,
                drift: next()?,
                origin: next()?,
            });
        }
        let mut from = vec![(0, 0); read_count(stream, MAX_SHIFTS)?];
        let mut last = 0;
        for (address, _) in &mut from {
            *address = read_address(stream, last)?;
            last = *address;
        }
        last = 0;
        for (_, shift) in &mut from {
            *shift = read_address(stream, last)?;
            last = *shift;
        }
        Ok(Self { sections, from })
    }
}
