use std::fs;

use flotilla_fuzz::{TARGETS, mutants_taken};
use flotilla_signing::verify_crx;

#[test]
fn every_target_holds_for_seeded_mutations_of_good_input() {
    for target in &TARGETS {
        let seeds = (target.seeds)();
        assert!(seeds.iter().any(|seed| (target.check)(seed)), "{} takes no seed", target.name);
        let each = if target.name == "feed" { 400 } else { 3000 / seeds.len() as u64 };
        let taken = Vec::from_iter(seeds.iter().map(|seed| mutants_taken(seed, each, target.check)));
        let is_enough = match target.name {
            "crx" => true,
            "feed" => taken.iter().all(|count| *count > 20),
            "poll" => taken.iter().sum::<usize>() > 300,
            _ => taken.iter().sum::<usize>() > 50,
        };
        assert!(is_enough, "{} took only {taken:?} mutants", target.name);
    }
}

/// The target cannot check this: libFuzzer's corpus holds packages from the keys of earlier runs.
#[test]
fn no_mutant_of_a_crx_verifies_under_another_key() {
    let good = (TARGETS.iter().find(|target| target.name == "crx").unwrap().seeds)().remove(0);
    let key = verify_crx(&good[..]).unwrap().key;
    mutants_taken(&good, 3000, |bytes| verify_crx(bytes).inspect(|crx| assert_eq!(crx.key, key)).is_ok());
}

#[test]
fn no_finding_comes_back() {
    let mut count = 0;
    for target in &TARGETS {
        for file in
            fs::read_dir(format!("findings/{}", target.name)).into_iter().flatten().map(Result::unwrap)
        {
            let bytes = fs::read(file.path()).unwrap();
            assert!(std::panic::catch_unwind(|| (target.check)(&bytes)).is_ok(), "{}", file.path().display());
            count += 1;
        }
    }
    assert!(count > 0);
}
