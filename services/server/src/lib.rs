//! The HTTP planes.
//!
//! The public plane answers polls from memory and streams promoted files. It holds no private key,
//! and never writes to the store.

mod download;
mod error;
mod listen;
mod metrics;
mod public;
mod replica;
mod resolve;
mod view;

pub use listen::{serve, shutdown_signal};
pub use metrics::metrics_router;
pub use public::public_router;
pub use replica::{Downloads, Replica};
