//! The places in a program that hold an address.
//!
//! When code moves, every call to it changes. If both sides can find those places in the old bytes,
//! and know how far each address has shifted, the new values need not be sent. Nothing is
//! disassembled: a wrong guess is corrected like any other byte, and only costs room.

use std::ops::Range;

/// The bits of an address above this number tell the processors of a universal program apart.
pub(crate) const SPACE_SHIFT: u32 = 48;
/// A smaller number in data is more likely a count than an address.
pub(crate) const SMALLEST: i64 = 1 << 16;

const ARM_BRANCH_BITS: u32 = 0x03ff_ffff;
const ARM_PAGE_BITS: u32 = 0x60ff_ffe0;
const ARM_OFFSET_BITS: u32 = 0xfff << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    X86,
    Arm64,
    /// Pointers, and 32-bit offsets from the section's `origin`.
    Offsets,
    /// Pointers, and 32-bit distances to code.
    Distances,
}

/// A section of the old program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Section {
    pub(crate) holds: Holds,
    pub(crate) in_file: Range<i64>,
    pub(crate) address: i64,
    /// How much further it has moved in memory than in the file.
    pub(crate) drift: i64,
    pub(crate) origin: i64,
    /// The addresses of the whole program, and of its code.
    pub(crate) image: Range<i64>,
    pub(crate) code: Range<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Distance,
    Absolute,
    /// `b` or `bl`.
    ArmBranch,
    /// `adrp`, which gives the page of an address.
    ArmPage,
    /// The `add`, load or store after it, which gives the rest in units of this power of two.
    ArmOffset(u32),
}

/// Four bytes that lead to `target`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reference {
    /// Where in the searched bytes it is.
    pub(crate) at: usize,
    pub(crate) target: i64,
    word: u32,
    form: Form,
    address: i64,
    drift: i64,
}

fn word_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// Whether these bytes end in a call, a jump, or an operand that counts from the instruction pointer.
fn leads_to_distance(before: &[u8]) -> bool {
    match before {
        [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f] => true,
        [.., operand] => operand & 0xc7 == 0x05,
        [] => false,
    }
}

fn arm_branch_distance(word: u32) -> Option<i64> {
    (word & 0x7c00_0000 == 0x1400_0000).then_some(i64::from((word << 6) as i32 >> 4))
}

/// The address that an `adrp` at `address` makes, together with the instruction after it.
fn arm_pair_target(address: i64, first: u32, second: u32) -> Option<(i64, u32)> {
    let is_pair = first & 0x9f00_0000 == 0x9000_0000 && (second >> 5) & 31 == first & 31;
    let unit = match second {
        _ if !is_pair => return None,
        add if add & 0xffc0_0000 == 0x9100_0000 => 0,
        vector if vector & 0x3f80_0000 == 0x3d80_0000 => 4,
        access if access & 0x3b00_0000 == 0x3900_0000 => access >> 30,
        _ => return None,
    };
    let pages = ((first >> 5) << 13 | ((first >> 29) & 3) << 11) as i32 >> 11;
    let offset = ((second & ARM_OFFSET_BITS) >> 10) << unit;
    Some(((address & !0xfff) + (i64::from(pages) << 12) + i64::from(offset), unit))
}

