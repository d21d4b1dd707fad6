//! What has been learnt about pairs of releases since they were staged.

use std::collections::BTreeMap;

use flotilla_compat::{BadPair, BadPairs, ReleaseId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::Renamed;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Finding {
    Tested { link: String },
    Bad { why: String },
}

/// Each pair is kept under both of its releases.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PairResults {
    pub(crate) bad: BadPairs,
    tested: BTreeMap<ReleaseId, BTreeMap<ReleaseId, String>>,
}

impl PairResults {
    pub(crate) fn finding(&self, a: &ReleaseId, b: &ReleaseId) -> Option<Finding> {
        let bad = self.bad.get(a).and_then(|pairs| pairs.iter().find(|pair| pair.with == *b));
        let tested = || Some(Finding::Tested { link: self.tested.get(a)?.get(b)?.clone() });
        bad.map(|pair| Finding::Bad { why: pair.why.clone() }).or_else(tested)
    }

    /// Holds all that is known of `original` to be true of `rescue`, which has the same code.
    pub(crate) fn inherit(&mut self, rescue: &ReleaseId, original: &ReleaseId) {
        let bad = self.bad.get(original).into_iter().flatten().map(|pair| &pair.with);
        let others = bad.chain(self.tested.get(original).into_iter().flat_map(BTreeMap::keys));
        for other in Vec::from_iter(others.cloned()) {
            let finding = self.finding(original, &other);
            self.record(&[rescue.clone(), other], finding.as_ref());
        }
    }

    pub(crate) fn renamed(&self, renamed: &Renamed) -> Self {
        let bad = self.bad.iter().flat_map(|(id, pairs)| pairs.iter().map(move |pair| (id, &pair.with)));
        let tested = self.tested.iter().flat_map(|(id, links)| links.keys().map(move |other| (id, other)));
        let mut results = Self::default();
        for (id, other) in bad.chain(tested) {
            results.record_under(
                &renamed.release(id),
                &renamed.release(other),
                self.finding(id, other).as_ref(),
            );
        }
        results
    }

    pub(crate) fn forget(&mut self, release: &ReleaseId) {
        let bad = self.bad.remove(release).into_iter().flatten().map(|pair| pair.with);
        let tested = self.tested.remove(release).into_iter().flat_map(BTreeMap::into_keys);
        for other in Vec::from_iter(bad.chain(tested)) {
            self.record_under(&other, release, None);
        }
    }

    pub(crate) fn record(&mut self, [a, b]: &[ReleaseId; 2], finding: Option<&Finding>) {
        self.record_under(a, b, finding);
        self.record_under(b, a, finding);
    }

    fn record_under(&mut self, release: &ReleaseId, other: &ReleaseId, finding: Option<&Finding>) {
        if let Some(pairs) = self.bad.get_mut(release) {
            pairs.retain(|pair| pair.with != *other);
        }
        if let Some(links) = self.tested.get_mut(release) {
            links.remove(other);
        }
        match finding {
            Some(Finding::Tested { link }) => {
                self.tested.entry(release.clone()).or_default().insert(other.clone(), link.clone());
            }
            Some(Finding::Bad { why }) => {
                let pair = BadPair { with: other.clone(), why: why.clone() };
                self.bad.entry(release.clone()).or_default().push(pair);
            }
            None => {}
        }
    }
}
