//! The catalogue that `flotilla-install` downloads.

mod abridge;
