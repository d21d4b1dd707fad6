//! How each real client decides that one version is newer than another.

use std::cmp::Ordering;

/// The version comparison of one family of clients.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparator {
    Sparkle,
    WinSparkle,
    /// Chromium's `base::Version`: dotted 32-bit numbers, with missing parts as zero.
    Chromium,
    Semver,
    /// Rust's order of semver, in which what follows the `+` counts too.
    SemverWithBuild,
}

impl Comparator {
    /// What the client makes of `a` against `b`, or `None` if it cannot read one of them.
    pub fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        match self {
            Self::Sparkle => Some(sparkle(a, b)),
            Self::WinSparkle => Some(walk(&winsparkle_parts(a), &winsparkle_parts(b))),
            Self::Chromium => Some(dotted(a)?.cmp(&dotted(b)?)),
            Self::Semver => Some(a.parse::<semver::Version>().ok()?.cmp_precedence(&b.parse().ok()?)),
            Self::SemverWithBuild => Some(a.parse::<semver::Version>().ok()?.cmp(&b.parse().ok()?)),
        }
    }

    /// Whether the client can read this version at all.
    pub fn reads(self, text: &str) -> bool {
        self.compare(text, text).is_some()
    }

    /// The client's rule, for a person whom it surprised.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Sparkle => {
                "Sparkle compares builds number by number, and ignores everything from the first '-'"
            }
            Self::WinSparkle => {
                "WinSparkle compares builds number by number, and reads any number above 2147483647 as 2147483647"
            }
            Self::Chromium => {
                "Chromium's comparator reads only dotted numbers, each at most 4294967295, with no leading zero in the first"
            }
            Self::Semver => {
                "a semver client needs exactly three numbers, and ignores everything from the '+'"
            }
            Self::SemverWithBuild => "Tauri's updater needs semver, with exactly three numbers",
        }
    }
}

/// One run of a version string. Both Sparkles rank text below a separator below a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Text(&'a str),
    Separator,
    Number(i64),
}

/// Splits into digit runs, text runs and single separators, each with its own text.
fn split(mut text: &str, is_separator: fn(char) -> bool, largest: i64) -> Vec<(Piece<'_>, &str)> {
    let mut pieces = Vec::new();
    while let Some(first) = text.chars().next() {
        let ends_run = |c: char| is_separator(c) || c.is_ascii_digit() != first.is_ascii_digit();
        let length =
            if is_separator(first) { first.len_utf8() } else { text.find(ends_run).unwrap_or(text.len()) };
        let (run, rest) = text.split_at(length);
        let piece = match first {
            _ if is_separator(first) => Piece::Separator,
            '0'..='9' => Piece::Number(run.parse().unwrap_or(i64::MAX).min(largest)),
            _ => Piece::Text(run),
        };
        pieces.push((piece, run));
        text = rest;
    }
    pieces
}

fn walk(a: &[Piece], b: &[Piece]) -> Ordering {
    let shared = a.len().min(b.len());
    let leftover =
        |piece: &Piece| if matches!(piece, Piece::Text(_)) { Ordering::Less } else { Ordering::Greater };
    a[..shared].cmp(&b[..shared]).then(match (a.get(shared), b.get(shared)) {
        (Some(piece), _) => leftover(piece),
        (_, Some(piece)) => leftover(piece).reverse(),
        (None, None) => Ordering::Equal,
    })
}

fn winsparkle_parts(text: &str) -> Vec<Piece<'_>> {
    split(text, |c| c == '.', i32::MAX.into()).into_iter().map(|(piece, _)| piece).collect()
}

/// The pieces that Sparkle sees, and how many of them form the leading run of numbers and periods.
fn sparkle_parts(text: &str) -> (Vec<Piece<'_>>, usize) {
    let end = text.char_indices().skip(1).find(|(_, c)| *c == '-').map_or(text.len(), |(at, _)| at);
    // Unicode counts the other ASCII marks, `+` among them, as symbols rather than punctuation.
    let is_separator = |c: char| c.is_whitespace() || (c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c));
    let pieces = split(&text[..end], is_separator, i64::MAX);
    let lead =
        pieces.iter().take_while(|(piece, run)| matches!(piece, Piece::Number(_)) || *run == ".").count();
    (pieces.into_iter().map(|(piece, _)| piece).collect(), lead)
}

fn sparkle(a: &str, b: &str) -> Ordering {
    fn padded<'a>((pieces, lead): &(Vec<Piece<'a>>, usize), other_lead: &[Piece]) -> Vec<Piece<'a>> {
        let filler =
            |piece: &Piece| if *piece == Piece::Separator { Piece::Separator } else { Piece::Number(0) };
        let padding = other_lead.iter().skip(*lead).map(filler);
        pieces[..*lead].iter().copied().chain(padding).chain(pieces[*lead..].iter().copied()).collect()
    }
    let a = sparkle_parts(a);
    let b = sparkle_parts(b);
    walk(&padded(&a, &b.0[..b.1]), &padded(&b, &a.0[..a.1]))
}

/// The numbers of a Chromium version, less trailing zeros, so that lists compare as versions do.
fn dotted(text: &str) -> Option<Vec<u32>> {
    let number = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()).then(|| part.parse().ok())?;
    let mut numbers: Vec<u32> = text.split('.').map(number).collect::<Option<_>>()?;
    if text.starts_with('0') && text != "0" && !text.starts_with("0.") {
        return None;
    }
    while numbers.last() == Some(&0) {
        numbers.pop();
    }
    Some(numbers)
}
