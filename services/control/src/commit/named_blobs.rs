//! Making sure that the store holds, and will go on holding, the blobs that an entry is about to name.

use std::collections::BTreeMap;

use flotilla_compat::ReleaseId;
use flotilla_signing::{Digest, Progress};
use flotilla_workflows::plan::{Plan, Request};
use flotilla_workflows::{Event, File, Problem, Result, Step};

use crate::control::Control;
use crate::package::stored::verify_file;

fn added_file(event: &Event) -> Option<&File> {
    match event {
        Event::FileAdded { file, .. } | Event::FileFetched { file, .. } if file.elsewhere().is_none() => {
            Some(file)
        }
        _ => None,
    }
}

fn named_by(event: &Event) -> Vec<Digest> {
    match event {
        Event::TufSigned { edition } => {
            edition.catalogues.values().chain([&edition.targets]).map(|blob| blob.sha256).collect()
        }
        _ => Vec::from_iter(added_file(event).map(|file| file.sha256)),
    }
}

/// `gc` announces what it deletes in the ledger, so this check and the entry stand or fall together.
pub(crate) fn check_not_swept(control: &Control, events: &[Event]) -> Result<()> {
    match events.iter().flat_map(named_by).find(|blob| control.state().sweeping().contains(blob)) {
        None => Ok(()),
        Some(blob) => Err(Problem::environment(
            "being_collected",
            format!("gc is deleting an old copy of the blob {blob}, which this change needs"),
        )
        .hint("run the command again once gc has ended; if it was cut off, first run: flotilla gc --delete")),
    }
}

/// A whole run of `gc` may have come between storing a file and committing it.
pub(crate) fn check_added_files(control: &Control, plan: &Plan) -> Result<()> {
    plan.events
        .iter()
        .filter_map(added_file)
        .try_for_each(|file| control.blobs.expect(file.sha256, file.size))
}

/// No feed may come to name a file that the store has lost, or that its host does not serve. One
/// that passed a gate is read again, since the promise is that these very bytes ship.
pub(crate) fn check_promoted_files(
    control: &Control,
    request: &Request,
    plan: &Plan,
    progress: &dyn Progress,
) -> Result<()> {
    let mut promoted = BTreeMap::new();
    for one in plan.moves() {
        let Some(release) = control.state().find(&one.release) else { continue };
        let mut offered = Vec::new();
        if let Step::Promote(files) = &one.step {
            offered
                .extend(files.iter().filter_map(|file| release.file(file)).filter(|file| !file.is_unread()));
        }
        // A rollback may resume a release too, and waits for no host.
        if one.step == Step::Resume && !request.is_retreat() {
            offered.extend(release.files.iter().filter(|file| file.hosted_at.is_some()));
        }
        promoted
            .extend(offered.into_iter().map(|file| ((file.sha256, &file.hosted_at), (&release.id, file))));
    }
    let is_gated = |id| control.state().candidates().any(|candidate| candidate.gated(id).is_some());
    let (read, others): (Vec<_>, Vec<_>) =
        promoted.into_values().partition(|(id, file)| file.hosted_at.is_some() || is_gated(id));
    read.iter().try_for_each(|(id, file)| verify_file(control, id, file, progress))?;
    let check = |(id, file): &(&ReleaseId, &File)| {
        control.blobs.expect(file.sha256, file.size).map_err(|problem| problem.about(id))
    };
    control.ledger.store().each(&others, check).into_iter().collect()
}
