#![allow(clippy::unwrap_used)]

mod product;

mod archive;
mod evidence;
mod fleet;
mod installer_catalogue;
mod machine;
mod resolver;
mod retreats;
mod review;
mod rollouts;
mod side_channels;
mod simulation;
mod stored;
mod twelve_weeks;
