//! The private keys on this machine, and the documents that they sign. Nothing here commits.

pub(crate) mod form;
pub(crate) mod fresh;
pub(crate) mod hsm;
pub(crate) mod inventory;
pub(crate) mod key;
pub(crate) mod keyring;
pub(crate) mod maker;
pub(crate) mod new_keys;
pub(crate) mod place;
pub(crate) mod signed_feeds;
pub(crate) mod source;
pub(crate) mod tuf;
pub(crate) mod tuf_role;
