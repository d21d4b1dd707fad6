//! Whether anything is watching over rollouts: replicas that count, and ticks that judge.

pub(crate) mod counting;
pub(crate) mod ticking;
