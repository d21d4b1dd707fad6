//! The vocabulary of compatibility: names, versions, ranges, platforms and contracts, the way each
//! real client compares versions, the rules that make a set of releases sound, the skew
//! between releases in the field, and the resolver.
//!
//! This crate does no I/O and knows nothing of ledgers, channels or feeds.

mod comparator;
mod contract;
mod field;
mod name;
mod platform;
mod range;
mod resolve;
mod set;
mod text;
mod version;

pub use comparator::Comparator;
pub use contract::{Constraint, Contract};
pub use field::{Field, Skew};
pub use name::{ChannelName, Name, ReleaseId, in_variable};
pub use platform::{Os, Platform, Target};
pub use range::Range;
pub use resolve::{Candidate, Choices, Effort, Resolution, Source, Unresolved, resolve, resolve_with};
pub use set::{BadPair, BadPairs, CHROMIUM, Part, Rule, Set, Violation};
pub use text::{ParseError, closest, counted, listed, listed_briefly};
pub use version::Version;
