use flotilla_workflows::plan::Apply;

use crate::change::{self, Consent, Review, When};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Remove a channel, component, platform or the site although clients are being served from it
    #[arg(long)]
    allow_removal: bool,
    /// Go ahead although clients would be offered a set that does not work, as on a platform that has no files yet
    #[arg(long, value_name = "REASON", value_parser = crate::options::reason)]
    accept_broken: Option<String>,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let mut apply = Apply::new(cx.edited_settings()?.config()?.clone());
    apply.allow_removal = args.allow_removal;
    apply.accept_broken = args.accept_broken;
    change::run_at(cx, apply, args.when, &args.review, Consent::AskIfSeen)
}
