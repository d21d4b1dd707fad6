//! The files in which people describe a product.

pub(crate) mod contract_file;
pub(crate) mod git;
pub(crate) mod settings;
pub(crate) mod webhook;
