use flotilla_compat::{ChannelName, Name, Platform};
use flotilla_control::api::GetMatrix;
use flotilla_workflows::{Cell, Grid, Verdict};
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, grid};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Two components, or a channel [default: every pair that something is known about]
    #[arg(num_args = 0..=2, value_name = "NAME")]
    names: Vec<Name>,
    /// Only the versions in the field on this channel [default: all that are staged]
    #[arg(long)]
    channel: Option<ChannelName>,
    /// Only the versions for this platform
    #[arg(long)]
    platform: Option<Platform>,
    /// How many of each component's newest versions to show
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Print Markdown tables, with links to the tests
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let channel = match &args.names[..] {
        [channel] => channel.as_str().parse().ok(),
        _ => args.channel,
    };
    let component = if args.names.len() == 2 { args.names } else { Vec::new() };
    let grids =
        cx.call(GetMatrix { component, channel, platform: args.platform, limit: Some(args.limit) })?.matrices;
    let tables: Vec<String> = grids.iter().map(if args.markdown { markdown } else { plain }).collect();
    cx.ui.say(if tables.is_empty() {
        "No contract or record relates any two of these releases.".to_owned()
    } else {
        tables.join("\n\n")
    });
    Ok(json!({ "matrices": grids }))
}

/// The header, and then a line per row.
fn lines(matrix: &Grid, corner: &str, cell: fn(&Cell) -> String) -> (Vec<String>, Vec<Vec<String>>) {
    let corner = format!("{} {corner} {}", matrix.row_component, matrix.column_component);
    let header = [corner].into_iter().chain(matrix.columns.iter().map(ToString::to_string)).collect();
    let rows = matrix.rows.iter().zip(&matrix.cells);
    (
        header,
        rows.map(|(version, cells)| {
            [version.to_string()].into_iter().chain(cells.iter().map(cell)).collect()
        })
        .collect(),
    )
}

fn plain(matrix: &Grid) -> String {
    let (header, rows) = lines(matrix, "\\", |cell| cell.verdict.to_string());
    grid(header, rows)
}

fn markdown(matrix: &Grid) -> String {
    let (header, rows) = lines(matrix, "\\\\", |cell| match (cell.verdict, &cell.why) {
        (Verdict::Tested, Some(link)) => format!("[tested](<{}>)", link.replace('|', "%7C")),
        (Verdict::Incompatible, _) => "**incompatible**".to_owned(),
        (verdict, _) => verdict.to_string(),
    });
    let rule = vec!["---".to_owned(); header.len()];
    [header, rule]
        .iter()
        .chain(&rows)
        .map(|cells| format!("| {} |", cells.join(" | ")))
        .collect::<Vec<_>>()
        .join("\n")
}
