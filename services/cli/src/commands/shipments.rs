use flotilla_control::api::ListShipments;

use crate::context::Context;
use crate::ui::{Done, document};
use crate::waiting;

/// How many ended shipments are printed without `--all`.
const ENDED_SHOWN: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print more of those that have ended
    #[arg(long)]
    all: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let list = cx.call(ListShipments {})?;
    let (ended, open): (Vec<_>, Vec<_>) = list.shipments.iter().partition(|report| report.end.is_some());
    let hidden = if args.all { 0 } else { ended.len().saturating_sub(ENDED_SHOWN) };
    let mut sections = Vec::new();
    if !ended.is_empty() {
        sections.push(Vec::from_iter(ended[hidden..].iter().map(ToString::to_string)).join("\n"));
    }
    for report in &open {
        sections.push(report.to_string());
        sections.extend((!report.way.is_empty()).then(|| waiting::way(&report.way)));
    }
    sections.extend(open.is_empty().then(|| {
        "No shipment is waiting. For changes that wait for approval, see: flotilla proposals".to_owned()
    }));
    sections.extend(list.ticking_problem.iter().map(|problem| format!("No ticks: {problem}")));
    cx.ui.say(sections.join("\n\n"));
    document(list)
}
