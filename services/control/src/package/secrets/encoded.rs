//! Finding the stretches of base64, hex and UTF-16 among other bytes.
//!
//! Only a stretch that could spell a key matters. So the searches step by that length, and never look
//! at most bytes.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// 32 bytes in base64, without the padding.
const SEED_CHARS: usize = 43;
const SEED_DIGITS: usize = 64;

/// The characters of both base64 alphabets, and those that break it into lines.
const IS_IN_BLOCK: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_' | b'\r' | b'\n' | b'\\');
        byte += 1;
    }
    table
};

/// Base64 or hex, on one line or several.
#[derive(Default)]
pub(super) struct Block {
    /// Its lines joined, in the standard alphabet.
    text: Vec<u8>,
    lines: Vec<Range<usize>>,
    /// Whether one `=` follows it, as one follows a seed.
    is_padded_once: bool,
}

pub(super) fn blocks(bytes: &[u8]) -> impl Iterator<Item = Block> {
    let mut start = 0;
    std::iter::from_fn(move || {
        while let Some(other) =
            bytes.get(start..start + SEED_CHARS)?.iter().rposition(|byte| !IS_IN_BLOCK[usize::from(*byte)])
        {
            start += other + 1;
        }
        let (block, length) = Block::read(&bytes[start..]);
        start += length;
        Some(block)
    })
}

impl Block {
    /// Returns the block at the start of `bytes`, and how many of them it takes.
    fn read(bytes: &[u8]) -> (Self, usize) {
        let mut block = Self::default();
        let mut line_start = 0;
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            let is_at_line_start = line_start == block.text.len();
            match (byte, bytes.get(at + 1)) {
                (b'-', _) => block.text.push(b'+'),
                (b'_', _) => block.text.push(b'/'),
                // JSON may escape a slash.
                (b'\\', Some(b'/')) => {}
                (b'\\' | b'\r' | b'\n', next) => {
                    at += usize::from(byte == b'\\' && matches!(next, Some(b'n' | b'r' | b't')));
                    block.end_line(line_start);
                    line_start = block.text.len();
                }
                (b' ' | b'\t', _) if is_at_line_start => {}
                _ if IS_IN_BLOCK[usize::from(byte)] => block.text.push(byte),
                _ => break,
            }
            at += 1;
        }
        block.end_line(line_start);
        let rest = &bytes[at..];
        block.is_padded_once = rest.starts_with(b"=") && !rest.starts_with(b"==");
        (block, at)
    }

    fn end_line(&mut self, start: usize) {
        if self.text.len() - start >= SEED_CHARS {
            self.lines.push(start..self.text.len());
        }
    }

    /// Each 32 bytes that stand alone, as a seed does. Nothing but its public half tells one from a digest.
    pub(super) fn seeds(&self) -> Vec<Vec<u8>> {
        let mut lines = Vec::from_iter(self.lines.iter().map(|line| &self.text[line.clone()]));
        if lines != [&self.text[..]] {
            lines.push(&self.text);
        }
        // A program keeps its strings end to end, so the padding may be all that marks one.
        let tail = self.text.last_chunk::<SEED_CHARS>().filter(|_| self.is_padded_once);
        let in_base64 = lines.iter().copied().filter(|line| line.len() == SEED_CHARS);
        let in_base64 = in_base64.chain(tail.map(|tail| &tail[..]));
        let in_hex = lines.iter().flat_map(|line| hex_in(line)).filter(|digits| digits.len() == SEED_DIGITS);
        let seeds = in_base64.filter_map(|text| STANDARD_NO_PAD.decode(text).ok());
        seeds.chain(in_hex.filter_map(|digits| hex::decode(digits).ok())).collect()
    }

    /// The bytes that it may stand for. Other text may lead into it, so every alignment is tried.
    pub(super) fn readings(&self) -> impl Iterator<Item = Vec<u8>> {
        let in_base64 = (0..4).filter_map(|skipped| {
            let mut text = self.text.get(skipped..).filter(|text| text.len() >= SEED_CHARS)?.to_vec();
            text.resize(text.len().next_multiple_of(4), b'A');
            STANDARD_NO_PAD.decode(text).ok()
        });
        let in_hex = hex_in(&self.text).flat_map(|digits| [digits, &digits[1..]]);
        in_base64.chain(in_hex.filter_map(|digits| hex::decode(&digits[..digits.len() / 2 * 2]).ok()))
    }
}

fn hex_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        while let Some(other) = rest.get(..SEED_DIGITS)?.iter().rposition(|byte| !byte.is_ascii_hexdigit()) {
            rest = &rest[other + 1..];
        }
        let length = rest.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
        rest.split_off(..length)
    })
}

/// Each long stretch of ASCII in UTF-16 of either byte order, as plain ASCII.
pub(super) fn wide_texts(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let is_text = |at: usize| matches!(bytes.get(at), Some(b' '..=b'~' | b'\t' | b'\r' | b'\n'));
    let is_joined_to_next = move |at: usize| is_text(at) && bytes.get(at + 1) == Some(&0) && is_text(at + 2);
    let mut probe = 0;
    std::iter::from_fn(move || {
        while probe < bytes.len() {
            let mut first = probe + usize::from(bytes[probe] == 0);
            // A stretch of a seed's length cannot fit between two probes.
            probe += 2 * (SEED_CHARS - 3);
            if bytes.get(first + 1) != Some(&0) || !is_joined_to_next(first) {
                continue;
            }
            let mut last = first;
            while first >= 2 && is_joined_to_next(first - 2) {
                first -= 2;
            }
            while is_joined_to_next(last) {
                last += 2;
            }
            probe = probe.max(last + 1);
            if last - first >= 2 * (SEED_CHARS - 1) {
                return Some(bytes[first..=last].iter().step_by(2).copied().collect());
            }
        }
        None
    })
}
