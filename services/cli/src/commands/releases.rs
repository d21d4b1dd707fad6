use flotilla_compat::{Name, Platform, listed};
use flotilla_control::api::ListReleases;
use flotilla_control::{Placing, ReleaseSummary};
use indicatif::HumanBytes;

use crate::context::Context;
use crate::time;
use crate::ui::{Done, document, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this component's
    component: Option<Name>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let list = cx.call(ListReleases { component: args.component })?;
    cx.ui.say(match list.releases.is_empty() {
        true => "Nothing has been staged yet.".to_owned(),
        false => {
            table(["RELEASE", "STAGED (UTC)", "SIZE", "WHERE", "PLATFORMS"], list.releases.iter().map(row))
        }
    });
    document(list)
}

fn row(one: &ReleaseSummary) -> [String; 5] {
    let placed = |placing: &Placing| {
        let is_everywhere = placing.platforms.len() == one.platforms.len();
        let place = if is_everywhere {
            String::new()
        } else {
            format!(" [{}]", Platform::describe(&placing.platforms))
        };
        format!("{}: {}{place}", placing.channel, placing.standing.word(placing.percent))
    };
    let place = match one {
        ReleaseSummary { taken_down: true, .. } => "taken down".to_owned(),
        ReleaseSummary { expired: true, .. } => "removed by gc".to_owned(),
        ReleaseSummary { was_offered: false, .. } => "only staged".to_owned(),
        _ if one.channels.is_empty() => "no longer offered".to_owned(),
        _ => listed(one.channels.iter().map(placed)),
    };
    [
        format!("{}{}", one.release, if one.critical { " (critical)" } else { "" }),
        time::shown(one.staged_at),
        one.size.map_or("?".to_owned(), |size| HumanBytes(size).to_string()),
        place,
        Platform::describe(&one.platforms),
    ]
}
