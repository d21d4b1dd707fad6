mod host;
mod machine;
mod packages;
mod running;
mod site;

use std::time::{Duration, Instant};

pub(crate) use host::Twist;
pub(crate) use machine::{INSTALLER, Machine, releases};
pub(crate) use packages::{APP, Entry, zip};
pub(crate) use running::{Process, free_port, get};
pub(crate) use site::Site;

/// It only turns a hang into a failure.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub(crate) fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
