//! Says where a platform will not get its own offer, because it reads a feed with others.

use flotilla_compat::{Name, Platform, Version};

use crate::channel::{Catalogue, Listing, Step};
use crate::config::Sharing;
use crate::ledger::State;
use crate::plan::commands::intent::Notes;
use crate::plan::review::place::ChannelChange;
use crate::plan::world::World;

pub(super) fn note(world: World, ChannelChange { after, moves, .. }: &ChannelChange, notes: &mut Notes) {
    for (name, listing) in &after.components {
        if !moves.iter().any(|one| one.release.component == *name && one.step != Step::Retire) {
            continue;
        }
        for &platform in &listing.platforms {
            let found = [
                by_protocol(world, name, listing, platform),
                by_own_path(world.state, after, name, platform),
            ];
            found.into_iter().flatten().for_each(|note| notes.add(platform, note));
        }
    }
}

fn baseline(listing: &Listing, platform: Platform) -> Option<&Version> {
    Some(&listing.track(platform)?.baseline()?.version)
}

fn other_processors(listing: &Listing, platform: Platform) -> impl Iterator<Item = Platform> {
    listing.platforms.iter().copied().filter(move |other| other.os() == platform.os() && *other != platform)
}

fn by_protocol(world: World, name: &Name, listing: &Listing, platform: Platform) -> Option<String> {
    let abilities = (world.clients)(listing.kind, platform);
    let (client, own) = (abilities.client, baseline(listing, platform));
    let newest = listing.platforms.iter().filter_map(|platform| baseline(listing, *platform)).max()?;
    match abilities.sharing {
        _ if abilities.reports_version && own != Some(newest) => Some(format!(
            "{name}@{newest} is not offered here, so a static site, which cannot tell platforms apart, offers it nowhere"
        )),
        Sharing::Newest if own? < newest => Some(format!(
            "{client} reads only the newest release in its feed, {name}@{newest}, so here it gets no update unless its poll names its platform, as ?platform= does"
        )),
        Sharing::Common => {
            let own = own?;
            let has_it = |other| {
                listing
                    .track(other)
                    .is_some_and(|track| track.live().any(|one| one.version == *own && !one.is_partial()))
            };
            let other = other_processors(listing, platform)
                .find(|other| listing.ships_for(*other) && !has_it(*other))?;
            Some(format!(
                "{client} shares its feed with {other}, which is not offered {name}@{own}, so here it gets that only if it polls with ?platform="
            ))
        }
        _ => None,
    }
}

/// Apps that were built with one address for both processors read the appcast of only one.
fn by_own_path(state: &State, after: &Catalogue, name: &Name, platform: Platform) -> Option<String> {
    let (paths, listing) = (&state.config().components.get(name)?.paths, after.components.get(name)?);
    let path_of = |platform| {
        let standard = format!("/feeds/{}/{name}/{platform}/appcast.xml", after.channel);
        paths.iter().find(|(_, target)| **target == standard).map(|(own, _)| own)
    };
    let offer = |platform| {
        let top = listing.track(platform)?.top()?;
        Some((&top.version, top.share.percent, listing.release(&top.version)?.payload_in(top)?))
    };
    let other = other_processors(listing, platform).next().filter(|_| path_of(platform).is_none())?;
    let (path, (version, percent, file)) = (path_of(other)?, offer(other)?);
    // An imported item says for itself whom it is for.
    let is_alike = |own: (_, _, &crate::release::File)| {
        (own.0, own.1) == (version, percent) && (own.2 == file || file.outside.is_some())
    };
    (!offer(platform).is_some_and(is_alike)).then(|| {
        format!("apps that poll {path} read the feed of {other} here too, so they are offered {} of {name}@{version}", file.name)
    })
}
