//! What may leave the field: nothing that clients are still offered, or must still pass through.

use std::collections::BTreeMap;

use super::issue::Issue;
use super::place::Place;
use crate::channel::Step;

pub(super) fn review(place: &Place) -> Vec<Issue> {
    let mut ahead = BTreeMap::new();
    let mut ends = None;
    let mut issues = Vec::new();
    for one in place.moves.iter().filter(|one| one.step == Step::Retire) {
        let id = &one.release;
        let Some(listing) = place.after.components.get(&id.component) else { continue };
        let stones = ahead.entry(&id.component).or_insert_with(|| listing.ahead_of_field(place.platform));
        if ends.get_or_insert_with(|| place.after.ends(place.platform)).contains(id) {
            issues.push(Issue::RetiresOffered { release: id.clone() });
        } else if stones.contains(&id.version) {
            issues.push(Issue::RetiresStone { release: id.clone() });
        }
    }
    issues
}
