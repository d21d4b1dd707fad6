use std::io;

/// Why a key, signature or package was not accepted. No message holds key material.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Malformed(String),
    #[error("the file changed while it was being signed")]
    Changed,
    #[error("the signature does not match the contents")]
    BadSignature,
    /// The device that holds the key has failed, or cannot be used.
    #[error("{message}")]
    Device { message: String, hint: String },
}

impl Error {
    pub(crate) fn malformed(message: impl Into<String>) -> Self {
        Self::Malformed(message.into())
    }
}
