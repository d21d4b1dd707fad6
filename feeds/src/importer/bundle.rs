//! Importing a bundle's appcast, whose client takes the first valid item and no other.

use std::collections::BTreeSet;

use flotilla_compat::{Comparator, Platform, ReleaseId, Target, Version};
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{Element, Outside, Result};

use super::item::{Item, VERSION};
use super::{Destination, Oddities, outside_file};

pub(super) fn version(item: &Item) -> Option<Version> {
    item.text(VERSION)
        .filter(|text| Comparator::Chromium.reads(text) && item.enclosures().next().is_some())?
        .parse()
        .ok()
}

pub(super) fn platform(enclosure: &Element) -> Option<Platform> {
    format!("{}-{}", enclosure.attribute("sparkle:os")?, enclosure.attribute("sparkle:arch")?).parse().ok()
}

pub(super) fn files(items: &[Item], into: &Destination, odd: &mut Oddities) -> Result<Vec<Imported>> {
    let first = items.iter().find_map(version);
    let mut seen = BTreeSet::new();
    let mut files = Vec::new();
    for item in items {
        let Some(version) = version(item) else {
            odd.add(
                "left out, as it lacks a file, or a sparkle:version element of one to four numbers",
                item.label(),
            );
            continue;
        };
        if Some(&version) > first.as_ref() || !seen.insert(version.clone()) {
            odd.add("left out, as clients read only the first item, and this is not below it", item.label());
            continue;
        }
        item.note_oddities(odd);
        let mut wanted = into.platforms.clone();
        for enclosure in item.enclosures() {
            let Some(platform) =
                platform(enclosure).and_then(|named| wanted.extract_if(.., |one| *one == named).next())
            else {
                let [os, arch] =
                    ["sparkle:os", "sparkle:arch"].map(|name| enclosure.attribute(name).unwrap_or("?"));
                odd.add(
                    format!(
                        "files are left out that repeat, or whose platform is not among those of {}",
                        into.name
                    ),
                    format!("{os:.20} {arch:.20}"),
                );
                continue;
            };
            let mut outside = Outside::at(enclosure.attribute("url").unwrap_or_default().to_owned());
            outside.date = item.date();
            let mut file = outside_file(Target::Only(platform), outside, enclosure.attribute("length"))?;
            file.signature = enclosure.attribute("sparkle:edSignature").and_then(|text| text.parse().ok());
            files.push(Imported::new(ReleaseId::new(into.name, &version), file));
        }
    }
    Ok(files)
}
