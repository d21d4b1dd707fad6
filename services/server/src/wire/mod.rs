//! HTTP/1 for the public plane, on `httparse`. A poll takes one read and one write, and copies no header.

#[cfg(target_os = "linux")]
mod file;
pub(crate) mod reply;
pub(crate) mod request;
pub(crate) mod stream;
