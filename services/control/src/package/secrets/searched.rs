//! Searching a stream, a window at a time.

use std::io::{self, Read};

use super::search::{Finds, Search};

pub(super) const WINDOW_BYTES: usize = 1 << 20;
/// Each window repeats this much of the one before, which is more than the longest spelling of a key.
const OVERLAP_BYTES: usize = 32 << 10;

/// Searches all that is read through it, a window at a time.
pub(crate) struct Searched<'a, R> {
    search: &'a Search,
    reader: R,
    window: Vec<u8>,
    finds: Finds,
    /// Whatever reads from here may drop an error, so it is kept, and ends the stream.
    failure: Option<io::Error>,
}

impl<'a, R: Read> Searched<'a, R> {
    pub(super) fn new(search: &'a Search, reader: R) -> Self {
        Self { search, reader, window: Vec::new(), finds: Finds::default(), failure: None }
    }

    pub(crate) fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }

    fn search_if_full(&mut self) {
        if self.window.len() >= WINDOW_BYTES {
            self.search.part(&self.window, &mut self.finds);
            self.window.drain(..self.window.len() - OVERLAP_BYTES);
        }
    }

    /// Searches what nothing has read yet.
    pub(super) fn finish(mut self) -> (Finds, Option<io::Error>) {
        while self.failure.is_none() {
            let room = (WINDOW_BYTES - self.window.len()) as u64;
            match self.reader.by_ref().take(room).read_to_end(&mut self.window) {
                Ok(0) => break,
                Ok(_) => self.search_if_full(),
                Err(cause) => self.failure = Some(cause),
            }
        }
        self.search.part(&self.window, &mut self.finds);
        (self.finds, self.failure)
    }
}

impl<R: Read> Read for Searched<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_some() {
            return Ok(0);
        }
        let count = self.reader.read(into).unwrap_or_else(|cause| {
            self.failure = Some(cause);
            0
        });
        self.window.extend_from_slice(&into[..count]);
        self.search_if_full();
        Ok(count)
    }
}
