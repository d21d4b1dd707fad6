use std::io::IsTerminal;

use flotilla_compat::{ChannelName, Name, listed};
use flotilla_workflows::{Entry, Filter, Via};
use jiff::Timestamp;

use crate::context::Context;
use crate::time;
use crate::ui::{Done, document, table};

const ON_A_TERMINAL: u64 = 30;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the last N entries that match [default: 30 on a terminal, and otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
    /// Every entry that matches, on a terminal too
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Only changes to this channel
    #[arg(long)]
    channel: Option<ChannelName>,
    /// Only changes to this component
    #[arg(long)]
    component: Option<Name>,
    /// Only this kind of change, like promote or halt
    #[arg(long)]
    action: Option<String>,
    /// Only what this person made, proposed or approved
    #[arg(long, value_name = "PERSON")]
    actor: Option<String>,
    /// Like 02:47 or '2026-12-25 02:47', in UTC; or 3h for so long ago
    #[arg(long, value_name = "TIME", value_parser = time::past)]
    since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = time::past)]
    until: Option<Timestamp>,
    /// Only entries with a lower number
    #[arg(long, value_name = "ENTRY")]
    before: Option<u64>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let is_cut = args.limit.is_none() && !args.all && !cx.ui.is_json() && std::io::stdout().is_terminal();
    let mut filter = Filter::default();
    Args {
        all: _,
        limit: filter.limit,
        channel: filter.channel,
        component: filter.component,
        action: filter.action,
        actor: filter.actor,
        since: filter.since,
        until: filter.until,
        before: filter.before,
    } = args;
    if is_cut {
        // One more shows whether there are earlier ones.
        filter.limit = Some(ON_A_TERMINAL + 1);
    }
    let mut log = cx.call(filter)?;
    let has_earlier = is_cut && log.entries.len() as u64 > ON_A_TERMINAL;
    log.entries.drain(..usize::from(has_earlier));
    cx.ui.say(text(&log.entries));
    if has_earlier {
        cx.ui.say(format!("\nThese are the last {ON_A_TERMINAL}. For more, add --limit N or --all."));
    }
    document(log)
}

pub(super) fn text(entries: &[Entry]) -> String {
    table(["ENTRY", "TIME (UTC)", "ACTOR", "CHANGE"], entries.iter().map(row))
}

pub(super) fn who(actor: &str, via: &Via) -> String {
    match via {
        Via::Store => format!("{actor} (on the store)"),
        Via::Token { name, .. } if name.as_str() != actor => format!("{actor} ({name})"),
        _ => actor.to_owned(),
    }
}

fn row(entry: &Entry) -> [String; 4] {
    let aside =
        |reason: &Option<String>| reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let mut lines = vec![entry.summary.clone()];
    lines.extend(entry.reason.iter().map(|reason| format!("  reason: {reason}")));
    if let Some(approval) = &entry.approval {
        lines.push(format!(
            "  proposed as {} by {}{}",
            approval.proposal,
            approval.proposed_by,
            aside(&approval.reason)
        ));
        lines.extend(
            (!approval.approved_by.is_empty())
                .then(|| format!("  approved by {}", listed(&approval.approved_by))),
        );
    }
    for waiver in &entry.waivers {
        lines.push(match &waiver.reason {
            Some(reason) if waiver.breaks_glass() => format!("  BREAK GLASS: {reason} ({})", waiver.message),
            reason => format!("  accepted: {}{}", waiver.message, aside(reason)),
        });
    }
    [entry.seq.to_string(), time::shown(entry.at), who(&entry.actor, &entry.via), lines.join("\n")]
}
