#![allow(clippy::unwrap_used)]

mod product;

mod fleet;
mod resolver;
mod rollouts;
mod simulation;
