//! How `tough` gets its files: from what an earlier run kept, or else over one connection.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use futures_util::stream;
use reqwest::{Client, Response, StatusCode, Url};
use tough::{Bytes, Transport, TransportError, TransportErrorKind, TransportStream, async_trait};

use super::http::{SILENCE, is_too_slow, too_slow};

/// The texts of files whose contents never change, by the last part of their address.
pub(crate) type Documents = BTreeMap<String, String>;

/// The most of an error page that is read in order to keep its connection.
const MAX_ERROR_PAGE: usize = 64 << 10;

/// `tough` verifies a kept file just as it does a downloaded one, so nothing here is trusted.
#[derive(Debug, Clone)]
pub(crate) struct Fetcher {
    client: Client,
    kept: Arc<Documents>,
    used: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
}

impl Fetcher {
    pub(crate) fn new(client: Client, kept: Documents) -> Self {
        Self { client, kept: Arc::new(kept), used: Arc::default() }
    }

    /// The files of this run that the next one need not download.
    pub(crate) fn worth_keeping(&self) -> Documents {
        let text = |(name, bytes)| Some((name, String::from_utf8(bytes).ok()?));
        let mut used = std::mem::take(&mut *self.used());
        // The others are named by a version or a digest, which the timestamp leads to.
        used.retain(|name, _| name != "timestamp.json" && !name.ends_with(".root.json"));
        used.into_iter().filter_map(text).collect()
    }

    fn used(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, url: &Url, bytes: &[u8]) {
        self.used().entry(name_of(url).to_owned()).or_default().extend(bytes);
    }

    async fn request(&self, url: &Url) -> Result<Response, TransportError> {
        let failed = |kind, cause| TransportError::new_with_cause(kind, url, cause);
        let sent = self.client.get(url.clone()).send().await;
        let response = sent.map_err(|cause| failed(TransportErrorKind::Other, cause))?;
        let Err(cause) = response.error_for_status_ref() else { return Ok(response) };
        let kind = match response.status() {
            // A bucket that may not be listed answers 403 for a file that it does not have.
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN | StatusCode::GONE => {
                TransportErrorKind::FileNotFound
            }
            _ => TransportErrorKind::Other,
        };
        let _only_to_keep_the_connection = tokio::time::timeout(SILENCE, drain(response)).await;
        Err(failed(kind, cause))
    }

    fn body(self, url: Url, response: Response) -> TransportStream {
        let start = Instant::now();
        let next = move |(fetcher, url, mut response, received): (Self, Url, Response, u64)| async move {
            let kind = TransportErrorKind::Other;
            if is_too_slow(start, received) {
                return Err(TransportError::new_with_cause(kind, &url, too_slow(url.as_str())));
            }
            let chunk =
                response.chunk().await.map_err(|cause| TransportError::new_with_cause(kind, &url, cause))?;
            let Some(chunk) = chunk else { return Ok(None) };
            fetcher.note(&url, &chunk);
            let received = received + chunk.len() as u64;
            Ok(Some((chunk, (fetcher, url, response, received))))
        };
        Box::pin(stream::try_unfold((self, url, response, 0), next))
    }
}

#[async_trait]
impl Transport for Fetcher {
    async fn fetch(&self, url: Url) -> Result<TransportStream, TransportError> {
        if let Some(text) = self.kept.get(name_of(&url)) {
            self.note(&url, text.as_bytes());
            return Ok(Box::pin(stream::iter([Ok(Bytes::from(text.clone()))])));
        }
        match self.request(&url).await {
            Ok(response) => Ok(self.clone().body(url, response)),
            // `tough` would take any error from here to mean that there is no newer root.
            Err(error) => Ok(Box::pin(stream::iter([Err(error)]))),
        }
    }
}

fn name_of(url: &Url) -> &str {
    url.path().rsplit('/').next().unwrap_or_default()
}

async fn drain(mut response: Response) {
    let mut length = 0;
    while length <= MAX_ERROR_PAGE
        && let Ok(Some(chunk)) = response.chunk().await
    {
        length += chunk.len();
    }
}
