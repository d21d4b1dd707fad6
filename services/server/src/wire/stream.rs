//! The two kinds of connection: plain, and inside TLS.

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sized + 'static {
    /// Whether its client can tell a whole answer from a cut one only if it is closed in due form.
    const NEEDS_GOODBYE: bool;

    #[cfg(target_os = "linux")]
    fn send_file(
        self,
        file: std::fs::File,
        range: std::ops::Range<u64>,
    ) -> impl Future<Output = std::io::Result<Self>> + Send;
}

impl Stream for TcpStream {
    const NEEDS_GOODBYE: bool = false;

    #[cfg(target_os = "linux")]
    async fn send_file(self, file: std::fs::File, range: std::ops::Range<u64>) -> std::io::Result<Self> {
        super::file::send(self, file, range).await
    }
}

impl Stream for TlsStream<TcpStream> {
    const NEEDS_GOODBYE: bool = true;

    #[cfg(target_os = "linux")]
    async fn send_file(mut self, file: std::fs::File, range: std::ops::Range<u64>) -> std::io::Result<Self> {
        super::file::copy(&mut self, file, range).await.map(|()| self)
    }
}
