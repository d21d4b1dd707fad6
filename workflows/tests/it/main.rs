#![allow(clippy::unwrap_used)]

mod product;

mod fleet;
mod machine;
mod resolver;
mod retreats;
mod review;
mod rollouts;
mod simulation;
mod stored;
