use std::io::IsTerminal;
use std::net::TcpListener;

use flotilla_server::{Replica, public_router, serve, shutdown_signal};
use flotilla_store::Ledger;
use flotilla_workflows::{Problem, Result};
use serde_json::{Value, json};
use tracing_subscriber::EnvFilter;

use crate::context::Context;
use crate::ui::Done;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to answer clients; port 0 picks a free one
    #[arg(long, env = "FLOTILLA_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    until_stopped(cx, bind(&args.listen)?, json!({}))
}

pub(super) fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidInput => {
            Problem::input("bad_input", format!("{address:?} is not an address like 127.0.0.1:8080"))
        }
        _ => Problem::io(format!("listen on {address}"))(cause).hint("choose another address with --listen"),
    })
}

/// Serves on `listener`. Once it is ready, prints `report` with the address added.
pub(super) fn until_stopped(cx: &Context, listener: TcpListener, mut report: Value) -> Done {
    let filter = EnvFilter::try_from_env("FLOTILLA_LOG").unwrap_or_else(|_| "info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();

    let settings = cx.settings()?;
    let replica = Replica::follow(Ledger::open(settings.store()?, settings.trusted_key()?.as_ref())?)?;
    let serving = async {
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let (address, shutdown) = (listener.local_addr()?, shutdown_signal()?);
        report["listen"] = json!(address);
        cx.ui.say(format!("Serving on http://{address} (Ctrl-C stops it)"));
        cx.ui.print_document(&report);
        serve(listener, public_router(replica), shutdown).await
    };
    tokio::runtime::Runtime::new()
        .and_then(|runtime| runtime.block_on(serving))
        .map_err(Problem::io("serve"))?;
    Ok(Value::Null)
}
