//! Says for each client whether it can obey an amendment.

use flotilla_compat::{Os, Platform, listed};

use crate::config::{Abilities, Excluding, Urging};
use crate::plan::review::amendments::Amended;
use crate::plan::world::World;
use crate::release::{Exclusion, Release};

pub(super) fn notes(world: World, amended: &Amended, approvals_needed: u8) -> Vec<String> {
    let Amended { old, new, .. } = *amended;
    let channels = amended.channels();
    let mut notes = vec![match channels.is_empty() {
        true => format!("no channel offers {} now", new.id),
        false => format!("it applies on {}, and on their side channels", listed(&channels)),
    }];
    let declared =
        world.state.config().components.get(&new.id.component).into_iter().flat_map(|own| &own.platforms);
    let platforms = Vec::from_iter(declared.copied().filter(|platform| new.payload(*platform).is_some()));
    let client = |platform: &Platform| (world.clients)(new.kind, *platform);

    if new.is_critical() && !old.is_critical() {
        notes.extend(platforms.iter().map(|platform| urged(client(platform))));
        notes.push("flotilla-install and the resolver report it as critical".to_owned());
    }
    let last_main = channels.iter().rfind(|channel| world.state.side(channel).is_none());
    let last_channel = last_main.or(channels.last());
    for exclusion in amended.new_exclusions() {
        let platform = platforms.iter().find(|platform| platform.os() == exclusion.os);
        notes.extend(
            platform.map(|platform| excluded(client(platform), new, exclusion, &platforms, last_channel)),
        );
        notes.push("flotilla-install obeys it, and so does any poll that gives ?os_version=".to_owned());
        notes.push(format!("clients that already updated to {} stay on it", new.id));
        if approvals_needed > 0 {
            notes.push("the exclusion waits with the rest; asked for alone, it needs no approval".to_owned());
        }
    }
    notes
}

fn urged(Abilities { client, urging, .. }: Abilities) -> String {
    match urging {
        Urging::Enforced => format!("{client} obeys: its user cannot skip the update"),
        Urging::Stated => {
            format!("{client} does nothing by itself, but its feed says critical, for your app to read")
        }
        Urging::Impossible => format!("{client} cannot be told that it is critical"),
    }
}

fn excluded(
    abilities: Abilities,
    release: &Release,
    exclusion: &Exclusion,
    platforms: &[Platform],
    channel: Option<&flotilla_compat::ChannelName>,
) -> String {
    let client = abilities.client;
    let minimum = release.amendment.minimum(exclusion.os);
    let is_below_minimum = exclusion.versions.limit().is_some_and(|limit| Some(limit) <= minimum);
    let why = match abilities.excluding {
        Excluding::AnyRange => return format!("{client} obeys: on {exclusion} it takes the release before"),
        Excluding::BelowMinimum if is_below_minimum => {
            return format!("{client} obeys: on {exclusion} it does not take it");
        }
        Excluding::BelowMinimum => "knows only a lowest version",
        Excluding::Nothing => "cannot be told of systems",
    };
    let way = channel.map(|channel| {
        format!(
            "; to stop it on all of {}, run: flotilla halt {channel} {} --platform {} --everywhere",
            exclusion.os,
            release.id,
            of_system(platforms, exclusion.os)
        )
    });
    format!(
        "{client} {why}, so on {exclusion} it takes {} all the same{}",
        release.id,
        way.unwrap_or_default()
    )
}

fn of_system(platforms: &[Platform], os: Os) -> String {
    Vec::from_iter(platforms.iter().filter(|platform| platform.os() == os).map(Platform::to_string)).join(",")
}
