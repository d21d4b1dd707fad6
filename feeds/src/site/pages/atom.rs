//! A channel's releases as an Atom feed (RFC 4287).

use flotilla_workflows::{Catalogue, Element};
use jiff::Timestamp;

use super::Links;
use super::shown::Component;
use crate::notes::safe_notes;
use crate::xml::Xml;

const ENTRIES: usize = 50;

fn date(at: Timestamp) -> String {
    at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub(super) fn feed(catalogue: &Catalogue, components: &[Component], links: &Links) -> String {
    let mut releases = Vec::from_iter(components.iter().flat_map(Component::releases));
    // One release may be current on one platform, and earlier on another.
    releases.sort_by_key(|shown| (&shown.release.id, shown.at));
    releases.dedup_by_key(|shown| &shown.release.id);
    releases.sort_by_key(|shown| std::cmp::Reverse((shown.at, &shown.release.id)));

    let mut xml = Xml::new();
    xml.open("feed", &[("xmlns", "http://www.w3.org/2005/Atom")]);
    xml.text("id", &links.atom);
    xml.text("title", &format!("{} releases on {}", catalogue.product, catalogue.channel));
    xml.text("updated", &date(releases.first().map_or(Timestamp::UNIX_EPOCH, |newest| newest.at)));
    xml.open("author", &[]);
    xml.text("name", &catalogue.product);
    xml.close();
    xml.empty("link", &[("rel", "self"), ("href", &links.atom)]);
    xml.empty("link", &[("rel", "alternate"), ("type", "text/html"), ("href", &links.page)]);
    for shown in releases.into_iter().take(ENTRIES) {
        let id = &shown.release.id;
        let urgency = if shown.release.is_critical() { " (critical)" } else { "" };
        xml.open("entry", &[]);
        xml.text("id", &format!("{}#{id}", links.atom));
        xml.text("title", &format!("{} {}{urgency}", id.component, id.version));
        xml.text("updated", &date(shown.at));
        xml.empty("link", &[("rel", "alternate"), ("href", &format!("{}#{}", links.page, id.component))]);
        if let Some(notes) = &shown.release.notes {
            xml.element(&Element::new("content", &safe_notes(notes).html).with("type", Some("html")));
        }
        xml.close();
    }
    xml.finish()
}
