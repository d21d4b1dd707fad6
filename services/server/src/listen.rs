//! Running a plane until it is told to stop.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::replica::Replica;

/// How long requests under way get to finish.
const DRAIN: Duration = Duration::from_secs(25);
/// How long a connection may go without a whole request. A proxy's own limit, often 60 s, must end first.
const IDLE: Duration = Duration::from_secs(75);
#[cfg(target_os = "linux")]
const STALL: Duration = Duration::from_secs(300);
/// For the head of a request, and for a reply that the client is slow to take.
const MAX_BUFFER_BYTES: usize = 64 * 1024;
/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 50_000;

/// What answers on a listener.
pub enum Plane {
    /// Feeds, files and health. It is not a router, because polls are most of all the work there is.
    Public(Arc<Replica>),
    Routed(Router),
}

/// Serves until `shutdown` resolves, then stops accepting and lets requests under way finish.
pub async fn serve(listener: TcpListener, plane: Plane, shutdown: impl Future<Output = ()>) {
    match plane {
        Plane::Public(replica) => {
            accept(listener, shutdown, move |peer, request| {
                crate::public::answer(&replica, peer, request).map(Ok)
            })
            .await
        }
        Plane::Routed(router) => {
            accept(listener, shutdown, move |_, request| {
                TowerToHyperService::new(router.clone()).call(request)
            })
            .await
        }
    }
}

async fn accept<F>(
    listener: TcpListener,
    shutdown: impl Future<Output = ()>,
    answer: impl Fn(IpAddr, Request<Incoming>) -> F + Clone + Send + 'static,
) where
    F: Future<Output = Result<Response<Body>, Infallible>> + Send + 'static,
{
    let graceful = GracefulShutdown::new();
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut shutdown = pin!(shutdown);
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(MAX_BUFFER_BYTES);
    loop {
        let next = async { (Arc::clone(&room).acquire_owned().await, listener.accept().await) };
        let (place, (stream, peer)): (_, (_, SocketAddr)) = tokio::select! {
            () = &mut shutdown => break,
            (place, accepted) = next => match accepted {
                Ok(accepted) => (place, accepted),
                Err(cause) => {
                    // Most likely there are no files left to open, until some connection ends.
                    tracing::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            },
        };
        drop(stream.set_nodelay(true));
        // Ends a download that its client has stopped taking.
        #[cfg(target_os = "linux")]
        drop(socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(STALL)));
        let answer = answer.clone();
        let connection = http
            .serve_connection(TokioIo::new(stream), service_fn(move |request| answer(peer.ip(), request)));
        tokio::spawn(graceful.watch(connection).map(|_| drop(place)));
    }
    drop(listener);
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
