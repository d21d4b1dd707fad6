use flotilla_compat::{ChannelName, Platform};
use flotilla_control::Differing;
use flotilla_control::api::GetDiff;

use crate::context::Context;
use crate::ui::{Done, document, grid};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "CHANNEL")]
    left: ChannelName,
    #[arg(value_name = "OTHER_CHANNEL")]
    right: ChannelName,
}

pub(crate) fn run(cx: &Context, Args { left, right }: Args) -> Done {
    let found = cx.call(GetDiff { left: left.clone(), right: right.clone() })?;
    if found.components.is_empty() {
        cx.ui.say(format!("{left} and {right} offer the same."));
        return document(found);
    }
    let header = ["component", left.as_str(), right.as_str(), "ahead", "platforms"].map(str::to_uppercase);
    let row = |one: &Differing| {
        vec![
            one.component.to_string(),
            one.left.to_string(),
            one.right.to_string(),
            one.ahead.as_ref().map(ToString::to_string).unwrap_or_default(),
            Platform::describe(&one.platforms),
        ]
    };
    cx.ui.say(grid(header.to_vec(), found.components.iter().map(row)));
    document(found)
}
