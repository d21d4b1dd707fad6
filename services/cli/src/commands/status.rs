use std::collections::BTreeSet;

use flotilla_compat::{ChannelName, Platform, Version, listed};
use flotilla_control::{Attention, ChannelStatus, ReleaseAge, TrackStatus};
use flotilla_workflows::plan::SideReport;

use crate::context::Context;
use crate::ui::{Done, document, table};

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
    let attention = Vec::from_iter(status.attention().iter().map(line));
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
    status.under_way().for_each(|report| cx.ui.say(format!("\n{report}")));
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
    for key in status.missing_keys.iter().filter(|key| !key.is_needed) {
        cx.ui.say(format!("\nKey: {}", key.message));
    }
    for channel in status.channels.iter().filter(|_| args.feeds) {
        cx.ui.say(format!("\nFeeds of {}:\n{}", channel.name, channel.feeds.join("\n")));
    }
    document(status)
}

fn line(attention: &Attention) -> String {
    let mut line = format!("{}: {attention}", attention.label());
    if let Attention::Approval(open) = attention {
        line += &format!("; to read and approve it, another manager runs: flotilla approve {}", open.id);
    }
    line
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
    track
        .held
        .iter()
        .map(|held| format!("Held: on {}, {}@{} {}", channel.name, track.name, held.version, held.terms()))
}

fn row(channel: &ChannelStatus, track: &TrackStatus) -> [String; 6] {
    let marked = |version: &Version| match track.held.iter().any(|held| held.version == *version) {
        true => format!("{version} (held)"),
        false => version.to_string(),
    };
    let rollout =
        track.rollout.as_ref().map(|rollout| format!("{} to {}", marked(&rollout.version), rollout.percent));
    let offers = Vec::from_iter(track.version.iter().map(marked).chain(rollout));
    let offered = if offers.is_empty() { "-".to_owned() } else { offers.join(", and ") };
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
