//! What a delta holds. Installed programs read it, so any change here needs a new [`VERSION`].

pub(crate) mod jumps;
pub(crate) mod references;
pub(crate) mod shifts;
pub(crate) mod streams;
pub(crate) mod table;
pub(crate) mod tree;

use std::io::{self, Read};

use integer_encoding::{VarInt, VarIntReader};

pub(crate) const VERSION: u8 = 1;
/// The most that one step of a patch adds, and the most that it copies.
pub(crate) const MAX_STEP_BYTES: usize = 1 << 20;
/// No address or offset is further from zero, so that sums of a few cannot overflow.
const MAX_ADDRESS: u64 = 1 << 56;

pub(crate) fn damaged(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

pub(crate) fn put(into: &mut Vec<u8>, number: impl VarInt) {
    let mut bytes = [0; 10];
    let length = number.encode_var(&mut bytes);
    into.extend(&bytes[..length]);
}

pub(crate) fn read_count(from: &mut impl Read, most: usize) -> io::Result<usize> {
    let count = usize::try_from(from.read_varint::<u64>()?).ok();
    count.filter(|count| *count <= most).ok_or_else(|| damaged("a count is too large"))
}

fn checked_address(start: i64, distance: i64) -> io::Result<i64> {
    let address = start.checked_add(distance);
    address.filter(|at| at.unsigned_abs() <= MAX_ADDRESS).ok_or_else(|| damaged("an address is too large"))
}

/// Reads how far an address is from `last`, and returns the address.
fn read_address(from: &mut impl Read, last: i64) -> io::Result<i64> {
    checked_address(last, from.read_varint()?)
}
