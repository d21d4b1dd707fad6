use flotilla_control::api::GetFeed;
use jiff::Timestamp;

use crate::context::Context;
use crate::time;
use crate::ui::{Done, document};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The feed's URL, or its path like /feeds/stable/update-manifest.xml
    feed: String,
    /// Like 02:47 or '2026-12-25 02:47', in UTC; or 3h for so long ago [default: now]
    #[arg(long, value_name = "TIME", value_parser = time::past)]
    at: Option<Timestamp>,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let past = cx.call(GetFeed { feed: args.feed, at: args.at })?;
    if !cx.ui.is_json() {
        let when = args.at.map_or("now".to_owned(), |at| format!("at {} UTC", time::shown(at)));
        cx.ui.tell(format!(
            "{} {when}, as this change left it:\n\n{}\n",
            past.path,
            super::log::text(std::slice::from_ref(&past.changed_by))
        ));
    }
    cx.ui.say(past.body.as_deref().map_or("(404: the channel offered nothing)", str::trim_end));
    document(past)
}
