//! Reading a file back from the host that has it in place of the store.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use flotilla_signing::{Counted, Progress, copy_hashed};
use flotilla_store::{Blobs, Stream};
use flotilla_workflows::{File, Problem, Result};
use reqwest::StatusCode;

use crate::http::get_public;

const SILENCE: Duration = Duration::from_secs(20);
/// After the first [`SILENCE`], so that a trickle cannot hold a command for ever.
const LEAST_BYTES_A_SECOND: u64 = 16 << 10;

struct Paced {
    stream: Stream,
    start: Instant,
    received: u64,
}

impl Read for Paced {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.start.elapsed() > SILENCE + Duration::from_secs(self.received / LEAST_BYTES_A_SECOND) {
            return Err(io::Error::other(format!(
                "it arrives at under {} KiB a second",
                LEAST_BYTES_A_SECOND >> 10
            )));
        }
        let count = self.stream.read(buffer).map_err(|_| io::Error::other("it broke off, or fell silent"))?;
        self.received += count as u64;
        Ok(count)
    }
}

fn unavailable(url: &str, why: impl std::fmt::Display) -> Problem {
    Problem::environment("file_unavailable", format!("{url} does not serve its file: {why}"))
        .hint("see that the host is up, has the staged file there, and lets anyone download it; then run the command again")
}

/// The bytes of a file, from wherever it is kept. The caller checks their digest.
pub(crate) fn open(blobs: &Blobs, file: &File) -> Result<Stream> {
    let Some(url) = &file.hosted_at else { return blobs.open(file.sha256, None) };
    let response = get_public(url, SILENCE).map_err(|why| unavailable(url, why))?;
    if response.status() != StatusCode::OK {
        return Err(unavailable(url, format!("it answers {}", response.status())));
    }
    let stream = Box::new(response.take(file.size.saturating_add(1)));
    Ok(Box::new(Paced { stream, start: Instant::now(), received: 0 }))
}

/// Fails unless the file's address serves its very bytes.
pub(crate) fn check(blobs: &Blobs, file: &File, progress: &dyn Progress) -> Result<()> {
    let url = file.hosted_at.as_deref().unwrap_or_default();
    let stream = Counted(open(blobs, file)?, progress);
    let found = copy_hashed(stream, |_| Ok(())).map_err(|why| unavailable(url, why))?;
    if found == (file.sha256, file.size) {
        Ok(())
    } else {
        Err(unavailable(url, "it has other bytes than were staged"))
    }
}
