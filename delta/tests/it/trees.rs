//! Files that change, move, come and go.

use flotilla_delta::make;
use flotilla_signing::Silent;

use crate::programs::{ARM64, X86, program};
use crate::support::{Installed, Item, Items, delta, noise, one_file, size, unpacked};

fn edited(random: &mut fastrand::Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..random.usize(1..8) {
        let from = random.usize(..=bytes.len());
        let to = (from + random.usize(..300)).min(bytes.len());
        let other = random.usize(..=bytes.len());
        let new = match random.u8(..4) {
            0 => noise(random.u64(..), random.usize(..200)),
            1 => vec![0; random.usize(..900)],
            2 => bytes[other..].to_vec(),
            _ => bytes[from..to].iter().map(|byte| byte ^ u8::from(byte % 9 == 0)).collect(),
        };
        bytes.splice(from..to, new);
    }
    bytes
}

fn prose(seed: u64, words: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let word = |_| format!("{:x} ", fastrand::Rng::with_seed(random.u64(..300)).u32(..) >> 8);
    String::from_iter((0..words).map(word)).into_bytes()
}

#[test]
fn any_change_to_any_tree_comes_out_as_it_went_in() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut old = Items::new();
        let mut new = Items::new();
        for number in 0..random.usize(..7) {
            let length = [0, 1, 7, 8, 9, 500, 20_000][random.usize(..7)];
            let bytes = if random.bool() { noise(random.u64(..3), length) } else { prose(seed, length / 7) };
            let path = format!("d{}/é {number}", random.u8(..3));
            old.insert(path.clone(), Item::File(bytes.clone()));
            let item = match random.u8(..7) {
                0 => continue,
                1 => Item::Program(bytes),
                2 => Item::Link("elsewhere".to_owned()),
                3 => Item::Folder,
                _ => Item::File(edited(&mut random, bytes)),
            };
            new.insert(if random.bool() { path } else { format!("moved/{number}") }, item);
        }
        size(&old, &new);
    }
}

#[test]
fn stretches_longer_than_one_step_are_copied_and_added() {
    let old = noise(1, 2_500_000);
    let new = [&[7; 2_200_000][..], &old[100..], &[9; 1_100_000]].concat();
    assert!(size(&one_file(old), &one_file(new)) < 2000);
}

#[test]
fn a_renamed_folder_of_many_files_costs_next_to_nothing() {
    let tree = |top: &str| {
        let file = |number: u64| {
            let name = fastrand::Rng::with_seed(number).u64(..);
            (format!("{top}/{:x}/{name:x}", name % 97), Item::File(noise(number, 30)))
        };
        Items::from_iter((0..3000).map(file))
    };
    let bytes = size(&tree("app-1.9.0"), &tree("app-1.10.0"));
    assert!(bytes < 250, "{bytes}");
}

#[test]
fn a_file_that_is_both_renamed_and_changed_is_found_by_what_it_holds() {
    let tree = |hash: u64, end: &[u8]| {
        let file = |number| {
            (
                format!("{:x}.js", hash * (number + 1) % 1009),
                Item::File([&noise(number, 20_000), end].concat()),
            )
        };
        Items::from_iter((0..20).map(file))
    };
    let bytes = size(&tree(389, b"one"), &tree(701, b"two"));
    assert!(bytes < 700, "{bytes}");
}

#[test]
fn nothing_is_made_of_files_that_share_nothing_or_whose_order_matters() {
    let [old, new] = [1, 2].map(|seed| unpacked(&one_file(noise(seed, 300_000))).unwrap());
    assert!(make(&old, &new, 270_000, &Silent).unwrap().is_none());
    assert!(unpacked(one_file(vec![1]).iter().chain(&one_file(vec![2]))).is_err());
}

/// It has something of every kind.
fn everything(is_next: bool) -> Items {
    let items = [
        ("arm", Item::Program(program(ARM64, ARM64, 200, is_next))),
        ("bin/x86", Item::Program(program(X86, X86, 200, is_next))),
        ("empty", Item::Folder),
        ("kept", Item::File(noise(1, 100))),
        ("link", Item::Link("bin/x86".to_owned())),
        (if is_next { "new" } else { "old" }, Item::File(noise(2 + u64::from(is_next), 100))),
        ("prose", Item::File(prose(is_next.into(), 600))),
        ("twin", Item::HardLink("kept".to_owned())),
    ];
    items.map(|(path, item)| (path.to_owned(), item)).into()
}

#[test]
fn a_delta_of_version_1_still_applies() {
    let made = Installed::new(&everything(false)).apply(include_bytes!("fixtures/version-1.delta"));
    assert!(made.unwrap() == everything(true));
}

#[test]
fn a_damaged_delta_or_a_changed_file_gives_an_error_and_never_another_tree() {
    let old = everything(false);
    let new = everything(true);
    let good = delta(&old, &new);
    let installed = Installed::new(&old);
    let mut random = fastrand::Rng::with_seed(1);
    for at in 0..good.len() {
        let mut bad = good.clone();
        bad[at] ^= 1 << random.u8(..8);
        for bad in [&bad, &good[..at]] {
            assert!(installed.apply(bad).ok().is_none_or(|made| made == new), "at {at}");
        }
    }
    for path in ["arm", "kept", "bin/x86"] {
        let mut changed = old.clone();
        changed.insert(path.to_owned(), Item::File(noise(9, 40_000)));
        assert!(Installed::new(&changed).apply(&good).is_err(), "{path}");
    }
}
