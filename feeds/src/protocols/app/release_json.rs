//! `release.json`: an app's installers for one system, as BrowserOS's scripts read them.

use flotilla_compat::{Name, Os, Target};
use flotilla_workflows::{Catalogue, Listing, Metadata, Role};
use serde_json::{Map, json};

use crate::protocols::asked::Asked;
use crate::protocols::feed;
use crate::protocols::feed::{Feed, Holds, JSON, Reply};

pub(super) fn feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let systems = std::collections::BTreeMap::from_iter(
        listing.platforms.iter().map(|platform| (platform.os(), *platform)),
    );
    let feed = |(os, platform): (Os, _)| Feed {
        platform: Some(platform),
        is_optional: true,
        holds: Holds::Record,
        ..Feed::new(catalogue, name, &format!("{name}/{}/release.json", os.as_str()), JSON, render)
    };
    systems.into_iter().map(feed).collect()
}

fn render(asked: &Asked) -> Option<Reply> {
    let os = asked.feed.platform?.os();
    let (newest, platforms) = asked.newest(asked.platforms().filter(|platform| platform.os() == os))?;
    let mut artifacts = Map::new();
    let mut given = Metadata::new();
    for (platform, offered) in platforms {
        given.extend(offered.payload.details.metadata.clone());
        let files = offered.release.files_in(offered.offering).filter(|file| file.platform.serves(platform));
        for file in files.filter(|file| matches!(file.role, Role::Update | Role::Download) && !file.is_page())
        {
            let arch = match file.platform {
                Target::MacosUniversal => "universal",
                _ if platform.is_arm() => "arm64",
                _ => "x64",
            };
            let key = match file.public_name().to_lowercase().rsplit('.').next() {
                Some("dmg") => arch.to_owned(),
                Some("exe") => format!("{arch}_installer"),
                other => format!("{arch}_{}", other.unwrap_or_default()),
            };
            let mut artifact = json!({ "filename": file.public_name(), "url": asked.url(offered, file), "size": file.known_size(), "sha256": file.known_sha256() });
            if let Some(signature) = asked.signature(file) {
                artifact["sparkle_signature"] = json!(signature);
                artifact["sparkle_length"] = json!(file.known_size());
            }
            artifacts.insert(key, artifact);
        }
    }
    let id = &newest.release.id;
    let mut record = json!({
        "product": asked.feed.component,
        "platform": if os == Os::Windows { "win" } else { os.as_str() },
        "version": id.version,
        "sparkle_version": newest.payload.compared(&id.version),
        "build_date": feed::published_rfc3339(newest),
        "artifacts": artifacts,
    });
    for (field, value) in asked.config.components.get(&id.component)?.metadata_of(id, newest.payload) {
        record.as_object_mut()?.extend(value.map(|value| (field.to_owned(), json!(value))));
    }
    record.as_object_mut()?.extend(given);
    Some(feed::json(&record))
}
