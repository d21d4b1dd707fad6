use flotilla_compat::{ChannelName, Name, listed};
use flotilla_control::api::{CreateToken, ListTokens, WhoAmI};
use flotilla_signing::TokenSecret;
use flotilla_workflows::plan::RevokeToken;
use flotilla_workflows::{Grant, Label, Period, Problem, TeamRole, Token};
use serde_json::json;

use crate::context::Context;
use crate::time;
use crate::ui::{Done, document, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Issue a token, and print its secret once
    Create {
        name: Label,
        /// viewer reads; stager also stages; manager also promotes and approves; admin also configures
        #[arg(long)]
        role: TeamRole,
        /// Whose it is; one person's tokens count as one for approvals [default: its name]
        #[arg(long)]
        person: Option<Label>,
        /// Let it change only this component [repeatable]
        #[arg(long = "component", value_name = "NAME", value_delimiter = ',')]
        components: Vec<Name>,
        /// Let it change only this channel [repeatable]
        #[arg(long = "channel", value_name = "NAME", value_delimiter = ',')]
        channels: Vec<ChannelName>,
        /// How long it lasts, like 12h or 30d [default: 90d]
        #[arg(long, value_name = "PERIOD", alias = "expires-in")]
        expires: Option<Period>,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token now, with its approvals and proposals that are still open
    Revoke { name: Label },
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
            cx.ui.say(table(
                ["TOKEN", "PERSON", "RIGHTS", "ISSUED BY", "EXPIRES (UTC)"],
                list.tokens.iter().map(row),
            ));
            document(list)
        }
        Command::Revoke { name } => {
            let entry = cx.call(RevokeToken { name: name.clone() })?.entry;
            cx.ui.say(format!(
                "The token {name} {} revoked.",
                if entry.is_some() { "is" } else { "was already" }
            ));
            Ok(json!({ "changed": entry.is_some(), "entry": entry }))
        }
        Command::Whoami => {
            let caller = cx.call(WhoAmI {})?;
            cx.ui.say(format!("{}: {}", super::log::who(&caller.actor, &caller.via), rights(&caller.grant)));
            document(caller)
        }
    }
}

fn rights(grant: &Grant) -> String {
    let scope = |word: &str, names: String| if names.is_empty() { names } else { format!(" {word} {names}") };
    format!(
        "{}{}{}",
        grant.role,
        scope("of", listed(&grant.components)),
        scope("on", listed(&grant.channels))
    )
}

fn row(token: &Token) -> [String; 5] {
    let expires = match token.check(jiff::Timestamp::now()) {
        Ok(()) => time::shown(token.expires_at),
        Err(_) => if token.revoked { "revoked" } else { "expired" }.to_owned(),
    };
    let issuer = token.issuers.first().map_or("(on the store)".to_owned(), Label::to_string);
    [token.name.to_string(), token.person.to_string(), rights(&token.grant), issuer, expires]
}
