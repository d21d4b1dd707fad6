#![allow(clippy::unwrap_used)]

mod crx;
mod ed25519;
