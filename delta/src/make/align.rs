//! Finding which stretch of the old file each stretch of the new one came from.
//!
//! As in bsdiff, a stretch may hold bytes that differ. A hash table takes the place of its suffix
//! array, so that time grows with the files' length alone, and a near match wins over a far one.

/// How many equal bytes start a match.
const SEED: usize = 8;
/// A longer file is indexed at wider steps.
const MAX_INDEXED: usize = 32 << 20;
/// How many places with the same seed are compared.
const TRIES: usize = 16;
/// How many bytes another alignment must gain to pay for a step, besides the cost of its jump.
const STEP_COST: usize = 4;
/// Text compresses so well that a short stretch is cheaper to add than to copy.
const STEP_COST_IN_TEXT: usize = 16;
/// After each so many bytes without a match, the search takes longer strides.
const PATIENCE: usize = 2048;
const LONGEST_STRIDE: usize = 61;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Match {
    pub(super) old: usize,
    pub(super) new: usize,
    pub(super) length: usize,
}

/// The places of the old file, sorted by the hash of their seed and then by position.
struct Index {
    step: usize,
    bits: u32,
    starts: Vec<u32>,
    places: Vec<u32>,
}

fn bucket(seed: &[u8; SEED], bits: u32) -> usize {
    (u64::from_le_bytes(*seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize
}

impl Index {
    fn of(old: &[u8]) -> Self {
        let step = old.len().div_ceil(MAX_INDEXED).max(1);
        let bits = (old.len() / step / 4).max(2).ilog2();
        let count = (old.len() + 1).saturating_sub(SEED).div_ceil(step);
        let seeds = || (0..count).filter_map(|place| Some((place, old[place * step..].first_chunk()?)));
        let mut starts = vec![0; (1 << bits) + 1];
        seeds().for_each(|(_, seed)| starts[bucket(seed, bits)] += 1);
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut places = vec![0; count];
        for (place, seed) in seeds().rev() {
            let start = &mut starts[bucket(seed, bits)];
            *start -= 1;
            places[*start as usize] = place as u32;
        }
        Self { step, bits, starts, places }
    }

    /// The places that may hold `seed`, and are nearest to `near`.
    fn candidates(&self, seed: &[u8; SEED], near: usize) -> impl Iterator<Item = usize> {
        let bucket = bucket(seed, self.bits);
        let all = &self.places[self.starts[bucket] as usize..self.starts[bucket + 1] as usize];
        let middle = all.partition_point(|place| *place as usize * self.step < near);
        all[middle.saturating_sub(TRIES / 2)..].iter().take(TRIES).map(|place| *place as usize * self.step)
    }
}

/// How many bytes the two begin with in common.
fn common(old: &[u8], new: &[u8]) -> usize {
    let words = old.as_chunks::<8>().0.iter().zip(new.as_chunks::<8>().0);
    let whole = 8 * words.take_while(|(old, new)| old == new).count();
    whole + old[whole..].iter().zip(&new[whole..]).take_while(|(old, new)| old == new).count()
}

/// How many of the scores give the highest sum.
fn best_length(scores: impl Iterator<Item = isize>) -> usize {
    let mut sum = 0;
    let mut best = (0, 0);
    for (index, score) in scores.enumerate() {
        sum += score;
        if sum > best.0 {
            best = (sum, index + 1);
        }
    }
    best.1
}

fn score((old, new): (&u8, &u8)) -> isize {
    if old == new { 1 } else { -1 }
}

impl Match {
    /// Lengthens it towards `end` in the new file, for as long as most bytes agree.
    fn grow(&mut self, old: &[u8], new: &[u8], end: usize) {
        let ahead = old[self.old + self.length..].iter().zip(&new[self.new + self.length..end]);
        self.length += best_length(ahead.map(score));
    }

    /// Gives the bytes between this match and the next to whichever fits them better, or to neither.
    fn meet(&mut self, next: &mut Self, old: &[u8], new: &[u8]) {
        let behind = old[..next.old].iter().rev().zip(new[self.new + self.length..next.new].iter().rev());
        let mut back = best_length(behind.map(score));
        self.grow(old, new, next.new);
        let shared = next.new - back..self.new + self.length;
        if !shared.is_empty() {
            let lead = |at: usize| {
                score((&old[self.old + at - self.new], &new[at]))
                    - score((&old[next.old + at - next.new], &new[at]))
            };
            let kept = best_length(shared.clone().map(lead));
            self.length -= shared.len() - kept;
            back -= kept;
        }
        *next = Self { old: next.old - back, new: next.new - back, length: next.length + back };
    }
}

/// The matches in the order of the new file. They do not overlap there.
pub(super) fn align(old: &[u8], new: &[u8]) -> Vec<Match> {
    let step_cost = if str::from_utf8(new).is_ok() { STEP_COST_IN_TEXT } else { STEP_COST };
    let index = Index::of(old);
    let mut matches = Vec::new();
    let mut current = Match::default();
    let mut at = 0;
    let mut last_found = 0;
    while let Some(seed) = new.get(at..).and_then(<[u8]>::first_chunk) {
        let expected = (current.old + at - current.new).min(old.len());
        let as_expected = common(&old[expected..], &new[at..]);
        if as_expected >= SEED {
            at += as_expected;
            last_found = at;
            continue;
        }
        let jump_cost = |place: usize| (place.abs_diff(expected) + 1).ilog2() as usize * 3 / 4;
        let found = index.candidates(seed, expected).map(|place| (place, common(&old[place..], &new[at..])));
        let best = found.max_by_key(|(place, length)| length.saturating_sub(jump_cost(*place)));
        let is_better = |(place, length): &(usize, usize)| {
            let agreeing =
                || old[expected..].iter().zip(&new[at..][..*length]).filter(|(old, new)| old == new);
            *length >= SEED && *length > agreeing().count() + step_cost + jump_cost(*place)
        };
        match best.filter(is_better) {
            Some((place, length)) => {
                let mut next = Match { old: place, new: at, length };
                current.meet(&mut next, old, new);
                matches.push(current);
                current = next;
                at += length;
                last_found = at;
            }
            // The strides vary, so that they cannot keep missing the indexed places.
            None => at += 1 + as_expected + ((at - last_found) / PATIENCE).min(at % LONGEST_STRIDE),
        }
    }
    current.grow(old, new, new.len());
    matches.push(current);
    matches.retain(|found| found.length > 0);
    matches
}
