use std::io::IsTerminal;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use flotilla_server::{
    Certificate, CertificateFiles, Counting, Downloads, Entrance, Replica, Service, Setting, admin_router,
    keep_renewing, keep_telling_of_certificates, metrics_router, serve, shutdown_signal,
};
use flotilla_signing::PublicKey;
use flotilla_store::{Address, Credentials, Ledger};
use flotilla_workflows::{BaseUrl, Problem, Result};
use serde_json::{Value, json};
use tracing_subscriber::EnvFilter;

use crate::context::Context;
use crate::time::CLOCK;
use crate::ui::Done;

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// Where to answer clients; port 0 picks a free one
    #[arg(long, env = "FLOTILLA_LISTEN", default_value = "127.0.0.1:8080", value_name = "ADDR")]
    listen: String,
    /// Where to answer the console and the admin API; this needs the config and the keys
    #[arg(long, env = "FLOTILLA_ADMIN_LISTEN", value_name = "ADDR", conflicts_with = "store")]
    admin_listen: Option<String>,
    /// Speak TLS on both planes, with this certificate and its chain in PEM; a new one needs no restart
    #[arg(long, env = "FLOTILLA_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of that certificate, in PEM
    #[arg(long, env = "FLOTILLA_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Another certificate for the admin plane
    #[arg(long, env = "FLOTILLA_ADMIN_TLS_CERT", value_name = "FILE", requires_all = ["admin_tls_key", "admin_listen"])]
    admin_tls_cert: Option<PathBuf>,
    /// The private key of that certificate
    #[arg(long, env = "FLOTILLA_ADMIN_TLS_KEY", value_name = "FILE", requires = "admin_tls_cert")]
    admin_tls_key: Option<PathBuf>,
    /// A proxy ends TLS in front of the admin plane, so it may listen beyond loopback without
    #[arg(long, env = "FLOTILLA_BEHIND_PROXY", value_parser = clap::builder::BoolishValueParser::new())]
    behind_proxy: bool,
    /// Where to answer /metrics, with no login; keep it off the public network
    #[arg(long, env = "FLOTILLA_METRICS_LISTEN", value_name = "ADDR")]
    metrics_listen: Option<String>,
    /// Send downloads to the static site at this address, instead of streaming them
    #[arg(long, env = "FLOTILLA_REDIRECT_DOWNLOADS", value_name = "URL")]
    redirect_downloads: Option<BaseUrl>,
    /// Count nothing and take no reports; a server without keys then never writes to the store
    #[arg(long, env = "FLOTILLA_NO_FLEET_COUNTS")]
    no_fleet_counts: bool,
    /// Follow this folder or s3://bucket/prefix, with no config file
    #[arg(long, env = "FLOTILLA_STORE", value_name = "ADDRESS", requires = "ledger_key")]
    store: Option<String>,
    /// The ledger's public key, as `flotilla keys list` prints it
    #[arg(long, env = "FLOTILLA_LEDGER_PUBLIC_KEY", value_name = "KEY")]
    ledger_key: Option<PublicKey>,
    /// With --store, take S3 credentials from the instance's or container's metadata service
    #[arg(long, env = "FLOTILLA_INSTANCE_CREDENTIALS", requires = "store")]
    instance_credentials: bool,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let has_tls = args.tls_cert.is_some() || args.admin_tls_cert.is_some();
    let is_guarded = has_tls || args.behind_proxy || cx.global.send_token_in_clear;
    if let Some(address) =
        args.admin_listen.as_deref().filter(|address| reaches_network(address) && !is_guarded)
    {
        let message =
            format!("on {address} the admin plane would take tokens from other machines over plain http");
        let hint = "add --tls-cert FILE --tls-key FILE; or if only a TLS proxy can reach that address, add --behind-proxy";
        return Err(Problem::input("plain_http", message).hint(hint).into());
    }
    let admin = args.admin_listen.as_deref().map(bind).transpose()?.map(|listener| (listener, Setting::Real));
    until_stopped(cx, bind(&args.listen)?, admin, args, json!({}))
}

pub(super) fn reaches_network(address: &str) -> bool {
    let found = std::net::ToSocketAddrs::to_socket_addrs(address);
    found.is_ok_and(|mut sockets| sockets.any(|socket| !socket.ip().is_loopback()))
}

pub(super) fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidInput => {
            Problem::input("bad_input", format!("{address:?} is not an address like 127.0.0.1:8080"))
        }
        _ => Problem::io(format!("listen on {address}"))(cause).hint("choose another address"),
    })
}

