//! Who may ask for a change, and what happens to one that must wait for approvals or for its time.

mod approvers;
mod authorize;
mod pending;
mod proposals;
mod split;
pub(crate) mod stored;
pub(crate) mod submit;
