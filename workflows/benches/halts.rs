//! How far a bad release gets, and how a good one fares. An argument divides the number of runs.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tests/it/product.rs"]
mod product;
#[path = "../tests/it/simulation.rs"]
mod simulation;

use simulation::{Ending, Fault, Fleet, Habits, Release, SMALL_PLATFORM};

const INSTALLS: usize = 100_000;
/// Each begins at another time of the week.
const FLEETS: u64 = 7;

fn summary(endings: &[Ending]) -> String {
    let count = |is_counted: fn(&Ending) -> bool| endings.iter().filter(|ending| is_counted(ending)).count();
    let halted = count(|ending| !ending.halted.is_empty());
    let only_small = count(|ending| ending.halted.keys().eq([&SMALL_PLATFORM]));
    let reached = 100.0 * endings.iter().map(|ending| ending.reached).fold(0.0, f64::max);
    let median = |of: fn(&Ending) -> Option<f64>| {
        let mut hours = Vec::from_iter(endings.iter().map(|ending| of(ending).unwrap_or(f64::INFINITY)));
        hours.sort_by(f64::total_cmp);
        let median = hours[hours.len() / 2];
        if median.is_finite() { format!("{median:.1} hours") } else { "over a week".to_owned() }
    };
    format!(
        "halted in {halted} of {} runs ({only_small} on the small platform alone); at worst it reached {reached:.2}%; \
         the median time to 100% is {}, and on the largest platform {}",
        endings.len(),
        median(|ending| ending.finished_after_hours),
        median(|ending| ending.largest_platform_finished_after_hours),
    )
}

fn main() {
    let divisor = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1);
    let on_small = |fault| Release { fails_only_on: Some(SMALL_PLATFORM), ..Release::failing(0.4, fault) };
    let regular = [
        ("20% fail and report it", Release::failing(0.2, Fault::Reports), 15, 200),
        ("20% never poll again", Release::failing(0.2, Fault::Dies), 600, 20),
        ("80% stay on the old version", Release::failing(0.8, Fault::Sticks), 600, 20),
        ("40% fail and report it, on a platform with 5%", on_small(Fault::Reports), 60, 20),
        ("40% never poll again, on a platform with 5%", on_small(Fault::Dies), 600, 20),
        ("0.5% fail and report it", Release::failing(0.005, Fault::Reports), 600, 100),
        ("none fail", Release::GOOD, 600, 1000),
    ];
    let human = [
        ("none fail", Release::GOOD, 1800, 200),
        ("20% never poll again", Release::failing(0.2, Fault::Dies), 1800, 20),
    ];
    for (habits, cases) in [(Habits::Regular, &regular[..]), (Habits::Human, &human[..])] {
        let fleets =
            Vec::from_iter((0..FLEETS).map(|seed| Fleet::new(INSTALLS, habits, serde_json::json!({}), seed)));
        for (name, release, look_seconds, runs) in cases {
            let run = |seed: u64| fleets[(seed % FLEETS) as usize].ship(*release, *look_seconds, seed);
            let endings = Vec::from_iter((0..u64::div_ceil(*runs, divisor)).map(run));
            println!("{habits:?} habits, {name}: {}", summary(&endings));
        }
    }
}
