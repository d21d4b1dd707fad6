use flotilla_compat::Name;
use flotilla_control::api::{Caller, CreateToken, ListTokens, Revocation, Revoke, WhoAmI};
use flotilla_signing::TokenSecret;
use flotilla_workflows::{ChannelScope, Grant, Label, Period, Problem, Result, TeamRole, Token};
use serde_json::json;

use crate::context::Context;
use crate::time::{self, CLOCK};
use crate::ui::{Done, document, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Issue a token, and print its secret once
    Create {
        name: Label,
        /// viewer reads; responder also halts; stager also stages; manager does both, promotes and approves; admin also configures
        #[arg(long)]
        role: TeamRole,
        /// Whose it is; one person's tokens count as one for approvals [default: its name]
        #[arg(long)]
        person: Option<Label>,
        /// Let it change only this component [repeatable]
        #[arg(long = "component", value_name = "NAME", value_delimiter = ',')]
        components: Vec<Name>,
        /// Let it change only this channel and its side channels, or with 'pr-*' those that start so [repeatable]
        #[arg(long = "channel", value_name = "NAME", value_delimiter = ',')]
        channels: Vec<ChannelScope>,
        /// How long it lasts, like 12h or 30d [default: 90d]
        #[arg(long, value_name = "PERIOD")]
        expires: Option<Period>,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token now, with the tokens that it issued, and their open approvals and proposals
    Revoke {
        name: Label,
        /// Leave valid the tokens that it issued, and only list them
        #[arg(long)]
        keep_issued: bool,
        /// Only say what would be revoked
        #[arg(long)]
        dry_run: bool,
    },
    /// Show who the admin plane takes you for
    Whoami,
}

pub(crate) fn run(cx: &Context, command: Command) -> Done {
    match command {
        Command::Create { name, role, person, components, channels, expires } => {
            let grant = Grant {
                role,
                components: components.into_iter().collect(),
                channels: channels.into_iter().collect(),
            };
            // Made here, so that it crosses no network and a lost reply does not lose it.
            let secret = TokenSecret::generate().map_err(Problem::from)?;
            let mut reply = cx.call(CreateToken {
                name,
                person,
                grant,
                expires_in: expires,
                sha256: Some(secret.digest()),
            })?;
            if !cx.ui.is_json() {
                let Token { name, expires_at, .. } = &reply.issued;
                cx.ui.tell(format!(
                    "The {role} token {name} lasts until {expires_at:.0}. It is shown only this once:"
                ));
            }
            cx.ui.say(secret.export());
            reply.token = Some(secret.export().to_owned());
            document(reply)
        }
        Command::List => {
            let list = cx.call(ListTokens {})?;
            cx.ui.say(tabled(&list.tokens));
            document(list)
        }
        Command::Revoke { name, keep_issued, dry_run } => revoke(cx, Revoke { name, keep_issued, dry_run }),
        Command::Whoami => {
            let caller = cx.call(WhoAmI {})?;
            cx.ui.say(format!("{}: {}", super::log::who(&caller.actor, &caller.via), rights(&caller)));
            document(caller)
        }
    }
}

fn revoke(cx: &Context, asked: Revoke) -> Done {
    let name = &asked.name;
    if cx.ui.can_ask() && !cx.global.yes && !asked.dry_run {
        confirm_issued(cx, &asked)?;
    }
    let Revocation { outcome, revoked, kept } = cx.call(asked.clone())?;
    let verb = if asked.dry_run { "would be" } else { "is" };
    let is_theirs = |token: &Token| token.name == *name || token.person == *name;
    let verb = if revoked.iter().any(is_theirs) { verb } else { "was already" };
    cx.ui.say(format!("The token {name} {verb} revoked."));
    let issued = Vec::from_iter(revoked.iter().filter(|token| token.name != *name));
    if !issued.is_empty() {
        let verb = if asked.dry_run { "would be" } else { "are" };
        let also = if issued.iter().copied().any(is_theirs) { " or are that person's" } else { "" };
        cx.ui.say(format!("These came from it{also}, and {verb} revoked too:\n{}", tabled(issued)));
    }
    if !kept.is_empty() {
        cx.ui.say(format!("These came from a token of that name, and stay valid:\n{}", tabled(&kept)));
    }
    for note in &outcome.plan.notes {
        cx.ui.say(format!("note: {note}"));
    }
    Ok(json!({
        "changed": outcome.entry.is_some(),
        "entry": outcome.entry,
        "revoked": revoked,
        "kept": kept,
        "plan": outcome.plan,
    }))
}

/// A script is never asked, so that nothing stands in the way of shutting someone out.
fn confirm_issued(cx: &Context, asked: &Revoke) -> Result<()> {
    let Revocation { outcome, revoked, .. } = cx.call(Revoke { dry_run: true, ..asked.clone() })?;
    let issued = Vec::from_iter(revoked.iter().filter(|token| token.name != asked.name));
    if issued.is_empty() {
        return Ok(());
    }
    cx.ui.say(format!(
        "These came from {}; --keep-issued leaves them valid:\n{}",
        asked.name,
        tabled(issued)
    ));
    for note in &outcome.plan.notes {
        cx.ui.say(format!("note: {note}"));
    }
    cx.agree("Revoke them too?")
}

fn tabled<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> String {
    table(["TOKEN", "PERSON", "RIGHTS", "ISSUED BY", "EXPIRES (UTC)"], tokens.into_iter().map(row))
}

pub(super) fn rights(caller: &Caller) -> String {
    Vec::from_iter([&caller.grant].into_iter().chain(&caller.other_grants).map(Grant::to_string)).join("; ")
}

fn row(token: &Token) -> [String; 5] {
    let expires = match token.check(CLOCK.now()) {
        Ok(()) => time::shown(token.expires_at),
        Err(_) => if token.revoked { "revoked" } else { "expired" }.to_owned(),
    };
    let origin = if token.vouched.is_some() { "(signed on)" } else { "(on the store)" };
    let issuer = token.issuers.first().map_or(origin.to_owned(), Label::to_string);
    [token.name.to_string(), token.person.to_string(), token.grant.to_string(), issuer, expires]
}
