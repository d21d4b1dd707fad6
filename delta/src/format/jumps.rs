//! Where in the old file each copy starts, told by where the last few ended.
//!
//! A file often goes on where it left off, after something has been put in or borrowed from elsewhere.

use std::io::{self, Read};

use integer_encoding::VarIntReader;

use super::{checked_address, put};

const REMEMBERED: usize = 4;
const GUESSES: i64 = 2 * REMEMBERED as i64;

/// The ends of the last copies, in the old file and in the new.
#[derive(Default)]
pub(crate) struct Jumps([(i64, i64); REMEMBERED]);

impl Jumps {
    /// Since each of those, the old file has either kept step with the new one, or stood still.
    fn guess(&self, number: i64, new: i64) -> i64 {
        let (old_end, new_end) = self.0[number as usize / 2];
        if number % 2 == 0 { old_end + new - new_end } else { old_end }
    }

    fn remember(&mut self, old: i64, new: i64, length: usize) {
        self.0.rotate_right(1);
        self.0[0] = (old + length as i64, new + length as i64);
    }

    pub(crate) fn write(&mut self, into: &mut Vec<u8>, old: i64, new: i64, length: usize) {
        let told = |number| (old - self.guess(number, new)) * GUESSES + number;
        put(
            into,
            (0..GUESSES).map(told).min_by_key(|told| told.div_euclid(GUESSES).abs()).unwrap_or_default(),
        );
        self.remember(old, new, length);
    }

    pub(crate) fn read(&mut self, from: &mut impl Read, new: i64, length: usize) -> io::Result<i64> {
        let told: i64 = from.read_varint()?;
        let old = checked_address(self.guess(told.rem_euclid(GUESSES), new), told.div_euclid(GUESSES))?;
        self.remember(old, new, length);
        Ok(old)
    }
}
