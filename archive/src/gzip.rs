//! Gzip as `tar` reads it.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

const FIRST_BYTE: u8 = 0x1f;

/// Reads every member, and stops at what is not one: Apple's `tar` pads what it writes to a pipe with zeros.
pub struct Gunzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Gunzip<R> {
    pub fn new(reader: R) -> Self {
        Self(Some(GzDecoder::new(reader)))
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !into.is_empty()) {
            let count = member.read(into)?;
            if count > 0 {
                return Ok(count);
            }
            let has_another = member.get_mut().fill_buf()?.first() == Some(&FIRST_BYTE);
            self.0 = self.0.take().filter(|_| has_another).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}
