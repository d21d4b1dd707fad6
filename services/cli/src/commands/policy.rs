use flotilla_compat::ChannelName;
use flotilla_control::api::GetPolicy;

use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    channel: ChannelName,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let policy = cx.call(GetPolicy { channel: args.channel })?;
    cx.ui.say(format!("{policy:#}"));
    Ok(policy)
}
