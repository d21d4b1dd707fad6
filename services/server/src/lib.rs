//! The HTTP planes.
//!
//! The public plane answers polls from memory and streams promoted files. It needs no private key,
//! and no request to it writes to the ledger. The admin plane holds the keys, and answers only those with a token.

mod admin;
mod background;
mod caching;
mod error;
mod json;
mod listen;
mod public;
mod replica;
mod tls;
mod wire;

pub use admin::{Entrance, Setting, admin_router};
pub use listen::{Service, serve, shutdown_signal};
pub use replica::metrics::metrics_router;
pub use replica::renewal::keep_renewing;
pub use replica::{Counting, Downloads, Replica};
pub use tls::{Certificate, CertificateFiles, keep_telling_of_certificates};
