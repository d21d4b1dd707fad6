//! Copying a store.

use flotilla_signing::{Counted, Progress};
use flotilla_store::{Address, Copied, Ledger, copy};
use flotilla_workflows::{Problem, Result};

use crate::config::settings::Settings;

/// Copies one store into another. Either may be left out, to mean the configured one.
pub fn copy_store(
    settings: &Settings,
    from: Option<&Address>,
    to: Option<&Address>,
    progress: &dyn Progress,
) -> Result<Copied> {
    let from = from.unwrap_or(&settings.store);
    let to = to.unwrap_or(&settings.store);
    if from == to || settings.site.as_ref().is_some_and(|(site, _)| site.contains(to)) {
        return Err(Problem::input(
            "bad_input",
            "the copy must go to another place than the source, and not into the public site",
        ));
    }
    let source = Ledger::open(from.open(settings.credentials)?, settings.trusted_key()?.as_ref())?;
    copy(&source, &to.open(settings.credentials)?, |stream, size| {
        progress.begin("copying a file", size);
        Box::new(Counted(stream, progress))
    })
}
