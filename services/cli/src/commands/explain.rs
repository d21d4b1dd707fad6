use std::net::IpAddr;

use flotilla_compat::{ChannelName, Name, Platform, ReleaseId};
use flotilla_control::api::Explain;
use flotilla_feeds::{Decision, Explained};
use flotilla_workflows::Problem;
use jiff::Timestamp;

use crate::context::Context;
use crate::time;
use crate::ui::{Done, document};

#[derive(clap::Args)]
#[command(
    override_usage = "flotilla explain <URL> [OPTIONS]\n       flotilla explain [CHANNEL] [COMPONENT]... --platform <PLATFORM> [OPTIONS]"
)]
pub(crate) struct Args {
    /// The URL that the client polled, with its query; or a channel
    #[arg(value_name = "URL_OR_CHANNEL")]
    subject: Option<String>,
    /// With a channel, which components [default: all]
    #[arg(value_name = "COMPONENT")]
    components: Vec<Name>,
    #[arg(long)]
    platform: Option<Platform>,
    /// The install's id
    #[arg(long)]
    id: Option<String>,
    /// A component or capability that the client says it runs [repeatable]
    #[arg(long, value_name = "NAME@VERSION", value_delimiter = ',')]
    have: Vec<ReleaseId>,
    /// The version of its operating system, like 15.1
    #[arg(long, value_name = "VERSION")]
    os_version: Option<flotilla_compat::Version>,
    /// The Cookie header of a browser's check
    #[arg(long, value_name = "TEXT")]
    cookie: Option<String>,
    /// The client's address, which counts only with cohort_by_address
    #[arg(long)]
    address: Option<IpAddr>,
    /// Like 02:47 or '2026-12-25 02:47', in UTC; or 3h for so long ago [default: now]
    #[arg(long, value_name = "TIME", value_parser = time::past)]
    at: Option<Timestamp>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let (mut ask, subject);
    ask = Explain::default();
    Args {
        subject,
        components: ask.component,
        platform: ask.platform,
        id: ask.id,
        have: ask.have,
        os_version: ask.os_version,
        cookie: ask.cookie,
        address: ask.address,
        at: ask.at,
    } = args;
    match subject {
        Some(url) if url.contains('/') => ask.feed = Some(url),
        other => {
            ask.channel = other.map(|name| name.parse::<ChannelName>()).transpose().map_err(Problem::from)?
        }
    }
    let when = ask.at.map_or("Now".to_owned(), |at| format!("At {} UTC", time::shown(at)));
    let explanation = cx.call(ask)?;
    cx.ui.say(format!("{when}, as of ledger entry {}:", explanation.entry));
    explanation.feeds.iter().for_each(|feed| cx.ui.say(text(feed)));
    document(explanation)
}

fn text(feed: &Explained) -> String {
    let status = if feed.body.is_none() { " (404)" } else { "" };
    let mut lines = vec![format!("\n{}{status}", feed.path)];
    if feed.decisions.is_empty() {
        lines.push("  This answer names no release.".to_owned());
    }
    let is_alike = |a: &Decision, b: &Decision| {
        (&a.component, &a.releases, &a.notes) == (&b.component, &b.releases, &b.notes)
    };
    for alike in feed.decisions.chunk_by(is_alike) {
        let Decision { component, offer, releases, notes, .. } = &alike[0];
        let platforms = Vec::from_iter(alike.iter().filter_map(|one| one.platform));
        let place = if platforms.is_empty() {
            "an unknown platform".to_owned()
        } else {
            Platform::describe(&platforms)
        };
        lines.push(format!(
            "  {component} on {place}: offered {}",
            offer.as_ref().map_or("nothing", |version| version.as_str())
        ));
        let width = releases.iter().map(|release| release.version.as_str().len()).max().unwrap_or(0);
        for release in releases {
            let reasons =
                Vec::from_iter(release.reasons.iter().map(|reason| reason.message.as_str())).join("; ");
            lines.push(format!(
                "    {:width$}  {}  {reasons}",
                release.version,
                if release.allowed { "yes" } else { "no " }
            ));
        }
        lines.extend(notes.iter().map(|note| format!("    note: {note}")));
    }
    lines.join("\n")
}
