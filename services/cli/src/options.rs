//! The options that every command takes.

use std::path::PathBuf;

use clap::Args;
use flotilla_workflows::BaseUrl;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// The product's config file
    #[arg(
        long,
        global = true,
        env = "FLOTILLA_CONFIG",
        default_value = "flotilla.toml",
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
    /// Work through this admin plane, with the token in FLOTILLA_TOKEN, instead of on the store
    #[arg(long, global = true, env = "FLOTILLA_SERVER", value_name = "URL", hide_env_values = true, value_parser = Server)]
    pub(crate) server: Option<BaseUrl>,
    /// Let a token cross the network over plain http, where any proxy or bystander can read it and use it
    #[arg(long, global = true, env = "FLOTILLA_SEND_TOKEN_IN_CLEAR", value_parser = clap::builder::BoolishValueParser::new())]
    pub(crate) send_token_in_clear: bool,
    /// On the store, make a change that needs approval without it; the log shows this
    #[arg(long, global = true, value_name = "REASON", value_parser = reason)]
    pub(crate) break_glass: Option<String>,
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
