//! Reading the sections of two programs, and learning how far the addresses have shifted between them.

use std::ops::Range;

use object::read::macho::{FatArch, MachOFatFile32};
use object::{Architecture, BinaryFormat, Object, ObjectSection, SectionKind};

use super::align::Match;
use crate::format::references::{self, Holds, SMALLEST, SPACE_SHIFT, Section};
use crate::format::shifts::{MAX_SECTIONS, MAX_SHIFTS, Shifts};

/// A shift is listed if it puts right this many references, among those to the next few addresses.
const FEWEST_VOTES: usize = 2;
const ADDRESSES_AHEAD: usize = 3;
const MAX_PROCESSORS: usize = 8;

/// A section, by the number of its processor and its name.
type Named = ((usize, String), Section);

/// None for a file that is no program, or is for another processor.
fn sections(file: &[u8]) -> Vec<Named> {
    let ranges = match MachOFatFile32::parse(file) {
        Ok(universal) => universal.arches().iter().take(MAX_PROCESSORS).map(FatArch::file_range).collect(),
        Err(_) => vec![(0, file.len() as u64)],
    };
    let of_one = |(processor, (start, size)): (usize, (u64, u64))| {
        sections_of_one(file.get(start as usize..)?.get(..size as usize)?, processor, start as i64)
    };
    ranges.into_iter().enumerate().filter_map(of_one).flatten().take(MAX_SECTIONS).collect()
}

fn span(ranges: impl Iterator<Item = Range<i64>>) -> Option<Range<i64>> {
    ranges.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
}

fn sections_of_one(bytes: &[u8], processor: usize, start: i64) -> Option<Vec<Named>> {
    let program = object::File::parse(bytes).ok()?;
    let instructions = match program.architecture() {
        Architecture::X86_64 | Architecture::I386 => Holds::X86,
        Architecture::Aarch64 => Holds::Arm64,
        _ => return None,
    };
    let space = (processor as i64) << SPACE_SHIFT;
    let placed = |address: u64| (address < 1 << (SPACE_SHIFT - 1)).then(|| space + address as i64);
    let mut loaded = Vec::new();
    for section in program.sections().filter(|section| section.address() > 0) {
        let addresses = placed(section.address())?..placed(section.address().checked_add(section.size())?)?;
        loaded.push((section.kind() == SectionKind::Text, addresses, section));
    }
    let image = span(loaded.iter().map(|(_, addresses, _)| addresses.clone()))?;
    let code =
        span(loaded.iter().filter(|(is_code, ..)| *is_code).map(|(_, addresses, _)| addresses.clone()))?;

    let mut found = Vec::new();
    for (is_code, addresses, section) in loaded {
        let is_inside = |(offset, size): &(u64, u64)| offset.saturating_add(*size) <= bytes.len() as u64;
        let Some((offset, size)) = section.file_range().filter(is_inside) else { continue };
        let name = section.name().unwrap_or_default().to_owned();
        let (holds, origin) = match program.format() {
            _ if is_code => (instructions, 0),
            BinaryFormat::Pe => (Holds::Offsets, placed(program.relative_address_base())?),
            _ => (Holds::Distances, 0),
        };
        let section = Section {
            holds,
            in_file: start + offset as i64..start + (offset + size) as i64,
            address: addresses.start,
            drift: 0,
            origin,
            image: image.start.max(space + SMALLEST)..image.end,
            code: code.clone(),
        };
        found.push(((processor, name), section));
    }
    Some(found)
}

/// The references that were matched vote on where their targets went.
pub(super) fn shifts(old: &[u8], new: &[u8], matches: &[Match]) -> Shifts {
    let later = sections(new);
    let with_drift = |(name, section): Named| {
        let lead = |section: &Section| section.address - section.in_file.start;
        let (_, later) = later.iter().find(|(other, _)| *other == name)?;
        Some(Section { drift: lead(later) - lead(&section), ..section })
    };
    let sections = Vec::from_iter(sections(old).into_iter().filter_map(with_drift));

    let mut votes = Vec::new();
    for found in matches {
        let moved = found.new as i64 - found.old as i64;
        let now = &new[found.new..][..found.length];
        for reference in references::find(&sections, &old[found.old..][..found.length], found.old as i64) {
            votes.extend(reference.shift_in(now, moved).map(|shift| (reference.target, shift)));
        }
    }
    votes.sort_unstable();
    let by_target = votes.chunk_by(|a, b| a.0 == b.0);
    let winners = Vec::from_iter(
        by_target.filter_map(|all| all.chunk_by(PartialEq::eq).max_by_key(|alike| alike.len())),
    );

    let mut from: Vec<(i64, i64)> = Vec::new();
    for (index, winner) in winners.iter().enumerate() {
        let (target, shift) = winner[0];
        let agreeing = winners[index..].iter().take(ADDRESSES_AHEAD).filter(|other| other[0].1 == shift);
        let is_new = shift != from.last().map_or(0, |(_, last)| *last);
        if is_new && agreeing.map(|other| other.len()).sum::<usize>() >= FEWEST_VOTES {
            from.push((target, shift));
        }
    }
    from.truncate(MAX_SHIFTS);
    Shifts { sections, from }
}
