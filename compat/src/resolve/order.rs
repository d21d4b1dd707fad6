//! Splitting a path of sound sets into the smallest groups that keep every set on the way sound.

use pubgrub::VersionSet;

use super::needs::{Demands, Needs};
use super::picks::Pick;

fn holds(demands: &Demands, set: &[Pick]) -> bool {
    demands.iter().all(|(component, picks)| picks.contains(&set[*component]))
}

/// The first unmet need of a set: its component, and its place among that release's needs.
fn unmet(needs: &Needs, set: &[Pick]) -> Option<(usize, usize)> {
    (0..set.len()).find_map(|c| {
        let index =
            needs.of(c, set[c]).iter().position(|need| !need.ways.iter().any(|way| holds(way, set)))?;
        Some((c, index))
    })
}

pub(super) fn is_sound(needs: &Needs, set: &[Pick]) -> bool {
    unmet(needs, set).is_none()
}

/// The groups, each as components with their new picks.
pub(super) fn steps(needs: &Needs, mut path: Vec<Vec<Pick>>) -> Vec<Vec<(usize, Pick)>> {
    skip_needless_stops(needs, &mut path);
    let mut set = path[0].clone();
    let mut steps = Vec::new();
    for target in &path[1..] {
        while let Some(group) = smallest_group(needs, &set, target) {
            group.iter().for_each(|c| set[*c] = target[*c]);
            steps.push(group.into_iter().map(|c| (c, target[c])).collect());
        }
    }
    steps
}

/// The solver moves each component as far as it can in each round, even one that could wait and
/// then move once.
fn skip_needless_stops(needs: &Needs, path: &mut [Vec<Pick>]) {
    for round in 1..path.len() - 1 {
        for c in 0..path[round].len() {
            let before = path[round - 1][c];
            let stop = path[round][c];
            let after = path[round + 1][c];
            if stop != path[path.len() - 1][c] && needs.sources(c, after).contains(&before) {
                path[round][c] = before;
                if unmet(needs, &path[round]).is_some() {
                    path[round][c] = stop;
                }
            }
        }
    }
}

fn smallest_group(needs: &Needs, set: &[Pick], target: &[Pick]) -> Option<Vec<usize>> {
    let pending = || (0..set.len()).filter(|c| set[*c] != target[*c]);
    let can_go_alone = |c: &usize| {
        let mut moved = set.to_vec();
        moved[*c] = target[*c];
        unmet(needs, &moved).is_none()
    };
    let alone = pending().find(can_go_alone).map(|c| vec![c]);
    alone.or_else(|| pending().map(|first| group_with(needs, set, target, first)).min_by_key(Vec::len))
}

/// Moves `first`, and then whatever each unmet need calls for. It ends because `target` is sound.
fn group_with(needs: &Needs, set: &[Pick], target: &[Pick], first: usize) -> Vec<usize> {
    let mut moved = set.to_vec();
    moved[first] = target[first];
    while let Some((holder, index)) = unmet(needs, &moved) {
        if moved[holder] != target[holder] {
            moved[holder] = target[holder];
            continue;
        }
        let own = needs.of(holder, moved[holder]);
        let Some(way) = own[index].ways.iter().find(|way| holds(way, target)) else { break };
        for (c, picks) in way {
            if !picks.contains(&moved[*c]) {
                moved[*c] = target[*c];
            }
        }
    }
    (0..set.len()).filter(|c| moved[*c] != set[*c]).collect()
}
