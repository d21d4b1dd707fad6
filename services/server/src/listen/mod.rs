//! Running a plane until it is told to stop.

mod public;

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::server::TlsStream;

use crate::replica::Replica;
use crate::tls::Certificate;
use crate::wire::request::MAX_HEAD_BYTES;

/// How long requests under way get to finish.
const DRAIN: Duration = Duration::from_secs(25);
/// How long a connection may go without a whole request. A proxy's own limit, often 60 s, must end first.
const IDLE: Duration = Duration::from_secs(75);
const HANDSHAKE: Duration = Duration::from_secs(15);
#[cfg(target_os = "linux")]
const STALL: Duration = Duration::from_secs(300);
/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 50_000;

/// What answers on a listener.
pub enum Service {
    /// Feeds, files and health. It is not a router, because polls are most of all the work there is.
    Public(Arc<Replica>),
    Routed(Router),
}

/// Serves until `shutdown` resolves, then stops accepting and lets requests under way finish.
pub async fn serve(
    listener: TcpListener,
    tls: Option<Certificate>,
    service: Service,
    shutdown: impl Future<Output = ()>,
) {
    let door = Door { listener, tls, room: Arc::new(Semaphore::new(MAX_CONNECTIONS)) };
    match service {
        Service::Public(replica) => public::serve(door, replica, shutdown).await,
        Service::Routed(router) => serve_router(door, router, shutdown).await,
    }
}

struct Door {
    listener: TcpListener,
    tls: Option<Certificate>,
    room: Arc<Semaphore>,
}

impl Door {
    /// The next connection, and the place that it holds for as long as it is open.
    async fn next(&self) -> (TcpStream, IpAddr, Option<OwnedSemaphorePermit>) {
        let place = Arc::clone(&self.room).acquire_owned().await.ok();
        loop {
            match self.listener.accept().await {
                Ok((stream, peer)) => {
                    drop(stream.set_nodelay(true));
                    // Ends a download that its client has stopped taking.
                    #[cfg(target_os = "linux")]
                    drop(socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(STALL)));
                    return (stream, peer.ip(), place);
                }
                Err(cause) => {
                    // Most likely there are no files left to open, until some connection ends.
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

async fn shake_hands(tls: Certificate, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
    let shaken = tokio::time::timeout(HANDSHAKE, tls.acceptor.accept(stream)).await?;
    shaken.inspect_err(|cause| tracing::debug!("a TLS handshake failed: {cause}"))
}

async fn serve_router(door: Door, router: Router, shutdown: impl Future<Output = ()>) {
    let graceful = GracefulShutdown::new();
    let mut shutdown = pin!(shutdown);
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(MAX_HEAD_BYTES);
    loop {
        let (stream, _, place) = tokio::select! {
            () = &mut shutdown => break,
            next = door.next() => next,
        };
        let (http, watcher, tls) = (http.clone(), graceful.watcher(), door.tls.clone());
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(async move {
            let _place = place;
            match tls {
                None => drop(watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await),
                Some(tls) => {
                    let Ok(stream) = shake_hands(tls, stream).await else { return };
                    drop(watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await);
                }
            }
        });
    }
    drop(door);
    drop(tokio::time::timeout(DRAIN, graceful.shutdown()).await);
}

/// Resolves on Ctrl-C, and on Unix also on SIGTERM. Signals count from this call, not the first poll.
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()> + Send + 'static> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("finishing the requests under way");
    })
}
