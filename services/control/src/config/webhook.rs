//! A webhook, as the config file describes it.

use flotilla_compat::Name;
use flotilla_workflows::{Entry, Result};
use serde::Deserialize;

/// As `flotilla.toml` has it. It stays out of the ledger, since a URL is often a secret.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookSettings {
    /// `None` if it is in a variable, which wins in any case.
    pub(crate) url: Option<url::Url>,
    /// By default, what the host of the URL takes.
    pub(crate) format: Option<Format>,
    /// Empty for every entry.
    #[serde(default)]
    pub(crate) actions: Vec<String>,
    /// Allows plain HTTP to another machine.
    #[serde(default)]
    pub(crate) send_in_clear: bool,
}

impl WebhookSettings {
    pub(super) fn validate(&self, name: &Name) -> Result<()> {
        let checked = self.actions.iter().try_for_each(|action| Entry::check_action(action));
        checked.map_err(|problem| problem.about(format!("webhook {name}")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    /// The whole entry, signed.
    #[serde(alias = "JSON")]
    Json,
    #[serde(alias = "Slack")]
    Slack,
    #[serde(alias = "Discord")]
    Discord,
}

impl Format {
    pub(crate) fn of(url: &url::Url) -> Self {
        let host = format!(".{}", url.host_str().unwrap_or_default());
        let is_discord = [".discord.com", ".discordapp.com"].iter().any(|end| host.ends_with(end));
        let is_slack = [".hooks.slack.com", ".hooks.slack-gov.com"].contains(&host.as_str());
        match (is_slack, is_discord) {
            // Discord has such a route for Slack's format.
            (_, true) if url.path().trim_end_matches('/').ends_with("/slack") => Self::Slack,
            (_, true) => Self::Discord,
            (true, _) => Self::Slack,
            (false, false) => Self::Json,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_is_known_by_its_host() {
        for (url, format) in [
            ("https://hooks.slack.com/services/T0/B0/x", Format::Slack),
            ("https://discord.com/api/webhooks/1/x", Format::Discord),
            ("https://PTB.Discord.com/api/v10/webhooks/1/x?thread_id=2", Format::Discord),
            ("https://discordapp.com/api/webhooks/1/x/slack", Format::Slack),
            ("https://notdiscord.com/api/webhooks/1/x", Format::Json),
            ("https://hooks.slack.com.example.com/", Format::Json),
        ] {
            assert_eq!(Format::of(&url.parse().unwrap()), format, "{url}");
        }
    }
}
