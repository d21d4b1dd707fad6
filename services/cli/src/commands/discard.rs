use flotilla_compat::ReleaseId;
use flotilla_workflows::plan::Discard;

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A release that no channel has ever offered
    #[arg(value_name = "COMPONENT@VERSION")]
    release: ReleaseId,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    change::run(cx, Discard { release: args.release }, &args.review, Consent::Ask)
}
