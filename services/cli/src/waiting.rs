//! The steps of a shipment, as a terminal shows them.

use flotilla_workflows::plan::ExpectedStep;

use crate::ui::table;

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
