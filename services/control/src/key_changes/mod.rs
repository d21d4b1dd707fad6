//! Changing which keys the ledger names.

pub(crate) mod component;
pub(crate) mod export;
pub(crate) mod hsm;
pub(crate) mod root;
pub(crate) mod rotation;
