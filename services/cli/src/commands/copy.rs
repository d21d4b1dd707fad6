use std::path::Path;

use flotilla_control::copy_store;
use flotilla_store::Address;

use crate::context::Context;
use crate::ui::{Done, document};

#[derive(clap::Args)]
#[group(required = true)]
pub(crate) struct Args {
    /// A folder or s3://bucket/prefix to restore from [default: the store]
    #[arg(long, value_name = "ADDRESS")]
    from: Option<String>,
    /// A folder or s3://bucket/prefix to back up or move to [default: the store]
    #[arg(long, value_name = "ADDRESS")]
    to: Option<String>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    cx.refuse_server("copy")?;
    let address = |text: Option<String>| text.map(|text| Address::parse(&text, Path::new(""))).transpose();
    let settings = cx.settings()?;
    let copied = copy_store(&settings, address(args.from)?.as_ref(), address(args.to)?.as_ref(), cx.ui)?;
    cx.ui.say(format!(
        "Copied {} entries and {} blobs. Both stores hold entry {}.",
        copied.entries, copied.blobs, copied.entry
    ));
    cx.ui.say(format!("Private keys are not in a store; keep {} safe separately.", settings.keys.display()));
    document(copied)
}
