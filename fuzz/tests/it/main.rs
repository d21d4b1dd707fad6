use std::fs;

use flotilla_fuzz::{TARGETS, mutants_taken};

#[test]
fn every_target_holds_for_seeded_mutations_of_good_input() {
    for target in &TARGETS {
        let seeds = (target.seeds)();
        assert!(seeds.iter().any(|seed| (target.check)(seed)), "{} takes no seed", target.name);
        let taken: usize =
            seeds.iter().map(|seed| mutants_taken(seed, 2000 / seeds.len() as u64, target.check)).sum();
        assert!(taken > 20 || target.name == "crx", "{} took only {taken} mutants", target.name);
    }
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
