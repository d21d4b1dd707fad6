//! Asking the resolver about one client of one channel.

use std::collections::BTreeMap;

use flotilla_compat::{
    Candidate, Choices, Effort, Name, Part, Platform, Resolution, Set, Source, Unresolved, Version,
};

use super::cohort::Cohort;
use super::{Client, offered_or_held};
use crate::channel::{Catalogue, Listing};
use crate::problem::{Problem, Result};

/// The newest sound set that the channel offers a client, and the order in which to install it.
///
/// `have` may also report capabilities. One is taken as fixed if no component provides it, or if
/// its provider is a build that we do not know and that has no update. A release for `any` platform
/// is left out where what it requires is not shipped.
pub fn resolve<'a>(
    catalogue: &'a Catalogue,
    platform: Platform,
    have: &'a BTreeMap<Name, Version>,
    cohort: Cohort,
) -> Result<Resolution<'a>> {
    resolve_with(catalogue, platform, have, cohort, None, Effort::Search)
}

/// Like [`resolve`], for a client that may have named the version of its system. With [`Effort::Glance`],
/// an error only says that the question needs a search.
pub fn resolve_with<'a>(
    catalogue: &'a Catalogue,
    platform: Platform,
    have: &'a BTreeMap<Name, Version>,
    cohort: Cohort,
    os_version: Option<Version>,
    effort: Effort,
) -> Result<Resolution<'a>> {
    let client = Client { cohort, os_version, ..Client::default().on(platform) };
    let mut have = BTreeMap::from_iter(have);
    let attempt = |have: &BTreeMap<&'a Name, &'a Version>| match resolve_upward(
        catalogue, platform, have, &client, effort,
    ) {
        Err(undecided) if effort == Effort::Glance => Err(undecided),
        decided => Ok(decided),
    };
    let upward = attempt(&have)?;

    // A recalled release that nothing higher replaces is left for the newest one below it.
    let stays = |name: &Name| {
        upward.as_ref().map_or(true, |found| {
            found.set.iter().any(|one| one.part.name == name && one.source == Source::Installed)
        })
    };
    let below = |(&name, &version): (&&'a Name, &&'a Version)| {
        catalogue.track(name, platform)?.offering(version)?.recall.as_ref().filter(|_| stays(name))?;
        let lower = offered_or_held(catalogue, name, &client)
            .find(|offered| offered.release.id.version < *version)?;
        Some((name, &lower.release.id.version))
    };
    let lowered: BTreeMap<&Name, &Version> = have.iter().filter_map(below).collect();
    have.extend(&lowered);
    let downward = (!lowered.is_empty()).then(|| attempt(&have)).transpose()?;
    let Some(Ok(mut resolution)) = downward else { return upward };

    let mut first = Vec::new();
    for one in resolution.set.iter_mut().filter(|one| lowered.get(one.part.name) == Some(&one.part.version)) {
        one.source = Source::Recalled;
        first.push(*one);
    }
    // The first step is the one that makes the set sound, so going down belongs with it.
    match resolution.steps.first_mut() {
        Some(step) => drop(step.splice(..0, first)),
        None => resolution.steps.extend((!first.is_empty()).then_some(first)),
    }
    resolution.set.sort_by_key(|one| (one.source != Source::Installed, one.source != Source::Recalled));
    Ok(resolution)
}

/// `anyone` is the client without what it runs.
fn resolve_upward<'a>(
    catalogue: &'a Catalogue,
    platform: Platform,
    have: &BTreeMap<&'a Name, &'a Version>,
    anyone: &Client,
    effort: Effort,
) -> Result<Resolution<'a>> {
    let reported = have.iter().map(|(name, v)| catalogue.part(name, v).unwrap_or(Part::reported(name, v)));
    let installed = Set::running(reported, |name, version| catalogue.part(name, version));
    let is_beyond_us = |name: &Name, listing: &Listing| {
        have.get(name)
            .is_some_and(|own| listing.release(own).is_none() && listing.path(platform, own).next().is_none())
    };
    let is_here = |capability: &Name| {
        catalogue
            .suppliers(capability)
            .any(|(name, listing)| listing.platforms.contains(&platform) && !is_beyond_us(name, listing))
    };
    let is_all_here = catalogue.components.values().all(|listing| listing.platforms.contains(&platform));

    let mut choices: BTreeMap<&Name, Choices> = BTreeMap::new();
    for part in
        installed.parts().filter(|part| catalogue.components.contains_key(part.name) || !is_here(part.name))
    {
        choices.insert(part.name, vec![Candidate { part, source: Source::Installed }]);
    }
    let is_newer = |part: &Part| installed.get(part.name).is_none_or(|own| part.version > own.version);
    let mut bundled = Vec::new();
    for name in catalogue.components.keys() {
        let mut parts: Vec<Part> = offered_or_held(catalogue, name, anyone)
            .map(|offered| offered.release.part())
            .take_while(is_newer)
            .collect();
        parts.retain(|part| is_all_here || catalogue.judges(&part.id(), platform));
        parts.reverse();
        bundled.extend(
            parts
                .iter()
                .flat_map(|part| &part.contract.bundles)
                .filter_map(|(name, v)| catalogue.part(name, v)),
        );
        choices
            .entry(name)
            .or_default()
            .extend(parts.into_iter().map(|part| Candidate { part, source: Source::Offered }));
    }
    for part in bundled.into_iter().filter(is_newer) {
        let own = choices.entry(part.name).or_default();
        if let Err(at) = own.binary_search_by(|known| known.part.version.cmp(part.version)) {
            own.insert(at, Candidate { part, source: Source::Bundled });
        }
    }

    let choices: Vec<Choices> = choices.into_values().collect();
    let mut resolution =
        flotilla_compat::resolve_with(&choices, &catalogue.bad, effort).map_err(|unresolved| {
            let message = format!(
                "{} has no working set for this client on {platform}: {unresolved}",
                catalogue.channel
            );
            match unresolved {
                Unresolved::Conflict { remedy, .. } => {
                    Problem::refused("no_compatible_set", message).hint(remedy)
                }
                Unresolved::TooHard => Problem::refused("too_complex", format!("{unresolved}"))
                    .hint("roll back or halt releases that nobody should be offered"),
            }
        })?;
    resolution.set.retain(|candidate| catalogue.components.contains_key(candidate.part.name));
    Ok(resolution)
}