impl Section {
    /// Adds the references at `at` to `found`, and returns how far on the next can be.
    fn look(&self, bytes: &[u8], at: usize, address: i64, found: &mut Vec<Reference>) -> Option<usize> {
        let word = word_at(bytes, at)?;
        let number = i64::from(word as i32);
        let reference = |form, target| Reference { at, target, word, form, address, drift: self.drift };
        let inside = |target: i64| Some(target).filter(|target| self.image.contains(target));
        match self.holds {
            Holds::X86 => match inside(address + 4 + number).filter(|_| leads_to_distance(&bytes[..at])) {
                Some(target) => found.push(reference(Form::Distance, target)),
                None => return Some(1),
            },
            Holds::Arm64 => {
                let branch = arm_branch_distance(word).and_then(|distance| inside(address + distance));
                found.extend(branch.map(|target| reference(Form::ArmBranch, target)));
                if let Some(second) = word_at(bytes, at + 4)
                    && let Some((target, unit)) = arm_pair_target(address, word, second)
                    && self.image.contains(&target)
                {
                    found.push(reference(Form::ArmPage, target));
                    found.push(Reference {
                        at: at + 4,
                        word: second,
                        ..reference(Form::ArmOffset(unit), target)
                    });
                }
            }
            Holds::Offsets | Holds::Distances => {
                let space = address >> SPACE_SHIFT << SPACE_SHIFT;
                let high = word_at(bytes, at + 4).filter(|_| address % 8 == 0);
                let pointer = high.map(|high| (i64::from(high) << 32 | i64::from(word)).wrapping_add(space));
                if let Some(target) = pointer.and_then(inside) {
                    found.push(reference(Form::Absolute, target));
                    return Some(8);
                }
                let short = match self.holds {
                    _ if number.abs() < SMALLEST => None,
                    Holds::Offsets => {
                        inside(self.origin + number).map(|target| reference(Form::Absolute, target))
                    }
                    _ => self
                        .code
                        .contains(&(address + number))
                        .then(|| reference(Form::Distance, address + number)),
                };
                found.extend(short);
            }
        }
        Some(4)
    }
}

/// The references in `bytes`, which are those of the old file from `start` on.
pub(crate) fn find(sections: &[Section], bytes: &[u8], start: i64) -> Vec<Reference> {
    let mut found = Vec::new();
    for section in sections {
        let from = section.in_file.start.max(start);
        let to = section.in_file.end.min(start + bytes.len() as i64);
        if from >= to {
            continue;
        }
        let own = &bytes[..(to - start) as usize];
        let first_address = section.address + start - section.in_file.start;
        let mut at = (from - start) as usize;
        if section.holds != Holds::X86 {
            at += (-(first_address + at as i64)).rem_euclid(4) as usize;
        }
        while let Some(step) = section.look(own, at, first_address + at as i64, &mut found) {
            at += step;
        }
    }
    found
}

impl Reference {
    /// Its four bytes, once they have `moved` in the file and its target has shifted.
    pub(crate) fn predict(&self, moved: i64, shift: i64) -> [u8; 4] {
        let address = self.address + moved + self.drift;
        let target = self.target + shift;
        let with = |bits: u32, value: u32| self.word & !bits | value & bits;
        let word = match self.form {
            Form::Distance => self.word.wrapping_add((shift - moved - self.drift) as u32),
            Form::Absolute => self.word.wrapping_add(shift as u32),
            Form::ArmBranch => with(ARM_BRANCH_BITS, ((target - address) >> 2) as u32),
            Form::ArmPage => {
                let pages = ((target >> 12) - (address >> 12)) as u32;
                with(ARM_PAGE_BITS, (pages & 3) << 29 | ((pages >> 2) & 0x7_ffff) << 5)
            }
            Form::ArmOffset(unit) => with(ARM_OFFSET_BITS, (target as u32 & 0xfff) >> unit << 10),
        };
        word.to_le_bytes()
    }

    /// How far its target has shifted, to judge by the bytes that the searched ones have become.
    pub(crate) fn shift_in(&self, new: &[u8], moved: i64) -> Option<i64> {
        let address = self.address + moved + self.drift;
        let word = word_at(new, self.at)?;
        let change = i64::from(word.wrapping_sub(self.word) as i32);
        match self.form {
            Form::Distance => Some(change + moved + self.drift),
            Form::Absolute => Some(change),
            Form::ArmBranch => Some(address + arm_branch_distance(word)? - self.target),
            Form::ArmPage => {
                Some(arm_pair_target(address, word, word_at(new, self.at + 4)?)?.0 - self.target)
            }
            Form::ArmOffset(_) => None,
        }
    }
}
