use flotilla_control::api::Tick;
use flotilla_workflows::Problem;
use serde_json::json;

use crate::context::Context;
use crate::ui::{Done, Failed, document};

pub(crate) fn run(cx: &Context) -> Done {
    cx.prepare_to_write()?;
    let ticked = cx.call(Tick {})?;
    for step in ticked.steps.iter().filter(|step| step.action != "wait") {
        cx.ui.say(format!("Done: {} (entry {}).", step.summary, step.entry));
    }
    ticked.shipments.iter().for_each(|report| cx.ui.say(report));
    if ticked.steps.is_empty() && ticked.shipments.is_empty() {
        cx.ui.say("Nothing was due, and nothing is waiting.");
    }
    match ticked.faults.split_first() {
        Some((first, others)) => {
            Err(Failed::with(Problem { causes: others.to_vec(), ..first.clone() }, json!(ticked)))
        }
        None => document(ticked),
    }
}
