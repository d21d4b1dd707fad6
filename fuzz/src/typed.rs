//! Ranges, versions and the other things that people type, one a line.
//!
//! The ledger stores each as its text, so what is taken must read back the same.

use std::fmt::Debug;

use flotilla_compat::{Comparator, Constraint, Range, ReleaseId, Target, Version};
use flotilla_workflows::plan::{Selector, Versions};
use flotilla_workflows::{BaseUrl, FileName, Label, Network, Percent, Period, Ramp};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let seeds = [
        ">=1.5, <2\n1.7.0",
        "^0.2.3-beta.1\n0.2.3-rc.1+7",
        "~ v1.2 <=1.2.9\n1.2.3.4",
        "1.*\n=1.0",
        "server >1.2\nserver@1.2.3",
        "1:1h,10.5%:6h,50:1d,100\n90m",
        "x86_64-apple-darwin\nA person",
        "https://example.com:8/a b/\n10.0.0.0/8",
    ];
    seeds.map(Vec::from).into()
}

fn stored<T: Serialize + DeserializeOwned + PartialEq + Debug>(text: &str) -> Option<T> {
    let value: T = serde_json::from_value(text.into()).ok()?;
    let written = serde_json::to_string(&value).unwrap();
    assert_eq!(serde_json::from_str::<T>(&written).ok().as_ref(), Some(&value), "it is stored as {written}");
    Some(value)
}

pub(crate) fn check(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (first, second) = text.split_once('\n').unwrap_or((&text, ""));
    for line in [first, second] {
        drop((
            stored::<Constraint>(line),
            stored::<ReleaseId>(line),
            stored::<Selector>(line),
            stored::<Versions>(line),
        ));
        drop((stored::<Percent>(line), stored::<Period>(line), stored::<Ramp>(line), stored::<Target>(line)));
        drop((
            stored::<BaseUrl>(line),
            stored::<FileName>(line),
            stored::<Label>(line),
            stored::<Network>(line),
        ));
    }
    for client in [Comparator::Sparkle, Comparator::WinSparkle, Comparator::Chromium, Comparator::Semver] {
        assert_eq!(client.compare(first, second), client.compare(second, first).map(|order| order.reverse()));
    }
    let Some((range, version)) = stored::<Range>(first).zip(stored::<Version>(second)) else { return false };
    let cargo: semver::VersionReq = range.to_string().parse().unwrap();
    // Cargo takes 1.2.5-b to be outside `=1.2`, even in `=1.2, >=1.2.5-a`. Our ranges are intervals, with no holes.
    let is_comparable = !version.is_pre_release() || cargo.comparators.iter().all(|one| one.patch.is_some());
    if let Some(theirs) = version.as_str().parse().ok().filter(|_| is_comparable) {
        assert_eq!(range.matches(&version), cargo.matches(&theirs), "Cargo differs");
    }
    true
}
