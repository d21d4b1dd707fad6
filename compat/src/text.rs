//! What the types that people type have in common.

use std::fmt::Display;

/// Comparing two texts takes time and memory in proportion to the product of their lengths.
const MAX_COMPARED_BYTES: usize = 256;

/// Text that is not the thing it was meant to be. The message quotes it and says what is expected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

impl ParseError {
    /// Builds "`text` is not `what`: `expected`", shortening long text.
    pub fn new(text: &str, what: &str, expected: impl Display) -> Self {
        let shown: String = text.chars().take(80).collect();
        Self(format!("{shown:?} is not {what}: {expected}"))
    }
}

/// The candidate that `typed` most likely means, if any is close.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if typed.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let likeness = |candidate: &str| {
        let overlap = candidate.contains(typed) || typed.contains(candidate);
        strsim::normalized_damerau_levenshtein(typed, candidate).max(if overlap { 0.6 } else { 0.0 })
    };
    let candidates = candidates.into_iter().filter(|candidate| candidate.len() <= MAX_COMPARED_BYTES);
    let scored = candidates.map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best)
}

/// Joins items for a sentence: `a, b, c`.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `1 file`, or `2 files`.
pub fn counted(count: impl Display, noun: &str) -> String {
    match count.to_string().as_str() {
        "1" => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Like [`listed`], but a long list is given by its ends: `a to z (26 in all)`.
pub fn listed_briefly<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<T> = items.into_iter().collect();
    match &items[..] {
        [first, _, _, _, .., last] => format!("{first} to {last} ({} in all)", items.len()),
        few => listed(few),
    }
}

/// Stores a type as the text that its `Display` writes and its `FromStr` reads.
#[macro_export]
macro_rules! serde_as_text {
    ($type:ty $(, one of $words:tt)?) => {
        impl ::schemars::JsonSchema for $type {
            fn schema_name() -> ::std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut ::schemars::SchemaGenerator) -> ::schemars::Schema {
                ::schemars::json_schema!({ "type": "string" $(, "enum": $words)? })
            }
        }

        impl ::serde::Serialize for $type {
            fn serialize<S: ::serde::Serializer>(&self, out: S) -> ::std::result::Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> ::serde::Deserialize<'de> for $type {
            fn deserialize<D: ::serde::Deserializer<'de>>(from: D) -> ::std::result::Result<Self, D::Error> {
                <String as ::serde::Deserialize>::deserialize(from)?
                    .parse()
                    .map_err(::serde::de::Error::custom)
            }
        }
    };
}

pub(crate) use serde_as_text;
