//! The entries that are stored, the state that they fold into, and what can be asked of that state.

mod catalogue;
mod event;
mod filter;
mod matrix;
mod state;
mod team;
mod tuf;

pub use event::{Entry, Event, Waiver};
pub use filter::Filter;
pub use matrix::{Cell, Grid, Verdict};
pub use state::State;
pub use tuf::{Blob, Edition, Tuf, TufRoot};
