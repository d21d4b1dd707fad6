//! The options that every command takes.

use std::path::PathBuf;

use clap::Args;
use flotilla_workflows::BaseUrl;

const DEFAULT_CONFIG: &str = "flotilla.toml";

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// The product's config file
    #[arg(
        long,
        global = true,
        env = "FLOTILLA_CONFIG",
        default_value = DEFAULT_CONFIG,
        overrides_with = "config",
        value_name = "FILE"
    )]
    pub(crate) config: PathBuf,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Do not ask before changing what clients see
    #[arg(long, short, global = true)]
    pub(crate) yes: bool,
    /// Why, for the log
    #[arg(long, global = true, value_name = "TEXT", value_parser = reason)]
    pub(crate) reason: Option<String>,
    /// Work through this admin plane, after login or with the token in FLOTILLA_TOKEN, instead of on the store
    #[arg(long, global = true, env = "FLOTILLA_SERVER", value_name = "URL", hide_env_values = true, overrides_with = "server", value_parser = Server)]
    pub(crate) server: Option<BaseUrl>,
    /// Let a token cross the network over plain http, where any proxy or bystander can read it and use it
    #[arg(long, global = true, env = "FLOTILLA_SEND_TOKEN_IN_CLEAR", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) send_token_in_clear: bool,
    /// On the store, make a change that needs approval without it; the log shows this
    #[arg(long, global = true, value_name = "REASON", value_parser = reason)]
    pub(crate) break_glass: Option<String>,
}

impl Global {
    /// The options that a command of the advice needs in order to reach the same product in the same way.
    /// Consent is not among them: each step has a plan of its own to read.
    pub(crate) fn for_advice(&self) -> Vec<String> {
        let is_set = |variable| std::env::var_os(variable).filter(|value| !value.is_empty());
        let mut options = Vec::new();
        if self.config != is_set("FLOTILLA_CONFIG").unwrap_or_else(|| DEFAULT_CONFIG.into()) {
            options.extend(["--config".to_owned(), self.config.display().to_string()]);
        }
        let usual_server = is_set("FLOTILLA_SERVER").and_then(|url| url.to_str()?.parse().ok());
        if let Some(server) = self.server.as_ref().filter(|server| Some(*server) != usual_server.as_ref()) {
            options.extend(["--server".to_owned(), server.to_string()]);
        }
        if self.send_token_in_clear && is_set("FLOTILLA_SEND_TOKEN_IN_CLEAR").is_none() {
            options.push("--send-token-in-clear".to_owned());
        }
        options.extend(self.break_glass.iter().map(|reason| format!("--break-glass={reason}")));
        options
    }
}

/// Parses text that goes into the log.
pub(crate) fn reason(text: &str) -> flotilla_workflows::Result<String> {
    flotilla_workflows::checked_reason(text)
}

/// Parses `--server` without repeating a bad value, which may have a token in it.
#[derive(Clone)]
struct Server;

impl clap::builder::TypedValueParser for Server {
    type Value = BaseUrl;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<BaseUrl, clap::Error> {
        let message = "--server is an address like https://admin.example.com, with no login or query\n";
        value
            .to_string_lossy()
            .parse()
            .map_err(|_| clap::Error::raw(clap::error::ErrorKind::InvalidValue, message))
    }
}
