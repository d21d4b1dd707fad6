//! Waiting, while signals are heard and the program is asked whether it is ready.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flotilla_workflows::{Problem, Result};
use reqwest::{Client, Url, redirect};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use super::signals::{Signal, Signals};
use crate::net::http::USER_AGENT;

const PROBE_PAUSE: Duration = Duration::from_millis(250);
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Waiter {
    signals: Signals,
    runtime: Runtime,
}

/// Asks again and again during every [`Waiter::wait`], until it is dropped.
pub(super) struct Probe {
    is_ready: Arc<AtomicBool>,
    task: JoinHandle<()>,
}

impl Waiter {
    pub(super) fn new() -> Result<Self> {
        let failed = Problem::io("listen for signals");
        let runtime = Builder::new_current_thread().enable_all().build().map_err(&failed)?;
        let signals = runtime.block_on(async { Signals::listen() }).map_err(failed)?;
        Ok(Self { signals, runtime })
    }

    /// Returns early with a signal.
    pub(super) fn wait(&mut self, time: Duration) -> Option<Signal> {
        let next = poll_fn(|context| self.signals.poll(context));
        self.runtime.block_on(async { tokio::time::timeout(time, next).await.ok() })
    }

    pub(super) fn probe(&self, url: Url) -> Result<Probe> {
        // The program is on this machine, so no proxy and no certificate is of any use.
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none());
        let client = client.user_agent(USER_AGENT).timeout(PROBE_PATIENCE).pool_max_idle_per_host(0);
        let client = client.build().map_err(Problem::io("prepare for HTTP"))?;
        let is_ready = Arc::<AtomicBool>::default();
        let shared = Arc::clone(&is_ready);
        let task = self.runtime.spawn(async move {
            loop {
                let answer = client.get(url.clone()).send().await;
                shared.store(answer.is_ok_and(|answer| answer.status().is_success()), Ordering::Relaxed);
                tokio::time::sleep(PROBE_PAUSE).await;
            }
        });
        Ok(Probe { is_ready, task })
    }
}

impl Probe {
    pub(super) fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.task.abort();
    }
}
