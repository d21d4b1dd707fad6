use flotilla_workflows::Entry;
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the last N entries
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let entries = cx.control()?.log(args.limit.unwrap_or(u64::MAX))?;
    cx.ui.say(table(["ENTRY", "TIME (UTC)", "ACTOR", "CHANGE"], entries.iter().map(row)));
    Ok(json!({ "entries": entries }))
}

fn row(entry: &Entry) -> [String; 4] {
    let mut lines = vec![entry.summary.clone()];
    lines.extend(entry.reason.iter().map(|reason| format!("  reason: {reason}")));
    for waiver in &entry.waivers {
        let reason = waiver.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        lines.push(format!("  accepted: {}{reason}", waiver.message));
    }
    [
        entry.seq.to_string(),
        entry.at.strftime("%Y-%m-%d %H:%M:%S").to_string(),
        entry.actor.clone(),
        lines.join("\n"),
    ]
}
