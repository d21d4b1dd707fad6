use flotilla_compat::ChannelName;
use flotilla_feeds::policy_snippet;

use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    channel: ChannelName,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let policy = policy_snippet(&cx.control()?.state().catalogue(&args.channel)?);
    cx.ui.say(format!("{policy:#}"));
    Ok(policy)
}
