//! The HTTP planes.
//!
//! The public plane answers polls from memory and streams promoted files. It needs no private key,
//! and no request to it writes to the ledger. The admin plane holds the keys, and answers only those with a token.

mod admin;
mod answers;
mod background;
mod caching;
mod counter;
mod download;
mod error;
mod listen;
mod metrics;
mod poll;
mod public;
mod readiness;
mod renewal;
mod replica;
mod report;
mod resolve;
mod view;

pub use admin::{Setting, admin_router};
pub use listen::{Plane, serve, shutdown_signal};
pub use metrics::metrics_router;
pub use renewal::keep_renewing;
pub use replica::{Counting, Downloads, Replica};
