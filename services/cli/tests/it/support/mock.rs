use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};

#[derive(Debug, Clone)]
pub(crate) struct Heard {
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// A web server on loopback that remembers what it was asked.
pub(crate) struct Mock {
    pub(crate) url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Mock {
    /// `answer` is given the mock's own URL, the request, and how many came before it.
    pub(crate) fn start(
        answer: impl Fn(&str, &Heard, usize) -> (u16, String) + Send + Sync + 'static,
    ) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let heard = Arc::new(Mutex::new(Vec::new()));
        let (own, log, answer) = (url.clone(), Arc::clone(&heard), Arc::new(answer));
        let handler = move |uri, headers, body| async move {
            let (mut log, request) = (log.lock().unwrap(), Heard { uri, headers, body });
            let (status, body) = answer(&own, &request, log.len());
            log.push(request);
            let kind = if body.starts_with('{') { "application/json" } else { "text/plain" };
            (StatusCode::from_u16(status).unwrap(), [("content-type", kind)], body)
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { url, heard, _runtime: runtime }
    }

    pub(crate) fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap().clone()
    }
}
