//! Bundles: one appcast with an enclosure per platform, for an updater built into another part.
//!
//! That updater takes the first item, not the highest, and then the enclosure whose `os` and `arch`
//! match exactly.

use std::collections::BTreeMap;

use flotilla_compat::{Name, Platform, Version};
use flotilla_workflows::{Catalogue, Offered};

use super::appcast;
use super::asked::Asked;
use super::feed::{Feed, Reply, XML, published};

pub(super) fn feeds(catalogue: &Catalogue, name: &Name) -> Vec<Feed> {
    vec![Feed::new(catalogue, name, &format!("{name}/appcast.xml"), XML, render)]
}

fn render(asked: &Asked) -> Option<Reply> {
    let mut items: BTreeMap<&Version, Vec<(Platform, Offered)>> = BTreeMap::new();
    for platform in asked.platforms() {
        for offered in asked.offered(&asked.poll.client.on(platform)).take(appcast::RECENT) {
            items.entry(&offered.release.id.version).or_default().push((platform, offered));
        }
    }
    let mut xml = appcast::begin(asked);
    for (version, enclosures) in items.into_iter().rev() {
        xml.open("item", &[]);
        xml.text("sparkle:version", version.as_str());
        xml.element(&appcast::pub_date(enclosures.iter().map(|(_, offered)| published(*offered)).min()?));
        if enclosures.iter().any(|(_, offered)| offered.release.is_critical()) {
            xml.empty("sparkle:criticalUpdate", &[]);
        }
        for (platform, offered) in enclosures {
            let arch = if platform.is_arm() { "arm64" } else { "x86_64" };
            let enclosure = appcast::enclosure(asked, offered, offered.payload);
            xml.element(
                &enclosure.with("sparkle:os", Some(platform.os().as_str())).with("sparkle:arch", Some(arch)),
            );
        }
        xml.close();
    }
    Some(xml.finish().into())
}
