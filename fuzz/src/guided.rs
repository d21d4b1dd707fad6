//! Hands one target to libFuzzer: the one that the corpus's folder is named after.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use flotilla_fuzz::{TARGETS, Target};

static CORPUS: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::var_os("FLOTILLA_FUZZ_CORPUS").expect("start this with fuzz/run").into());
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    TARGETS.iter().find(|target| CORPUS.ends_with(target.name)).expect("there is no such target")
});

libfuzzer_sys::fuzz_target!(
    init: for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(CORPUS.join(format!("seed-{number}")), seed).expect("the corpus cannot be written");
    },
    |bytes: &[u8]| {
        (TARGET.check)(bytes);
    }
);
