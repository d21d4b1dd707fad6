//! Telling a person how far long work has come.

use std::io::{self, Read};

pub trait Progress: Sync {
    /// A task starts, and the one before it is over.
    fn begin(&self, task: &str, bytes: u64);
    fn advance(&self, bytes: u64);
}

/// For callers with nobody watching.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Progress for Silent {
    fn begin(&self, _: &str, _: u64) {}
    fn advance(&self, _: u64) {}
}

/// Reports what is read through it.
pub struct Counted<'a, R>(pub R, pub &'a dyn Progress);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|count| self.1.advance(*count as u64))
    }
}
