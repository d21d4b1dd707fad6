use std::path::Path;

use flotilla_control::{Loss, copy_store, go_on_after_loss, move_store};
use flotilla_store::Address;

use crate::context::Context;
use crate::time::CLOCK;
use crate::ui::{Done, document};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("place").args(["from", "to"]).required(true).multiple(true))]
pub(crate) struct Args {
    /// A folder or s3://bucket/prefix to restore from [default: the store]
    #[arg(long, value_name = "ADDRESS")]
    from: Option<String>,
    /// A folder or s3://bucket/prefix to back up or move to [default: the store]
    #[arg(long, value_name = "ADDRESS")]
    to: Option<String>,
    /// Go on in the copy: seal this store, so that it takes no further change, and edit the config
    #[arg(long = "move", requires = "to", conflicts_with = "from")]
    is_move: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    cx.refuse_server("copy")?;
    let address = |text: Option<String>| text.map(|text| Address::parse(&text, Path::new(""))).transpose();
    let settings = cx.settings()?;
    let from = address(args.from)?;
    let to = address(args.to)?;
    if let Some(to) = to.as_ref().filter(|_| args.is_move) {
        cx.agree("The present store will take no further change, not even a halt. Move it?")?;
        let moved = move_store(&mut cx.control()?, to, &cx.author()?, cx.ui)?;
        cx.ui.say(format!(
            "The ledger goes on in {} with entry {}, and this config names it.",
            to.as_setting(),
            moved.entry
        ));
        cx.ui.say(
            "Give every other config that store, and restart the servers: until then they miss every change.",
        );
        return document(moved);
    }
    let copied = copy_store(&settings, from.as_ref(), to.as_ref(), cx.ui)?;
    cx.ui.say(format!(
        "Copied {} entries and {} blobs. Both stores hold entry {}.",
        copied.entries, copied.blobs, copied.entry
    ));
    if to.is_some() {
        cx.ui.say(format!(
            "The private keys in {} are not in a store. To have them too, use: flotilla backup FILE",
            settings.keys.display()
        ));
    } else if copied.entries > 0 && settings.holds_a_ledger_key() {
        let recovered = go_on_after_loss(&settings, Loss::IfSeen, &cx.author()?, CLOCK, cx.ui)?;
        crate::site::tell_of_recovery(cx.ui, &recovered);
        if recovered.entry.is_none() {
            cx.ui
                .say("If anything was changed after that copy was made, run: flotilla repair --lost-entries");
        }
    }
    document(copied)
}
