use std::path::Path;

use flotilla_control::api::GetConfig;
use flotilla_store::{Address, Credentials, Ledger};
use flotilla_workflows::{Config, Problem};

use crate::context::Context;
use crate::ui::{Done, document};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the config that the ledger records, as TOML
    Show {
        /// Read it from this store, with no config file
        #[arg(long, value_name = "ADDRESS")]
        store: Option<String>,
    },
}

pub(crate) fn run(cx: &Context, Command::Show { store }: Command) -> Done {
    let mut lines = toml::Table::new();
    let config: Config = match store {
        None => cx.call(GetConfig {})?,
        Some(address) => {
            let ledger =
                Ledger::open(Address::parse(&address, Path::new(""))?.open(Credentials::Given)?, None)?;
            let state = ledger.state();
            lines.insert("store".into(), address.into());
            lines.insert("ledger_key".into(), state.ledger_key().to_string().into());
            lines.extend(state.site().map(|site| ("site".to_owned(), site.into())));
            state.config().clone()
        }
    };
    let text = toml::to_string(&config).map_err(Problem::io("write the config as TOML"))?;
    cx.ui.say(format!("{lines}{}", text.trim_end()));
    document(config)
}
