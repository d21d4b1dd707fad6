//! An appcast item, as its release has been amended. It works on elements, so that an imported item is amended too.

use flotilla_compat::{Os, Version};
use flotilla_workflows::{Element, Release, Span};

use crate::notes::safe_notes;

const MINIMUM: &str = "sparkle:minimumSystemVersion";
const MAXIMUM: &str = "sparkle:maximumSystemVersion";

fn remove(item: &mut Vec<Element>, names: &[&str]) {
    item.retain(|element| !names.contains(&element.name.as_str()));
}

/// It comes before phasing, which takes the mark of a critical update off again.
pub(super) fn set_urgency(item: &mut Vec<Element>, release: &Release) {
    let Some(is_critical) = release.amendment.critical else { return };
    remove(item, &["sparkle:criticalUpdate", "sparkle:tags"]);
    item.extend(is_critical.then(|| Element::new("sparkle:criticalUpdate", "")));
}

pub(super) fn set_imported_notes(item: &mut Vec<Element>, release: &Release) {
    if let Some(notes) = release.notes.as_ref().filter(|_| release.amendment.has_new_notes) {
        // Sparkle would show the page that a link names instead.
        remove(item, &["description", "sparkle:releaseNotesLink"]);
        item.push(Element::new("description", &safe_notes(notes).html));
    }
}

/// The item for the systems that are still offered it. An item has room for one run of versions, so
/// Sparkle gets a copy for each, and takes the one that fits. WinSparkle reads only a minimum.
pub(super) fn for_systems(item: Element, release: &Release, os: Os) -> Vec<Element> {
    let mut spans = release.amendment.spans(os);
    if os != Os::Macos {
        spans = Vec::from_iter(spans.into_iter().take(1).map(|span| Span { below: None, ..span }));
    }
    spans.iter().filter_map(|span| within(item.clone(), span, os)).collect()
}

fn bound(item: &Element, name: &str) -> Option<Version> {
    item.children.iter().find(|element| element.name == name)?.text.trim().replace('-', ".").parse().ok()
}

/// `None` if the item is for none of the span's versions.
fn within(mut item: Element, span: &Span, os: Os) -> Option<Element> {
    if *span == Span::default() {
        return Some(item);
    }
    let minimum = bound(&item, MINIMUM).max(span.from.clone());
    let maximum = bound(&item, MAXIMUM).into_iter().chain(span.below.as_ref().and_then(last_below)).min();
    if maximum.is_some() && maximum < minimum {
        return None;
    }
    remove(&mut item.children, &[MINIMUM, MAXIMUM]);
    let bounds = minimum.iter().map(|version| minimum_system(version, os));
    item.children.splice(..0, bounds.chain(maximum.iter().map(|version| Element::new(MAXIMUM, version))));
    Some(item)
}

/// Sparkle's maximum is the last version that is inside.
fn last_below(limit: &Version) -> Option<Version> {
    let text = match limit.numbers() {
        [major, 0, 0, _] => format!("{}.99.99", major.saturating_sub(1)),
        [major, minor, 0, _] => format!("{major}.{}.99", minor - 1),
        [major, minor, patch, _] => format!("{major}.{minor}.{}", patch - 1),
    };
    text.parse().ok()
}

pub(super) fn minimum_system(version: &Version, os: Os) -> Element {
    let [major, minor, third, _] = version.numbers();
    // A Windows build number goes after a dash, which every WinSparkle tolerates.
    let joint = if os == Os::Windows && third >= 100 { '-' } else { '.' };
    Element::new(MINIMUM, format!("{major}.{minor}{joint}{third}"))
}
