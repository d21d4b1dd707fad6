use flotilla_workflows::ProposalId;
use flotilla_workflows::plan::Approve;

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Like p12, as `flotilla proposals` lists them
    proposal: ProposalId,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    change::run(cx, Approve { proposal: args.proposal }, &args.review, Consent::Ask)
}
