//! Sending a file: with `sendfile`, which copies none of it into this process, unless it must be encrypted.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::io::{ReadWriteFlags, preadv2};
use tokio::io::{AsyncWrite, AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::task::{spawn_blocking, yield_now};

/// After so much, other connections have a turn.
const TURN_BYTES: u64 = 2 << 20;
/// What each encrypted download holds in memory.
const CHUNK_BYTES: u64 = 128 << 10;

struct Sending {
    stream: TcpStream,
    file: File,
    left: Range<u64>,
}

impl Sending {
    fn end_of_turn(&self) -> u64 {
        self.left.end.min(self.left.start + TURN_BYTES)
    }

    /// Whether the last byte of the turn can be read without the disk. Then so can those before it, nearly always.
    fn is_in_memory(&self) -> bool {
        let last = self.end_of_turn() - 1;
        preadv2(&self.file, &mut [IoSliceMut::new(&mut [0])], last, ReadWriteFlags::NOWAIT).is_ok()
    }

    /// It ends early if the socket is full.
    fn take_turn(mut self) -> io::Result<Self> {
        let end = self.end_of_turn();
        while self.left.start < end {
            let count = (end - self.left.start) as usize;
            let send =
                || Ok(rustix::fs::sendfile(&self.stream, &self.file, Some(&mut self.left.start), count)?);
            match self.stream.try_io(Interest::WRITABLE, send) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) => {}
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break,
                Err(cause) => return Err(cause),
            }
        }
        Ok(self)
    }
}

/// A turn that needs the disk is taken on another thread, so that it holds up no poll. A slow client holds no thread.
pub(super) async fn send(stream: TcpStream, file: File, range: Range<u64>) -> io::Result<TcpStream> {
    let mut sending = Sending { stream, file, left: range };
    while !sending.left.is_empty() {
        yield_now().await;
        sending.stream.writable().await?;
        sending = match sending.is_in_memory() {
            true => sending.take_turn()?,
            false => spawn_blocking(|| sending.take_turn()).await??,
        };
    }
    Ok(sending.stream)
}

/// Reads a chunk only when the client is ready for it, so here too a slow client holds no thread.
pub(super) async fn copy(
    stream: &mut (impl AsyncWrite + Unpin),
    mut file: File,
    mut left: Range<u64>,
) -> io::Result<()> {
    let mut chunk = Vec::new();
    while !left.is_empty() {
        chunk.resize(CHUNK_BYTES.min(left.end - left.start) as usize, 0);
        let read = move || file.read_exact_at(&mut chunk, left.start).map(|()| (file, chunk));
        (file, chunk) = spawn_blocking(read).await??;
        stream.write_all(&chunk).await?;
        left.start += chunk.len() as u64;
    }
    stream.flush().await
}