/// Text for a person at a terminal, and one JSON object a line for anything else.
fn start_logging() {
    // Only our own events, whatever the level: the SDK's can hold credentials.
    let level = std::env::var("FLOTILLA_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::INFO);
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(format!("flotilla={level}")))
        .with_writer(std::io::stderr);
    if std::io::stderr().is_terminal() { logs.init() } else { logs.json().flatten_event(true).init() }
}

fn open_ledger(cx: &Context, args: &Args) -> Result<Ledger> {
    if let Some(address) = &args.store {
        let credentials = if args.instance_credentials { Credentials::Instance } else { Credentials::Given };
        return Ledger::open(
            Address::parse(address, Path::new(""))?.open(credentials)?,
            args.ledger_key.as_ref(),
        );
    }
    let settings = cx.settings()?;
    let trusted = args.ledger_key.clone().map_or_else(|| settings.trusted_key(), |key| Ok(Some(key)))?;
    if trusted.is_none() {
        tracing::warn!("no ledger key is set, so the key in the ledger's first entry is believed");
    }
    Ledger::open(settings.store()?, trusted.as_ref())
}

/// Serves on `listener`. Once it is ready, prints `report` with the addresses added.
pub(super) fn until_stopped(
    cx: &Context,
    listener: TcpListener,
    admin: Option<(TcpListener, Setting)>,
    args: Args,
    mut report: Value,
) -> Done {
    start_logging();
    // Each connection is an open file, and the usual limit is only 1,024.
    if let Err(cause) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("cannot raise the limit on open files: {cause}");
    }
    let ledger = open_ledger(cx, &args)?;
    let config = ledger.state().config().clone();
    let counting = if args.no_fleet_counts { Counting::Off } else { Counting::On };
    let replica = Replica::follow(
        ledger,
        args.redirect_downloads.map_or(Downloads::Stream, Downloads::Redirect),
        counting,
        CLOCK,
    )?;
    let follow = |label, chain: Option<PathBuf>, key: Option<PathBuf>| {
        let files = chain.zip(key).map(|(chain, key)| CertificateFiles { chain, key });
        files.map(|files| Certificate::follow(label, files, &replica)).transpose()
    };
    let tls = follow("certificate", args.tls_cert, args.tls_key)?;
    let admin_tls = follow("admin certificate", args.admin_tls_cert, args.admin_tls_key)?.or(tls.clone());
    if let Some(certificate) = &tls {
        certificate.warn_unless_for("base_url", &config.base_url);
    }
    if let (Some(_), Some(certificate), Some(sign_on)) = (&admin, &admin_tls, &config.sign_on) {
        certificate.warn_unless_for("console_url", &sign_on.console_url);
    }
    if admin_tls.is_some() && (admin.is_some() || counting == Counting::On) {
        keep_telling_of_certificates(&replica)?;
    }
    // An admin plane renews among its other duties.
    if args.store.is_none() && admin.is_none() {
        keep_renewing(cx.settings()?, &replica)?;
    }
    let mut planes = vec![("listen", "Serving", listener, tls, Service::Public(replica.clone()))];
    if let Some((listener, setting)) = admin {
        let entrance = Entrance { setting, plain_http: cx.plain_http(), is_tls: admin_tls.is_some() };
        let router = admin_router(&cx.settings()?, replica.clone(), entrance)?;
        planes.push(("admin_listen", "Console and admin API", listener, admin_tls, Service::Routed(router)));
    }
    if let Some(address) = &args.metrics_listen {
        let router = metrics_router(replica.clone());
        planes.push(("metrics_listen", "Metrics", bind(address)?, None, Service::Routed(router)));
    }
    let serving = async {
        let mut running = tokio::task::JoinSet::new();
        for (field, label, listener, tls, router) in planes {
            listener.set_nonblocking(true)?;
            let address = listener.local_addr()?;
            let scheme = if tls.is_some() { "https" } else { "http" };
            running.spawn(serve(
                tokio::net::TcpListener::from_std(listener)?,
                tls,
                router,
                shutdown_signal()?,
            ));
            report[field] = json!(address);
            cx.ui.say(format!("{label} on {scheme}://{address}"));
        }
        cx.ui.print_document(&report);
        running.join_all().await;
        Ok(())
    };
    tokio::runtime::Runtime::new()
        .and_then(|runtime| runtime.block_on(serving))
        .map_err(Problem::io("serve"))?;
    if let Err(cause) = replica.flush_counts() {
        tracing::warn!(code = %cause.code, "the last fleet counts are lost: {cause}");
    }
    Ok(Value::Null)
}
