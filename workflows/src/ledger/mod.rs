//! The entries that are stored, the state that they fold into, and what can be asked of that state.
//!
//! [`Entry`], [`Event`] and every type inside them are the stored format, wherever that type is defined.
//! `tests/it/stored` pins their JSON. [`State`] is made from them, and its shape is free.

mod archive;
mod catalogue;
mod delta_bases;
mod derived;
mod event;
mod filter;
mod fold;
mod key_standing;
mod lanes;
mod losses;
mod matrix;
mod outline;
mod renaming;
mod shipments;
mod side_fold;
mod sides;
mod state;
mod team;
mod tuf;

pub use event::{Archive, Entry, Event, Waiver};
pub use filter::Filter;
pub use key_standing::KeyStanding;
pub use matrix::{Cell, Grid, Verdict};
pub use outline::Outline;
pub use state::State;
pub use tuf::{Blob, Edition, Tuf, TufRoot};
