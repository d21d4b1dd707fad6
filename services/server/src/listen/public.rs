//! The connections of the public plane.
//!
//! A connection has no timer, which every poll would pay for. One loop looks at them all each second.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use futures_util::{FutureExt, TryFutureExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinHandle;
use tokio::time::{interval, sleep, timeout, timeout_at};

use super::{DRAIN, Door, IDLE, shake_hands};
use crate::public::{self, Answer};
use crate::replica::Replica;
use crate::wire::reply::{self, Afterwards, Manner};
use crate::wire::request::{self, BODY_PATIENCE, Framed, Waiting};
use crate::wire::stream::Stream;

const BUSY: u64 = u64::MAX;
const READ_BYTES: usize = 2048;
/// Closing while a request still arrives would reset the connection, and its client might lose the reply.
const LINGER: Duration = Duration::from_secs(2);

/// What a connection shares with the loop that looks after it, on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Watch {
    /// How long it has waited for the head of a request, or [`BUSY`].
    idle_seconds: AtomicU64,
    is_stopping: AtomicBool,
}

struct Connection {
    watch: Arc<Watch>,
    task: JoinHandle<()>,
}

impl Connection {
    /// Counts a second, and closes it if it has been idle for `most`. Returns whether it is still open.
    fn age(&self, most: Duration) -> bool {
        let before = self.watch.idle_seconds.fetch_update(Relaxed, Relaxed, |seconds| seconds.checked_add(1));
        if before.is_ok_and(|seconds| seconds >= most.as_secs()) {
            self.task.abort();
        }
        !self.task.is_finished()
    }
}

pub(super) async fn serve(door: Door, replica: Arc<Replica>, shutdown: impl Future<Output = ()>) {
    let mut shutdown = pin!(shutdown);
    let mut open = Vec::<Connection>::new();
    let mut seconds = interval(Duration::from_secs(1));
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            _ = seconds.tick() => open.retain(|connection| connection.age(IDLE)),
            (stream, peer, place) = door.next() => {
                let watch = Arc::<Watch>::default();
                let (replica, shared) = (Arc::clone(&replica), Arc::clone(&watch));
                // Two kinds of task, so that a plain connection pays for none of the memory of TLS.
                let task = match door.tls.clone() {
                    None => tokio::spawn(talk(stream, peer, replica, shared).map(|_| drop(place))),
                    Some(tls) => {
                        let talking = shake_hands(tls, stream).and_then(move |stream| talk(stream, peer, replica, shared));
                        tokio::spawn(talking.map(|_| drop(place)))
                    }
                };
                open.push(Connection { watch, task });
            }
        }
    }
    drop(door);
    open.iter().for_each(|connection| connection.watch.is_stopping.store(true, Relaxed));
    let deadline = Instant::now() + DRAIN;
    while !open.is_empty() && Instant::now() < deadline {
        sleep(Duration::from_millis(10)).await;
        open.retain(|connection| connection.age(Duration::ZERO));
    }
}

/// What to do about the bytes that have arrived.
enum Next {
    ReadHead,
    ReadBody { must_invite: bool },
    Reply { answer: Answer, manner: Manner, used: usize },
}

fn consider(replica: &Arc<Replica>, peer: IpAddr, input: &[u8], waiting: Waiting) -> Next {
    let mut room = request::room_for_headers();
    match request::frame(input, &mut room, waiting) {
        Ok(Framed::NoHead) => Next::ReadHead,
        Ok(Framed::NoBody { must_invite }) => Next::ReadBody { must_invite },
        Ok(Framed::Whole { request, manner, used }) => {
            Next::Reply { answer: public::answer(replica, peer, &request), manner, used }
        }
        Err(status) => Next::Reply { answer: Answer::of(status), manner: Manner::LAST, used: 0 },
    }
}

/// Reads until another line has ended, since only that can complete a head.
async fn read_line(stream: &mut impl Stream, input: &mut Vec<u8>) -> io::Result<()> {
    loop {
        let known = input.len();
        read(stream, input).await?;
        if input.len() > request::MAX_HEAD_BYTES || memchr::memrchr(b'\n', &input[known..]).is_some() {
            return Ok(());
        }
    }
}

async fn read(stream: &mut impl Stream, input: &mut Vec<u8>) -> io::Result<()> {
    input.reserve(READ_BYTES);
    match stream.read_buf(input).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}

async fn talk<S: Stream>(
    mut stream: S,
    peer: IpAddr,
    replica: Arc<Replica>,
    watch: Arc<Watch>,
) -> io::Result<()> {
    let mut input = Vec::new();
    let mut waiting = Waiting::Patiently;
    let mut body_deadline = None;
    loop {
        let next = if input.is_empty() { Next::ReadHead } else { consider(&replica, peer, &input, waiting) };
        match next {
            Next::ReadHead => read_line(&mut stream, &mut input).await?,
            Next::ReadBody { must_invite } => {
                watch.idle_seconds.store(BUSY, Relaxed);
                if must_invite && body_deadline.is_none() {
                    stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").await?;
                    stream.flush().await?;
                }
                let deadline = *body_deadline.get_or_insert_with(|| Instant::now() + BODY_PATIENCE);
                match Box::pin(timeout_at(deadline.into(), read(&mut stream, &mut input))).await {
                    Ok(read) => read?,
                    Err(_) => waiting = Waiting::NoLonger,
                }
            }
            Next::Reply { answer, mut manner, used } => {
                watch.idle_seconds.store(BUSY, Relaxed);
                if watch.is_stopping.load(Relaxed) && manner.afterwards != Afterwards::Linger {
                    manner.afterwards = Afterwards::Close;
                }
                match answer {
                    Answer::Ready(ready) => reply::send_ready(&mut stream, ready, manner).await?,
                    Answer::Later(work) => {
                        stream = Box::pin(async { reply::send(stream, work.await, manner).await }).await?
                    }
                }
                match manner.afterwards {
                    Afterwards::Stay => {}
                    Afterwards::Close if used == input.len() && !S::NEEDS_GOODBYE => return Ok(()),
                    Afterwards::Close | Afterwards::Linger => return Box::pin(linger(stream)).await,
                }
                input.drain(..used);
                input.shrink_to(2 * READ_BYTES);
                body_deadline = None;
                watch.idle_seconds.store(0, Relaxed);
            }
        }
    }
}

async fn linger(mut stream: impl Stream) -> io::Result<()> {
    stream.shutdown().await?;
    timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await?.map(drop)
}
