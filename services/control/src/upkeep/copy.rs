//! Copying a store, and moving it.

use flotilla_signing::{Counted, Progress};
use flotilla_store::{Address, Copied, Ledger, Store, copy, copy_notes};
use flotilla_workflows::{Author, Problem, Result};

use crate::config::settings::Settings;
use crate::control::Control;
use crate::setup::config_file;

/// Copies one store into another. Either may be left out, to mean the configured one.
pub fn copy_store(
    settings: &Settings,
    from: Option<&Address>,
    to: Option<&Address>,
    progress: &dyn Progress,
) -> Result<Copied> {
    let from = from.unwrap_or(&settings.store);
    let to = to.unwrap_or(&settings.store);
    check_destination(settings, from, to)?;
    let source = Ledger::open(from.open(settings.credentials)?, settings.trusted_key()?.as_ref())?;
    copy_shown(&source, &to.open(settings.credentials)?, progress)
}

fn check_destination(settings: &Settings, from: &Address, to: &Address) -> Result<()> {
    if (from.contains(to) && to.contains(from))
        || settings.site.as_ref().is_some_and(|(site, _)| site.contains(to))
    {
        let message = "the copy must go to another place than the source, and not into the public site";
        return Err(Problem::input("bad_input", message));
    }
    Ok(())
}

pub(crate) fn copy_shown(source: &Ledger, to: &Store, progress: &dyn Progress) -> Result<Copied> {
    copy(source, to, |stream, size| {
        progress.begin("copying a file", size);
        Box::new(Counted(stream, progress))
    })
}

/// Copies the store, seals it, and points the config at the copy. Repeating it finishes a move that was cut off.
pub fn move_store(
    control: &mut Control,
    to: &Address,
    author: &Author,
    progress: &dyn Progress,
) -> Result<Copied> {
    let settings = control.settings.clone();
    check_destination(&settings, &settings.store, to)?;
    if to.contains(&Address::Folder(settings.keys.clone())) {
        return Err(Problem::input("bad_input", "the store may not hold the keys"));
    }
    let signer = control.keyring.require_ledger(control.state())?;
    let new = to.open(settings.credentials)?;
    let address = to.as_setting();
    // Writers go on during the long first copy, and the seal decides which of their entries came in time.
    let mut first = Copied::default();
    if control.state().moved_to().is_none() {
        first = copy_shown(&control.ledger, &new, progress)?;
        control.ledger.catch_up()?;
    }
    while control.state().moved_to() != Some(&address) {
        let now = control.now();
        let _sealed_or_overtaken = control.ledger.note_move(Some(address.clone()), &signer, author, now)?;
        control.ledger.catch_up()?;
    }
    let last = copy_shown(&control.ledger, &new, progress)?;

    let mut moved = Ledger::open(new.clone(), Some(&signer.public()))?;
    if moved.state().moved_to().is_some() {
        let _by_us_or_by_another_run = moved.note_move(None, &signer, author, control.now())?;
    }
    config_file::set(&settings.file, &[("store", address)])?;
    copy_notes(control.ledger.store(), &new)?;
    Ok(Copied {
        entry: moved.state().seq(),
        entries: first.entries + last.entries,
        blobs: first.blobs + last.blobs,
    })
}
