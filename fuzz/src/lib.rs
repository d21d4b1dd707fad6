//! What must hold of our parsers, whatever they are fed.
//!
//! `cargo test` tries seeded mutations and every file in `findings/`; `fuzz/run` lets libFuzzer
//! search. No shipped program depends on this crate.
#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

mod crx;
mod entry;
mod feed;
mod mutate;
mod poll;
mod product;
mod typed;

pub use mutate::mutants_taken;

pub struct Target {
    pub name: &'static str,
    /// Good input to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics at a fault. Returns whether the input was taken.
    pub check: fn(&[u8]) -> bool,
}

pub static TARGETS: [Target; 5] = [
    Target { name: "crx", seeds: crx::seeds, check: crx::check },
    Target { name: "feed", seeds: feed::seeds, check: feed::check },
    Target { name: "poll", seeds: poll::seeds, check: poll::check },
    Target { name: "entry", seeds: entry::seeds, check: entry::check },
    Target { name: "typed", seeds: typed::seeds, check: typed::check },
];
