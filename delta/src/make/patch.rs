//! The steps that turn one file into another.

use super::align::{Match, align};
use super::program;
use crate::format::jumps::Jumps;
use crate::format::shifts::Shifts;
use crate::format::streams::Streams;
use crate::format::{MAX_STEP_BYTES, put};

pub(super) fn patch(old: &[u8], new: &[u8]) -> Streams<Vec<u8>> {
    let matches = Vec::from_iter(align(old, new).into_iter().flat_map(within_limit));
    steps(old, new, &matches, &program::shifts(old, new, &matches))
}

fn within_limit(whole: Match) -> impl Iterator<Item = Match> {
    (0..whole.length).step_by(MAX_STEP_BYTES).map(move |done| Match {
        old: whole.old + done,
        new: whole.new + done,
        length: (whole.length - done).min(MAX_STEP_BYTES),
    })
}

fn steps(old: &[u8], new: &[u8], matches: &[Match], shifts: &Shifts) -> Streams<Vec<u8>> {
    let mut streams = Streams::default();
    shifts.write(&mut streams.programs);
    let mut position = 0;
    let mut jumps = Jumps::default();
    let mut gap: u64 = 0;
    let is_unfinished = matches.last().map_or(0, |last| last.new + last.length) < new.len();
    let end = is_unfinished.then_some(Match { old: 0, new: new.len(), length: 0 });
    for found in matches.iter().chain(&end) {
        let mut added = found.new - position;
        streams.added.extend(&new[position..found.new]);
        while added > MAX_STEP_BYTES {
            put(&mut streams.added_lengths, MAX_STEP_BYTES);
            put(&mut streams.copied_lengths, 0_usize);
            added -= MAX_STEP_BYTES;
        }
        put(&mut streams.added_lengths, added);
        put(&mut streams.copied_lengths, found.length);
        position = found.new + found.length;
        if found.length == 0 {
            continue;
        }

        let moved = found.new as i64 - found.old as i64;
        jumps.write(&mut streams.jumps, found.old as i64, found.new as i64, found.length);
        let mut predicted = old[found.old..][..found.length].to_vec();
        shifts.predict(&mut predicted, found.old as i64, moved);
        for (guess, truth) in predicted.iter().zip(&new[found.new..]) {
            if guess == truth {
                gap += 1;
            } else {
                put(&mut streams.gaps, std::mem::take(&mut gap));
                streams.corrections.push(truth.wrapping_sub(*guess));
            }
        }
    }
    put(&mut streams.gaps, gap);
    streams
}
