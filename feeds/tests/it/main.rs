#![allow(clippy::unwrap_used)]

mod explain;
mod product;
