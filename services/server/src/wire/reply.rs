//! Writing a reply.

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::body::HttpBody;
use axum::http::{StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use futures_util::TryStreamExt;
use tokio::io::AsyncWriteExt;

use super::stream::Stream;

/// A body up to this size goes out in one write with its head.
const MAX_JOINED_BYTES: usize = 32 << 10;
/// Room for the headers of most replies.
const HEAD_BYTES: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Afterwards {
    Stay,
    Close,
    /// Close, though the client may still be sending.
    Linger,
}

/// What a request asks of the form of its reply.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Manner {
    pub(crate) is_head: bool,
    /// Whether it is of HTTP/1.0.
    pub(crate) is_old: bool,
    pub(crate) afterwards: Afterwards,
}

impl Manner {
    pub(crate) const LAST: Self = Self { is_head: false, is_old: false, afterwards: Afterwards::Linger };
}

/// A reply whose body is at hand, as that of a poll is.
pub(crate) struct Ready<B> {
    pub(crate) status: StatusCode,
    /// The status line and the headers so far.
    head: Vec<u8>,
    body: B,
}

impl<B: AsRef<[u8]>> Ready<B> {
    pub(crate) fn new(status: StatusCode, body: B) -> Self {
        let length = body.as_ref().len();
        let head = begin(status, length as u64, if length <= MAX_JOINED_BYTES { length } else { 0 });
        Self { status, head, body }
    }

    /// The value must hold no line break.
    pub(crate) fn header(&mut self, name: &str, value: &str) {
        add_header(&mut self.head, name, value.as_bytes());
    }
}

pub(crate) enum Reply<B> {
    Ready(Ready<B>),
    Response(Response),
    /// The system sends the body straight from a file.
    #[cfg(target_os = "linux")]
    File(Response, std::fs::File, std::ops::Range<u64>),
}

impl<B> Reply<B> {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::Ready(ready) => ready.status,
            Self::Response(response) => response.status(),
            #[cfg(target_os = "linux")]
            Self::File(response, ..) => response.status(),
        }
    }
}

fn add_header(head: &mut Vec<u8>, name: &str, value: &[u8]) {
    for piece in [name.as_bytes(), b": ", value, b"\r\n"] {
        head.extend_from_slice(piece);
    }
}

fn begin(status: StatusCode, length: u64, room: usize) -> Vec<u8> {
    let mut head = Vec::with_capacity(HEAD_BYTES + room);
    for piece in ["HTTP/1.1 ", status.as_str(), " ", status.canonical_reason().unwrap_or_default(), "\r\n"] {
        head.extend_from_slice(piece.as_bytes());
    }
    if status != StatusCode::NO_CONTENT && status != StatusCode::NOT_MODIFIED {
        let _a_vector_takes_all = write!(head, "content-length: {length}\r\n");
    }
    head
}

fn end(head: &mut Vec<u8>, manner: Manner) {
    thread_local! {
        static DATE: RefCell<(u64, String)> = RefCell::default();
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    DATE.with_borrow_mut(|(second, text)| {
        if *second != now {
            *second = now;
            *text = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(now));
        }
        add_header(head, "date", text.as_bytes());
    });
    match manner.afterwards {
        Afterwards::Stay if manner.is_old => add_header(head, "connection", b"keep-alive"),
        Afterwards::Stay => {}
        Afterwards::Close | Afterwards::Linger => add_header(head, "connection", b"close"),
    }
    head.extend_from_slice(b"\r\n");
}

pub(crate) async fn send_ready(
    stream: &mut impl Stream,
    ready: Ready<impl AsRef<[u8]>>,
    manner: Manner,
) -> io::Result<()> {
    let Ready { mut head, body, .. } = ready;
    end(&mut head, manner);
    write(stream, head, if manner.is_head { &[] } else { body.as_ref() }).await
}

async fn write(stream: &mut impl Stream, mut head: Vec<u8>, body: &[u8]) -> io::Result<()> {
    if body.len() <= MAX_JOINED_BYTES {
        head.extend_from_slice(body);
        stream.write_all(&head).await?;
    } else {
        stream.write_all(&head).await?;
        stream.write_all(body).await?;
    }
    // TLS keeps what the socket did not take at once.
    stream.flush().await
}

/// Returns the length of the body too. Every reply has one that is known.
fn head_of(response: &Response, manner: Manner) -> io::Result<(Vec<u8>, u64)> {
    let stated =
        response.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    let length = stated.or(response.body().size_hint().exact()).ok_or(io::ErrorKind::InvalidData)?;
    let mut head = begin(response.status(), length, 0);
    for (name, value) in response.headers().iter().filter(|(name, _)| *name != header::CONTENT_LENGTH) {
        add_header(&mut head, name.as_str(), value.as_bytes());
    }
    end(&mut head, manner);
    Ok((head, length))
}

/// A body that ends early is an error, so that the connection is closed and its client can tell.
pub(crate) async fn send<S: Stream>(
    mut stream: S,
    reply: Reply<impl AsRef<[u8]>>,
    manner: Manner,
) -> io::Result<S> {
    match reply {
        Reply::Ready(ready) => send_ready(&mut stream, ready, manner).await?,
        Reply::Response(response) => {
            let (mut head, mut left) = head_of(&response, manner)?;
            let mut chunks = response.into_body().into_data_stream();
            while left > 0 && !manner.is_head {
                let chunk: Option<Bytes> = chunks.try_next().await.map_err(io::Error::other)?;
                let chunk = chunk.ok_or(io::ErrorKind::UnexpectedEof)?;
                left = left.checked_sub(chunk.len() as u64).ok_or(io::ErrorKind::InvalidData)?;
                write(&mut stream, std::mem::take(&mut head), &chunk).await?;
            }
            write(&mut stream, head, &[]).await?;
        }
        #[cfg(target_os = "linux")]
        Reply::File(response, file, range) => {
            stream.write_all(&head_of(&response, manner)?.0).await?;
            return stream.send_file(file, range).await;
        }
    }
    Ok(stream)
}
