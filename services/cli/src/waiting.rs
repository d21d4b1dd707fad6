//! Shipments, as a terminal shows them.

use flotilla_compat::listed;
use flotilla_workflows::plan::{ExpectedStep, ShipmentReport};

use crate::ui::table;

pub(crate) fn sentence(report: &ShipmentReport) -> String {
    let ShipmentReport { id, channel, state, .. } = report;
    let what =
        if report.releases.is_empty() { String::new() } else { format!(" ({})", listed(&report.releases)) };
    match (&report.waits_for, report.end) {
        (Some(waits_for), _) => {
            format!("{id} on {channel}{what} waits for {}", waits_for.replace('\n', "\n  "))
        }
        (None, Some(end)) => format!("{id} on {channel}{what} is {end}"),
        (None, None) => format!("{id} on {channel}{what} is {state}"),
    }
}

pub(crate) fn way(steps: &[ExpectedStep]) -> String {
    let row = |step: &ExpectedStep| {
        let when = match step.at {
            _ if step.is_immediate => "now".to_owned(),
            Some(at) => crate::time::shown(at),
            None => "later".to_owned(),
        };
        [when, step.summary.clone()]
    };
    table(["FROM (UTC)", "STEP"], steps.iter().map(row))
}
