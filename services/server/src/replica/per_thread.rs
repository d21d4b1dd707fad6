//! Something that each thread has its own of, so that polls on different cores write to no shared memory.

use std::sync::{Mutex, MutexGuard, PoisonError};

use thread_local::ThreadLocal;

/// The lock is for whoever adds them all up. The alignment keeps two off one cache line.
#[repr(align(128))]
struct Own<T>(Mutex<T>);

impl<T> Own<T> {
    fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct PerThread<T: Send> {
    all: ThreadLocal<Own<T>>,
    make: fn() -> T,
}

impl<T: Send> PerThread<T> {
    pub(crate) fn new(make: fn() -> T) -> Self {
        Self { all: ThreadLocal::new(), make }
    }

    pub(crate) fn own(&self) -> MutexGuard<'_, T> {
        self.all.get_or(|| Own(Mutex::new((self.make)()))).lock()
    }

    /// Each is locked in turn.
    pub(crate) fn each(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        self.all.iter().map(Own::lock)
    }
}
