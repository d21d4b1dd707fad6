use flotilla_compat::ReleaseId;
use flotilla_workflows::plan::Takedown;

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The release, whose files can never be offered again; --reason must say why
    #[arg(value_name = "COMPONENT@VERSION")]
    release: ReleaseId,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    // Asked for now, so that nobody reads and agrees to a plan that cannot be recorded.
    if !args.review.dry_run {
        Takedown::check_reason(cx.global.reason.as_deref())?;
    }
    change::run(cx, Takedown { release: args.release }, &args.review, Consent::Ask)
}
