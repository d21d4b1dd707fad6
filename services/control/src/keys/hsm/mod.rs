//! Keys that stay inside a hardware security module, which is reached through PKCS #11.

pub(crate) mod device;
pub(crate) mod key;
mod objects;
pub(crate) mod probe;
pub(crate) mod settings;
