//! Starting a product.

mod config_file;
pub(crate) mod places;
pub(crate) mod start;
