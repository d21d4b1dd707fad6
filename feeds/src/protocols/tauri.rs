//! Tauri's updater: the static form for all platforms, or the dynamic one for a client that names its own.

use flotilla_compat::{Name, Os};
use flotilla_workflows::{Catalogue, File, Offered, Role};
use serde_json::{Map, Value, json};

use super::asked::Asked;
use super::feed;
use super::feed::{Feed, JSON, Reply};

pub(super) fn feeds(catalogue: &Catalogue, name: &Name) -> Vec<Feed> {
    vec![Feed::new(catalogue, name, &format!("{name}/latest.json"), JSON, render)]
}

fn bundle_type(file: &File) -> Option<&'static str> {
    let kinds = [
        ("appimage", "appimage"),
        ("deb", "deb"),
        ("rpm", "rpm"),
        ("msi", "msi"),
        ("exe", "nsis"),
        ("app.tar.gz", "app"),
    ];
    kinds.into_iter().find(|(extension, _)| file.name.has_extension(extension)).map(|(_, kind)| kind)
}

/// The update payload, and then each other file that an install of its type updates from.
fn entries(asked: &Asked, offered: Offered) -> Vec<(Option<&'static str>, Value)> {
    let others = offered.release.files_in(offered.offering).filter(|file| file.role == Role::Download);
    let typed = others.filter_map(|file| {
        Some((Some(bundle_type(file).filter(|kind| Some(*kind) != bundle_type(offered.payload))?), file))
    });
    let entry = |(kind, file): (_, &File)| {
        let signature = file.details.minisign.get(asked.feed.key.unwrap_or(0))?.as_ref()?;
        Some((kind, json!({ "url": asked.url(offered, file), "signature": signature })))
    };
    [(None, offered.payload)].into_iter().chain(typed).filter_map(entry).collect()
}

fn head(offered: Offered) -> Value {
    let notes = offered.release.notes.as_ref().map(crate::notes::for_any_view).unwrap_or_default();
    json!({ "version": offered.release.id.version, "notes": notes, "pub_date": feed::published_rfc3339(offered) })
}

fn render(asked: &Asked) -> Option<Reply> {
    let document = if asked.poll.endpoint.target.is_some() { dynamic(asked) } else { for_all(asked) };
    Some(document.as_ref().map(feed::json).unwrap_or_default())
}

fn dynamic(asked: &Asked) -> Option<Value> {
    let name = &asked.feed.component;
    let endpoint = &asked.poll.endpoint;
    let mut client = asked.poll.client.clone();
    client.platform?;
    client.have.extend(endpoint.current_version.clone().map(|version| (name.clone(), version)));
    // An app that allows downgrades must not be sent down by a mere halt.
    let offered = asked.offered_of(asked.catalogue, name, &client, client.have.get(name)).next()?;
    let entries =
        entries(asked, Some(offered).filter(|one| Some(&one.release.id.version) > client.have.get(name))?);
    let (_, entry) =
        entries.iter().find(|(kind, _)| *kind == endpoint.bundle_type.as_deref()).or(entries.first())?;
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
        for (kind, entry) in entries(asked, offered) {
            listed.entry(kind.map_or(key.clone(), |kind| format!("{key}-{kind}"))).or_insert(entry);
        }
    }
    let mut document = head(newest);
    document["platforms"] = listed.into();
    Some(document)
}
