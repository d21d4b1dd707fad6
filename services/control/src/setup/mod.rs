//! Starting a product.

pub(crate) mod config_file;
pub(crate) mod places;
pub(crate) mod start;
