//! How soon automatic halts stop a bad release, and how often they stop a good one.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tests/it/product.rs"]
mod product;
#[path = "../tests/it/simulation.rs"]
mod simulation;

use simulation::{Fault, Fleet};

fn main() {
    let cases = [
        ("20% fail and report it", 0.2, Fault::Reports, 200),
        ("20% never poll again", 0.2, Fault::Dies, 20),
        ("80% stay on the old version", 0.8, Fault::Sticks, 20),
        ("0.5% fail and report it", 0.005, Fault::Reports, 200),
    ];
    for (name, failure_rate, fault, runs) in cases {
        let fleet = Fleet { installs: 100_000, failure_rate, fault, look_seconds: 15, patience: "12h" };
        let endings = Vec::from_iter((0..runs).map(|seed| fleet.run(seed)));
        let halted = endings.iter().filter(|ending| ending.halted_for.is_some()).count();
        let reached = endings.iter().map(|ending| ending.reached).fold(0.0, f64::max);
        println!("{name}: halted in {halted} of {runs} runs; at worst it reached {:.2}%", 100.0 * reached);
    }
}
