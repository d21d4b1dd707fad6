//! Looking after a product: the work that runs on a timer, and checking, copying and clearing its store.

pub(crate) mod background;
mod checks;
pub(crate) mod copy;
pub(crate) mod gc;
pub(crate) mod metadata;
pub(crate) mod recover;
pub(crate) mod repair;
pub(crate) mod ticker;
pub(crate) mod verify;
pub(crate) mod webhook;
