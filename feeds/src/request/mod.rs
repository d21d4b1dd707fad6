//! From a query string and cookies to what they say of a client.

mod cache_key;
mod poll;

pub use cache_key::CacheKey;
pub(crate) use cache_key::INSTALL_COOKIE;
pub use poll::{Poll, system_version};
