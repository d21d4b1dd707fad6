use flotilla_compat::ReleaseId;
use flotilla_workflows::{Custody, File};
use indicatif::HumanBytes;

use crate::context::Context;
use crate::ui::{Done, document, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_name = "COMPONENT@VERSION")]
    release: ReleaseId,
}

pub(crate) fn run(cx: &Context, args: Args) -> Done {
    let release = cx.call(flotilla_control::api::GetRelease { release: args.release })?;
    cx.ui.say(format!(
        "{}, staged {:.0}\nContract: {}\n\n{}",
        release.id,
        release.staged_at,
        release.contract,
        files(&release.files)
    ));
    release
        .restores
        .iter()
        .for_each(|original| cx.ui.say(format!("\nIt is a rescue, and holds the code of {original}.")));
    if let Some(entry) = release.taken_down {
        cx.ui.say(format!(
            "\nEntry {entry} took it down: its files are no longer public, and it cannot be offered again."
        ));
    }
    if release.expired {
        cx.ui.say("\nIt has expired: gc removed its files, and it cannot be offered again.");
    }
    if release.is_critical() {
        cx.ui.say("\nIt is critical.");
    }
    if !release.amendment.excluded.is_empty() {
        cx.ui.say(format!("\nIt is kept from {}.", flotilla_compat::listed(&release.amendment.excluded)));
    }
    if let Some(notes) = &release.notes {
        cx.ui.say(format!("\n{}", notes.source));
    }
    document(release)
}

pub(super) fn files(files: &[File]) -> String {
    let row = |file: &File| {
        let details = &file.details;
        let facts = (details.build.iter().map(|build| format!("build {build}")))
            .chain(details.min_os.iter().map(|os| format!("OS {os}+")))
            .chain(details.min_chromium.iter().map(|chromium| format!("Chromium {chromium}+")))
            .chain((file.role == flotilla_workflows::Role::Download).then(|| "download".to_owned()));
        let custody = file.outside.as_ref().map(|outside| match outside.custody {
            Custody::Page => format!("only a page: {}", outside.url),
            Custody::Verified => "imported and verified".to_owned(),
            Custody::Fetched => "imported, with nothing to verify it by".to_owned(),
            _ => format!("unverified, at {}", outside.url),
        });
        let size = file.known_size().map_or("?".to_owned(), |size| HumanBytes(size).to_string());
        [
            file.platform.to_string(),
            file.name.to_string(),
            size,
            file.known_sha256().map_or("?".to_owned(), |digest| format!("{digest:.12}")),
            flotilla_compat::listed(
                facts.chain(custody).chain(file.hosted_at.iter().map(|url| format!("at {url}"))),
            ),
        ]
    };
    table(["PLATFORM", "FILE", "SIZE", "SHA-256", ""], files.iter().map(row))
}
