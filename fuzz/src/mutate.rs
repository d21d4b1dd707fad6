//! Seeded mutations, for tests.

use fastrand::Rng;

const PIECES: [&str; 18] = [
    "0",
    "9",
    ".",
    "-",
    "+",
    "v",
    " ",
    "é",
    "%",
    "%00",
    "&",
    "=",
    ",",
    "/",
    "..",
    "{",
    "18446744073709551616",
    "4294967295",
];

/// Returns how many of `count` mutants `check` took. A panic names the input.
pub fn mutants_taken(good: &[u8], count: u64, mut check: impl FnMut(&[u8]) -> bool) -> usize {
    let takes = |seed: &u64| {
        let mut random = Rng::with_seed(*seed);
        let mut bytes = good.to_vec();
        for _ in 0..random.usize(1..4) {
            let [here, there] = [(); 2].map(|()| {
                let start = random.usize(..=bytes.len());
                start..(start + random.usize(..12) * random.usize(..2)).min(bytes.len())
            });
            let new = match random.u8(..6) {
                0 => Vec::new(),
                1 => vec![random.u8(..)],
                2 => bytes[there].to_vec(),
                _ => PIECES[random.usize(..PIECES.len())].into(),
            };
            bytes.splice(here, new);
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&bytes)));
        outcome.unwrap_or_else(|_| panic!("seed {seed}: {}", String::from_utf8_lossy(&bytes)))
    };
    (0..count).filter(takes).count()
}
