//! Finished answers, kept for the polls that are alike. They live and die with one state, so none is ever stale.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flotilla_compat::{Name, Version};
use flotilla_workflows::fleet::Served;
use foldhash::fast::RandomState;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::document::Document;
use super::per_thread::PerThread;

/// The cores share it out, down to a least share each.
const MAX_BYTES: u64 = 48 << 20;
const LEAST_BYTES_PER_CORE: u64 = 16 << 20;
const DOCUMENT_BYTES: u64 = 4 << 20;
const ASKED_ONCE: usize = 1 << 16;

/// What one kind of poll is sent, and what it is counted as.
pub(crate) struct Finished {
    /// No other has it, under this state or any other.
    pub(crate) kind: u64,
    /// `None` for 404.
    pub(crate) document: Option<Arc<Document>>,
    pub(crate) content_type: &'static str,
    pub(crate) cache: &'static str,
    pub(crate) have: BTreeMap<Name, Version>,
    pub(crate) served: Vec<Served>,
}

impl Finished {
    pub(crate) fn new(
        document: Option<Arc<Document>>,
        content_type: &'static str,
        cache: &'static str,
        have: BTreeMap<Name, Version>,
        served: Vec<Served>,
    ) -> Self {
        static KINDS: AtomicU64 = AtomicU64::new(0);
        Self { kind: KINDS.fetch_add(1, Ordering::Relaxed), document, content_type, cache, have, served }
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Question {
    /// A feed by its number, or with `None` the resolver.
    pub(crate) feed: Option<usize>,
    pub(crate) likeness: Vec<u8>,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Question, Arc<Finished>> for ByBytes {
    fn weight(&self, question: &Question, answer: &Arc<Finished>) -> u64 {
        // The numbers are estimates of what a map and each of its entries take.
        let map = |have: &BTreeMap<Name, Version>| if have.is_empty() { 0 } else { 320 + 32 * have.len() };
        let served: usize = answer.served.iter().map(|one| 128 + map(&one.client.have)).sum();
        let sent =
            answer.document.as_ref().map_or(0, |sent| sent.plain.body.len() + 192 * sent.cookies.len());
        (512 + 2 * question.likeness.capacity() + sent + served + map(&answer.have) + 128 * answer.have.len())
            as u64
    }
}

impl Weighter<Vec<u8>, Arc<Document>> for ByBytes {
    fn weight(&self, outline: &Vec<u8>, document: &Arc<Document>) -> u64 {
        (512 + outline.capacity() + document.plain.body.len()) as u64
    }
}

struct Kept {
    answers: Cache<Question, Arc<Finished>, ByBytes>,
    documents: Cache<Vec<u8>, Arc<Document>, ByBytes>,
    /// A part of the hash of each question that was lately asked for the first time.
    asked_once: Vec<u16>,
    hasher: RandomState,
}

/// Each thread keeps the answers that it has worked out.
pub(crate) struct Answers(PerThread<Kept>);

impl Answers {
    pub(crate) fn new() -> Self {
        Self(PerThread::new(|| {
            let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
            Kept {
                answers: Cache::with_weighter((MAX_BYTES / cores).max(LEAST_BYTES_PER_CORE), ByBytes),
                documents: Cache::with_weighter(DOCUMENT_BYTES, ByBytes),
                asked_once: vec![0; ASKED_ONCE],
                hasher: RandomState::default(),
            }
        }))
    }

    pub(crate) fn get(&self, question: &Question) -> Option<Arc<Finished>> {
        self.0.own().answers.get(question).cloned()
    }

    /// An answer is kept only when it is wanted again, so that a flood of new questions pushes out no other.
    pub(crate) fn keep(&self, question: Question, answer: Finished) -> Arc<Finished> {
        let answer = Arc::new(answer);
        let mut kept = self.0.own();
        let hash = kept.hasher.hash_one(&question);
        let mark = (hash >> 48) as u16;
        if std::mem::replace(&mut kept.asked_once[hash as usize % ASKED_ONCE], mark) == mark {
            kept.answers.insert(question, Arc::clone(&answer));
        }
        answer
    }

    /// The document that `outline` stands for, so that the answers which have it share one copy.
    pub(crate) fn document(
        &self,
        outline: Vec<u8>,
        write: impl FnOnce() -> Option<Arc<Document>>,
    ) -> Option<Arc<Document>> {
        let mut kept = self.0.own();
        kept.documents.get(&outline).cloned().or_else(|| {
            let document = write()?;
            kept.documents.insert(outline, Arc::clone(&document));
            Some(document)
        })
    }
}
