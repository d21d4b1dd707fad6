use flotilla_control::Control;

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// Remove a channel, component or platform although clients are being served from it
    #[arg(long)]
    allow_removal: bool,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let settings = cx.settings()?;
    let mut control = Control::open(&settings)?;
    let mut pending = control.prepare_apply(&settings.config)?;
    if args.allow_removal {
        pending.allow_removal();
    }
    let preview = control.preview(&pending.request())?;
    // A new, empty feed changes nothing for any client.
    let consent =
        if preview.feeds.iter().any(|feed| feed.existed) { Consent::Ask } else { Consent::NotNeeded };
    let digest = preview.digest;
    change::decide(cx, preview, &args.review, consent, || control.apply(&pending, digest, &cx.author()))
}
