//! Tauri's updater: the static form for all platforms, or the dynamic one for a client that names its own.

use flotilla_compat::{Name, Os};
use flotilla_workflows::{BundleType, Catalogue, File, Offered};
use serde_json::{Map, Value, json};

use super::asked::Asked;
use super::feed;
use super::feed::{Feed, JSON, Reply};

pub(super) fn feeds(catalogue: &Catalogue, name: &Name) -> Vec<Feed> {
    vec![Feed::new(catalogue, name, &format!("{name}/latest.json"), JSON, render)]
}

/// What an install gets that names `wanted` as its type. The update payload comes first among the files.
fn file_for<'a>(offered: Offered<'a>, os: Os, wanted: Option<&str>) -> Option<&'a File> {
    let is_type = |word: &&str| ["app", "nsis", "msi", "appimage", "deb", "rpm"].contains(word);
    let wanted = match (wanted.filter(is_type), os) {
        (Some(wanted), _) => wanted,
        // An updater that does not know its type treats what it gets as an AppImage.
        (None, Os::Linux) => BundleType::AppImage.into(),
        (None, Os::Macos | Os::Windows) => return Some(offered.payload),
    };
    let mut files = offered.release.files_in(offered.offering);
    // A zip that was staged unopened holds an installer of either type.
    let untyped = Some(offered.payload).filter(|payload| BundleType::of(payload, os).is_none());
    files.find(|file| BundleType::of(file, os).map(<&str>::from) == Some(wanted)).or(untyped)
}

fn entry(asked: &Asked, offered: Offered, file: &File) -> Option<Value> {
    let signature = file.details.minisign.get(asked.feed.key.unwrap_or(0))?.as_ref()?;
    Some(json!({ "url": asked.url(offered, file), "signature": signature }))
}

fn head(offered: Offered) -> Value {
    let notes = offered.release.notes.as_ref().map(crate::notes::for_any_view).unwrap_or_default();
    let date = feed::published_rfc3339(offered);
    feed::with_urgency(
        json!({ "version": offered.release.id.version, "notes": notes, "pub_date": date }),
        offered.release,
    )
}

fn render(asked: &Asked) -> Option<Reply> {
    let document = if asked.poll.endpoint.target.is_some() { dynamic(asked) } else { for_all(asked) };
    Some(document.as_ref().map(feed::json).unwrap_or_default())
}

fn dynamic(asked: &Asked) -> Option<Value> {
    let name = &asked.feed.component;
    let endpoint = &asked.poll.endpoint;
    let mut client = asked.poll.client.clone();
    let os = client.platform?.os();
    client.have.extend(endpoint.current_version.clone().map(|version| (name.clone(), version)));
    // An app that allows downgrades must not be sent down by a mere halt.
    let installed = client.have.get(name);
    let offers = asked.offered_of(asked.catalogue, name, &client, installed);
    let (offered, entry) =
        offers.take_while(|one| Some(&one.release.id.version) > installed).find_map(|one| {
            Some((one, entry(asked, one, file_for(one, os, endpoint.bundle_type.as_deref())?)?))
        })?;
    let mut document = head(offered);
    document["url"] = entry["url"].clone();
    document["signature"] = entry["signature"].clone();
    Some(document)
}

fn for_all(asked: &Asked) -> Option<Value> {
    let (newest, platforms) = asked.newest(asked.platforms())?;
    let mut listed = Map::new();
    for (platform, offered) in platforms {
        let os = if platform.os() == Os::Macos { "darwin" } else { platform.os().as_str() };
        let key = format!("{os}-{}", if platform.is_arm() { "aarch64" } else { "x86_64" });
        // An install looks for the key with its type, and then for the bare one.
        let bare = file_for(offered, platform.os(), None);
        listed.extend(bare.and_then(|file| Some((key.clone(), entry(asked, offered, file)?))));
        let type_of = |file| BundleType::of(file, platform.os());
        for file in offered.release.files_in(offered.offering) {
            let own = type_of(file).filter(|own| Some(*own) != bare.and_then(type_of));
            if let Some((own, entry)) = own.zip(entry(asked, offered, file)) {
                listed.entry(format!("{key}-{own}")).or_insert(entry);
            }
        }
    }
    let mut document = head(newest);
    document["platforms"] = listed.into();
    Some(document)
}
