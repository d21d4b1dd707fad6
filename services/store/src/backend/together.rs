//! Sending requests side by side, so that a far store costs one wait for many of them.

use std::panic::resume_unwind;
use std::thread;

use super::ObjectStore;

/// Enough to read all the entries since a snapshot at once.
pub(crate) const MAX_REQUESTS: usize = 128;
/// Each holds a part of a file in memory.
const MAX_UPLOADS: usize = 16;

// A folder answers at once, so there these do one thing after another.
impl dyn ObjectStore + '_ {
    /// The result of `request` for each item, in their order.
    pub fn each<T: Sync, R: Send>(&self, items: &[T], request: impl Fn(&T) -> R + Sync) -> Vec<R> {
        spread(if self.is_remote() { MAX_REQUESTS } else { 1 }, items, request)
    }

    /// Like `each`, for requests that may carry whole files.
    pub fn each_upload<T: Sync, R: Send>(&self, items: &[T], upload: impl Fn(&T) -> R + Sync) -> Vec<R> {
        spread(if self.is_remote() { MAX_UPLOADS } else { 1 }, items, upload)
    }

    pub fn both<A, B: Send>(&self, first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
        if !self.is_remote() {
            return (first(), second());
        }
        thread::scope(|scope| {
            let second = scope.spawn(second);
            (first(), second.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })
    }
}

fn spread<T: Sync, R: Send>(threads: usize, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if threads == 1 || items.len() < 2 {
        return items.iter().map(work).collect();
    }
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads));
        let running =
            Vec::from_iter(shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(&work)))));
        running
            .into_iter()
            .flat_map(|share| share.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    })
}
