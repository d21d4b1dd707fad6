//! JSON as it arrives in a request's body.

use serde::de::{DeserializeOwned, Error};

/// It may start with a byte order mark, as Windows tools write one.
pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> serde_json::Result<T> {
    let (text, is_malformed) = encoding_rs::UTF_8.decode_with_bom_removal(body);
    if is_malformed { Err(Error::custom("it is not UTF-8")) } else { serde_json::from_str(&text) }
}
