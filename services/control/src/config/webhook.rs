//! A webhook, as the config file describes it.

use serde::Deserialize;

/// As `flotilla.toml` has it. It stays out of the ledger, since a URL is often a secret.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookSettings {
    pub(crate) url: url::Url,
    /// Empty for every entry.
    #[serde(default)]
    pub(crate) actions: Vec<String>,
    /// Allows plain HTTP to another machine.
    #[serde(default)]
    pub(crate) send_in_clear: bool,
}
