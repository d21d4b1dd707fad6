//! Talking to a host that is not trusted.

pub(crate) mod download;
mod failure;
pub(crate) mod http;
mod transport;
pub(crate) mod trust;
