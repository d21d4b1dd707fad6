use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, Version, listed};
use flotilla_control::{ChannelStatus, ReleaseAge, Status, TrackStatus};
use flotilla_workflows::plan::{ShipmentState, SideReport};

use crate::context::Context;
use crate::ui::{Done, document, table};
use crate::waiting;

/// How many versions a cell lists before it sums up the rest.
const SHOWN: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this channel, with the age and the soak of each release
    channel: Option<ChannelName>,
    /// Also list the feed URLs
    #[arg(long)]
    feeds: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let status = cx.call(flotilla_control::api::GetStatus { channel: args.channel.clone() })?;
    cx.ui.say(format!("{} at {}, ledger entry {}\n", status.product, status.base_url, status.entry));
    let attention = attention(&status);
    if !attention.is_empty() {
        cx.ui.say(format!("Needs attention\n\n{}\n", attention.join("\n")));
    }
    let rows = status.tracks().map(|(channel, track)| row(channel, track));
    cx.ui.say(table(["CHANNEL", "COMPONENT", "OFFERED", "HALTED", "IN THE FIELD", "PLATFORMS"], rows));
    for channel in status.channels.iter().filter(|_| args.channel.is_some()) {
        if !channel.releases.is_empty() {
            let header = ["RELEASE", "STANDING", "AGE", "SOAK", "PLATFORMS"];
            cx.ui.say(format!("\n{}", table(header, channel.releases.iter().map(age))));
        }
        channel.download_page.iter().for_each(|url| cx.ui.say(format!("\nDownload page: {url}")));
    }
    side_channels(cx, &status.side_channels);
    let waiting = status.begun_shipments().filter(|report| report.state != ShipmentState::Stopped);
    waiting.for_each(|report| cx.ui.say(format!("\n{}", waiting::sentence(report))));
    let held = status.tracks().flat_map(|(channel, track)| held(channel, track));
    BTreeSet::from_iter(held).iter().for_each(|line| cx.ui.say(format!("\n{line}")));
    if !status.staged.is_empty() {
        cx.ui.say(format!("\nStaged, never promoted: {}", last_few(&status.staged, 4 * SHOWN)));
    }
    if !status.proposals.is_empty() {
        cx.ui.say(format!("\n{}", super::proposals::text(&status.proposals)));
    }
    let expiries = status.expiries.chunk_by(|a, b| a.at == b.at);
    let expiries = expiries.map(|alike| {
        format!("{} at {} UTC", listed(alike.iter().map(|one| &one.what)), crate::time::shown(alike[0].at))
    });
    cx.ui.say(match Vec::from_iter(expiries).join("; ") {
        none if none.is_empty() => "\nNothing expires, since TUF is off.".to_owned(),
        some => format!("\nExpires: {some}"),
    });
    for channel in status.channels.iter().filter(|_| args.feeds) {
        cx.ui.say(format!("\nFeeds of {}:\n{}", channel.name, channel.feeds.join("\n")));
    }
    document(status)
}

/// What waits for a person. What touches clients comes first.
fn attention(status: &Status) -> Vec<String> {
    let mut lines = Vec::new();
    for incident in &status.incidents {
        lines.push(format!("Incident, since entry {}: {incident}", incident.entry));
    }
    for channel in &status.channels {
        lines.extend(channel.problems.iter().map(|problem| format!("{} is broken: {problem}", channel.name)));
    }
    let halted = status.tracks().filter_map(|(channel, track)| {
        let (name, version) = (&track.name, track.halted.first()?);
        Some(format!("Halted: {name}@{version} on {} waits to be resumed or rolled back", channel.name))
    });
    lines.extend(BTreeSet::from_iter(halted));
    lines.extend(
        status
            .begun_shipments()
            .filter(|report| report.state == ShipmentState::Stopped)
            .map(waiting::sentence),
    );
    for open in status.proposals.iter().filter(|open| !open.is_agreed()) {
        lines.push(format!("Approval: {} waits; to read it, run: flotilla approve {0} --dry-run", open.id));
    }
    for side in status.side_channels.iter().filter(|side| side.blocked.is_some()).take(SHOWN) {
        lines.push(format!("Blocked: {} cannot follow {}", side.name, side.parent));
    }
    for channel in &status.channels {
        lines.extend(channel.retired.iter().map(|one| {
            format!("Retired: on {}, a retired {} is run by {}", channel.name, one.component, one.installs)
        }));
    }
    lines.extend(status.site_problem.iter().map(|problem| format!("Site: {problem}")));
    let warnings = status
        .expiries
        .iter()
        .flat_map(|expiry| &expiry.warning)
        .chain(&status.signing_problem)
        .chain(&status.hsm_problem)
        .chain(&status.clock_problem)
        .chain(&status.counts_problem)
        .chain(&status.ticking_problem)
        .chain(&status.key_problem);
    lines.extend(warnings.map(|warning| format!("Warning: {warning}")));
    lines.extend(status.missing_keys.iter().map(|missing| format!("Key: {}", missing.message)));
    lines.extend(status.moved_to.iter().map(|address| {
        format!("Warning: this store is sealed, and shows no later change; the ledger goes on in {address}")
    }));
    lines
}

fn age(one: &ReleaseAge) -> [String; 5] {
    let now = crate::time::CLOCK.now();
    [
        one.release.to_string(),
        one.standing.word(one.percent),
        one.age(now),
        one.soak.as_ref().map(|soak| soak.progress(now)).unwrap_or_default(),
        Platform::describe(&one.platforms),
    ]
}

/// Those that are blocked come first.
fn side_channels(cx: &Context, sides: &[SideReport]) {
    let mut shown = sides.to_vec();
    shown.sort_by_key(|side| side.blocked.is_none());
    shown.truncate(2 * SHOWN);
    if !shown.is_empty() {
        cx.ui.say(format!("\n{}", super::channel::text(&shown)));
    }
    if sides.len() > shown.len() {
        cx.ui.say(format!("There are {} more; see: flotilla channel list", sides.len() - shown.len()));
    }
}

fn last_few(items: &[impl std::fmt::Display], shown: usize) -> String {
    match items.len().saturating_sub(shown) {
        0 => listed(items),
        hidden => format!("{} and {hidden} more", listed(&items[hidden..])),
    }
}

fn held(channel: &ChannelStatus, track: &TrackStatus) -> impl Iterator<Item = String> {
    track.held.iter().map(|held| {
        format!(
            "Held: while {} is in the field on {}, {}@{} goes only to clients that show that it fits",
            listed(&held.by),
            channel.name,
            track.name,
            held.version
        )
    })
}

fn row(channel: &ChannelStatus, track: &TrackStatus) -> [String; 6] {
    let mut offered = track.version.as_ref().map_or("-".to_owned(), Version::to_string);
    if track.held.iter().any(|held| track.version.as_ref() == Some(&held.version)) {
        offered += " (held)";
    }
    offered.extend(
        track.rollout.iter().map(|rollout| format!(", and {} to {}", rollout.version, rollout.percent)),
    );
    let halted = listed(&track.halted);
    let field = last_few(&track.field, SHOWN);
    [
        channel.name.to_string(),
        track.name.to_string(),
        offered,
        halted,
        field,
        Platform::describe(&track.platforms),
    ]
}
