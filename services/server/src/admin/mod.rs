//! The admin plane: the API and the console, behind tokens, and the work that runs on a timer.

mod auth;
mod console;
mod download;
mod oidc;
mod openapi;
mod routes;
mod table;
mod timers;
mod upload;

use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use flotilla_control::{Control, Settings};
use flotilla_workflows::{PlainHttp, Problem, Result};

use crate::replica::Replica;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Setting {
    #[default]
    Real,
    /// The console says that the fleet is simulated, and a link with a token in it signs in.
    Demo,
}

struct Plane {
    /// The newest state that anything here has read. Each request works on a clone.
    control: Mutex<Control>,
    issuers: oidc::Issuers,
    replica: Arc<Replica>,
    max_upload_bytes: u64,
    turns: upload::Turns,
    setting: Setting,
    /// From where a browser may sign in to the console without TLS.
    plain_http: PlainHttp,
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
}

/// Opens the store and the keys, and starts the timers, which run for as long as the router is in use.
pub fn admin_router(
    settings: &Settings,
    replica: Arc<Replica>,
    setting: Setting,
    plain_http: PlainHttp,
) -> Result<Router> {
    let control = Control::open(settings, replica.clock)?;
    control.check_can_commit()?;
    let plane = Arc::new(Plane {
        control: Mutex::new(control),
        issuers: oidc::Issuers::default(),
        replica,
        max_upload_bytes: settings.max_upload_bytes,
        turns: upload::Turns::new(),
        setting,
        plain_http,
    });
    timers::start(&plane)?;
    Ok(routes::all().into_router(Arc::clone(&plane)).merge(console::router(plane)))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::io("finish the request"))?
}
