//! The admin plane: the API and the console, behind tokens, and the work that runs on a timer.

mod auth;
mod console;
mod download;
mod openapi;
mod routes;
mod table;
mod timers;
mod upload;

use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use flotilla_control::{Control, Issuers, Settings};
use flotilla_workflows::{PlainHttp, Problem, Result};
use tokio::sync::Semaphore;

use crate::error::Failure;
use crate::replica::Replica;

/// Anyone can begin to sign on, and a provider that hangs must not take the threads that a halt needs.
const MAX_SIGNING_ON: usize = 16;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Setting {
    #[default]
    Real,
    /// The console says that the fleet is simulated, and a link with a token in it signs in.
    Demo,
}

/// How browsers reach an admin plane.
#[derive(Debug, Clone, Copy)]
pub struct Entrance {
    pub setting: Setting,
    /// From where a browser may sign in to the console without TLS.
    pub plain_http: PlainHttp,
    /// Whether the plane itself speaks TLS.
    pub is_tls: bool,
}

struct Plane {
    /// The newest state that anything here has read. Each request works on a clone.
    control: Mutex<Control>,
    issuers: Issuers,
    replica: Arc<Replica>,
    max_upload_bytes: u64,
    turns: upload::Turns,
    entrance: Entrance,
    signing_on: Arc<Semaphore>,
}

impl Plane {
    fn last_known(&self) -> Control {
        self.control.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Reads the ledger to its end, so that a revocation counts from the very next request. The
    /// lock is not held meanwhile: a slow read must not make a halt wait.
    fn fresh(&self) -> Result<Control> {
        let mut control = self.last_known();
        control.refresh()?;
        let mut shared = self.control.lock().unwrap_or_else(PoisonError::into_inner);
        if shared.state().seq() < control.state().seq() {
            *shared = control.clone();
        }
        Ok(control)
    }

    /// The same, for someone who must learn nothing of the store.
    fn fresh_for_stranger(&self) -> Result<Control> {
        let hint =
            "read the admin plane's log; if the ledger key was replaced, restart the plane with the new one";
        self.fresh().map_err(|cause| Failure::unavailable(&cause).into_problem().hint(hint))
    }

    /// Runs a step of signing on, which may wait for the provider.
    async fn sign_on<T: Send + 'static>(
        self: Arc<Self>,
        step: impl FnOnce(&mut Control, &Issuers) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn =
            Arc::clone(&self.signing_on).acquire_owned().await.map_err(Problem::io("wait for a turn"))?;
        let done = blocking(move || {
            let _turn = turn;
            step(&mut self.fresh_for_stranger()?, &self.issuers)
        });
        done.await.inspect_err(|problem| tracing::warn!(code = %problem.code, "signing on failed: {problem}"))
    }
}

/// Opens the store and the keys, and starts the timers, which run for as long as the router is in use.
pub fn admin_router(settings: &Settings, replica: Arc<Replica>, entrance: Entrance) -> Result<Router> {
    let control = Control::open(settings, replica.clock)?;
    control.check_can_commit()?;
    let plane = Arc::new(Plane {
        control: Mutex::new(control),
        issuers: Issuers::default(),
        replica,
        max_upload_bytes: settings.max_upload_bytes,
        turns: upload::Turns::new(),
        entrance,
        signing_on: Semaphore::new(MAX_SIGNING_ON).into(),
    });
    timers::start(&plane)?;
    Ok(routes::all().into_router(Arc::clone(&plane)).merge(console::router(plane)))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::io("finish the request"))?
}
