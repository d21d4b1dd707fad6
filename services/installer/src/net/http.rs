//! The one HTTP client of a run, so that its requests share a connection.

use std::time::{Duration, Instant};

use flotilla_net::no_client;
use flotilla_workflows::{Problem, Result};
use reqwest::Client;
use tokio::runtime::{Builder, Runtime};

use crate::backoff;

pub(crate) const USER_AGENT: &str = concat!("flotilla-install/", env!("CARGO_PKG_VERSION"));
pub(super) const SILENCE: Duration = Duration::from_secs(30);
/// How often a request is sent before its failure is believed.
pub(super) const TRIES: u32 = 4;
/// Nothing reads the connection between requests, so one that the host may have closed is not reused.
const IDLE: Duration = Duration::from_secs(2);
/// After the first minute, so that a trickle cannot hold an installer for ever.
const LEAST_BYTES_A_SECOND: u64 = 1024;

/// It uses the system's proxy settings and certificate store.
pub(crate) struct Http {
    pub(crate) client: Client,
    /// Taken only to be dropped.
    runtime: Option<Runtime>,
}

impl Http {
    pub(crate) fn new() -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let client = Client::builder()
            .user_agent(USER_AGENT)
            .connect_timeout(SILENCE)
            .read_timeout(SILENCE)
            .pool_idle_timeout(IDLE)
            .build();
        Ok(Self {
            client: client.map_err(no_client)?,
            runtime: Some(runtime.map_err(Problem::io("prepare for HTTP"))?),
        })
    }

    pub(crate) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.as_ref().expect("it lasts until the drop").block_on(work)
    }
}

impl Drop for Http {
    /// A name server that does not answer must not keep the program from ending.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

pub(super) fn pause_after(earlier_failures: u32) -> Duration {
    backoff::jittered(backoff::doubled(Duration::from_millis(300), earlier_failures, SILENCE))
}

pub(super) fn is_too_slow(start: Instant, received: u64) -> bool {
    start.elapsed().as_secs() > 60 + received / LEAST_BYTES_A_SECOND
}

pub(super) fn too_slow(url: &str) -> Problem {
    Problem::environment(
        "too_slow",
        format!("{url} arrives at less than {LEAST_BYTES_A_SECOND} bytes a second"),
    )
}
