use flotilla_compat::{ChannelName, listed};
use flotilla_control::api::ListChannels;
use flotilla_workflows::Period;
use flotilla_workflows::plan::{CreateChannel, DeleteChannel, SideReport};
use jiff::Timestamp;

use crate::change::{self, Consent, Review};
use crate::context::Context;
use crate::time;
use crate::ui::{Done, document, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create a channel that follows another, except in what is promoted to it
    #[command(after_help = "To test a hotfix for stable, which then needs no --skip-order:
  flotilla channel create hotfix --from stable --expires 3d
  flotilla promote hotfix COMPONENT@VERSION
  flotilla promote stable --from hotfix")]
    Create(Create),
    /// List the channels and the side channels
    List {
        /// Also the side channels that have ended
        #[arg(long)]
        all: bool,
    },
    /// End a side channel; its addresses then answer as its parent's
    Delete {
        name: ChannelName,
        /// Also stop answering at its addresses, so that its installs get no more updates
        #[arg(long)]
        forget: bool,
        #[command(flatten)]
        review: Review,
    },
}

#[derive(clap::Args)]
pub(crate) struct Create {
    name: ChannelName,
    /// The channel that it follows
    #[arg(long, value_name = "PARENT")]
    from: ChannelName,
    /// When it ends, like 7d or '2026-12-28 09:00' (UTC); an admin plane or a tick ends it
    #[arg(long, value_name = "TIME", value_parser = time::future)]
    expires: Option<Timestamp>,
    /// Take each release only once the parent has offered it to everyone for so long, like 14d
    #[arg(long, value_name = "TIME")]
    delay: Option<Period>,
    /// Take nothing more from the parent, but its halts
    #[arg(long, conflicts_with = "delay")]
    pinned: bool,
    /// If such a channel exists already, only set when it expires: for a job that runs on every push
    #[arg(long)]
    renew: bool,
    #[command(flatten)]
    review: Review,
}

pub(crate) fn run(cx: &Context, command: Command) -> Done {
    match command {
        Command::Create(Create { name, from, expires, delay, pinned, renew, review }) => {
            let create = CreateChannel { channel: name, from, expires, delay, pinned, renew };
            change::run(cx, create, &review, Consent::AskIfSeen)
        }
        Command::Delete { name, forget, review } => {
            change::run(cx, DeleteChannel { channel: name, forget }, &review, Consent::Ask)
        }
        Command::List { all } => {
            let list = cx.call(ListChannels { all })?;
            cx.ui.say(format!("In promotion order: {}", listed(&list.channels)));
            cx.ui.say(match list.side_channels.is_empty() {
                true => "There is no side channel.".to_owned(),
                false => format!("\n{}", text(&list.side_channels)),
            });
            document(list)
        }
    }
}

pub(super) fn text(sides: &[SideReport]) -> String {
    let row = |side: &SideReport| {
        let coming =
            side.coming.iter().map(|one| format!("{} comes from {}", one.release, time::shown(one.at)));
        let blocked = side.blocked.iter().map(|why| format!("blocked: {why}"));
        let how = Vec::from_iter([side.relation()].into_iter().chain(coming).chain(blocked)).join("\n");
        let expires = side.expires.filter(|_| side.end.is_none()).map(time::shown);
        [side.name.to_string(), how, listed(&side.differs), expires.unwrap_or_default()]
    };
    table(["SIDE CHANNEL", "HOW", "UNLIKE ITS PARENT", "EXPIRES (UTC)"], sides.iter().map(row))
}
