//! The vocabulary of compatibility: names, versions, ranges, platforms and contracts, the way each
//! real client compares versions, and the rules that make a set of releases sound.
//!
//! This crate does no I/O and knows nothing of ledgers, channels or feeds.

mod comparator;
mod contract;
mod name;
mod platform;
mod range;
mod set;
mod text;
mod version;

pub use comparator::Comparator;
pub use contract::{Constraint, Contract};
pub use name::{ChannelName, Name, ReleaseId};
pub use platform::{Os, Platform, Target};
pub use range::Range;
pub use set::{BadPair, BadPairs, CHROMIUM, Part, Rule, Set, Violation};
pub use text::{ParseError, closest, listed};
pub use version::Version;
