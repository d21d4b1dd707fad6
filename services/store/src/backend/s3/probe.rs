//! Finding out whether a bucket honours conditional writes, before anything depends on that.
//!
//! Several stores answer 200 and ignore the condition, and there racing writers would overwrite each
//! other's ledger entries. Others refuse a condition that holds, and there no feed could be replaced.

use std::sync::PoisonError;

use flotilla_workflows::{Problem, Result};

use super::Bucket;
use crate::backend::scratch::probe_key;
use crate::backend::{Headers, ObjectStore, Tag};

impl Bucket {
    /// Once it has passed, it costs nothing.
    pub(super) fn probe(&self) -> Result<()> {
        let mut is_probed = self.is_probed.lock().unwrap_or_else(PoisonError::into_inner);
        if *is_probed {
            return Ok(());
        }
        let key = probe_key();
        let fault = self.find_fault(&key);
        // A role that may not delete leaves the probe to `gc`.
        drop(self.remove(&key));
        if let Some(fault) = fault? {
            return Err(Problem::environment("unsafe_store", format!("{self} {fault}"))
                .hint("use AWS S3, Cloudflare R2, MinIO or a folder"));
        }
        *is_probed = true;
        Ok(())
    }

    fn find_fault(&self, key: &str) -> Result<Option<&'static str>> {
        // Every write has the same bytes, so the tag stays the same in whatever order they arrive.
        let write = |expected: &Option<Tag>| self.put_if(key, expected.as_ref(), b"probe", Headers::PRIVATE);
        let tag = match write(&None)? {
            Some(tag) => tag,
            // This same write was sent twice.
            None => match self.get(key, None)? {
                Some((_, tag)) => tag,
                None => return Ok(Some("refuses If-None-Match on a key that is free")),
            },
        };
        let stale = Tag(format!("\"{:032x}\"", 0));
        let trials = [
            (None, false, "ignores If-None-Match on writes, so it could lose a change"),
            (Some(stale), false, "ignores If-Match on writes, so it could lose a change"),
            (Some(tag), true, "refuses If-Match even when the tag matches, so no feed could be replaced"),
        ];
        let store: &dyn ObjectStore = self;
        let outcomes = store.each(&trials, |(expected, ..)| write(expected));
        for (outcome, (_, should_pass, fault)) in outcomes.into_iter().zip(trials) {
            if outcome?.is_some() != should_pass {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }
}
