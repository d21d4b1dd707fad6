#![allow(clippy::unwrap_used)]

mod comparators;
mod spellings;
