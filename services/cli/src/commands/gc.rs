use flotilla_compat::{counted, listed};
use flotilla_control::api::Collect;
use indicatif::HumanBytes;

use crate::context::Context;
use crate::ui::{Done, document};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Really delete; without this it only lists
    #[arg(long)]
    delete: bool,
    /// Only list, which is the default
    #[arg(long, conflicts_with = "delete")]
    dry_run: bool,
    /// How many releases below each baseline to keep as rollback targets
    #[arg(long, default_value_t = 3, value_name = "N")]
    keep: usize,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let found = cx.call(Collect { keep: args.keep, delete: args.delete })?;
    let (expire, free) = if found.deleted { ("Expired", "Freed") } else { ("Would expire", "Would free") };
    if !found.releases.is_empty() {
        cx.ui.say(format!("{expire}, for good: {}", listed(&found.releases)));
    }
    cx.ui.say(format!(
        "{free} {}: {} and {}.",
        HumanBytes(found.bytes),
        counted(found.blobs.len(), "blob"),
        counted(found.scratch.len(), "temporary file")
    ));
    if !found.deleted {
        cx.ui.say("Dry run: nothing was changed. To go ahead, add --delete.");
    }
    document(found)
}
