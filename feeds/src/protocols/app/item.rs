//! One item of an app's appcast.

use flotilla_compat::{Os, Platform};
use flotilla_workflows::{Audience, Element, Offered, Outside, Role};
use jiff::SignedDuration;

use super::amended;
use crate::notes::{clean_imported, safe_notes};
use crate::protocols::appcast;
use crate::protocols::asked::Asked;

/// Sparkle has no pause, only an interval between groups. With five years, time opens none of them.
const PHASE: SignedDuration = SignedDuration::from_hours(5 * 365 * 24);

fn of(children: Vec<Element>) -> Element {
    Element { children, ..Element::new("item", "") }
}

/// The elements of an imported item. The ledger keeps its notes as they were found.
fn elements(outside: &Outside) -> Vec<Element> {
    let mut item = outside.item.clone();
    clean_imported(&mut item);
    item
}

/// An imported item for the apps that opt into its Sparkle channel.
pub(super) fn opt_in(outside: &Outside) -> Element {
    of(elements(outside))
}

/// Holds back the groups that a rollout has not opened.
fn phase(item: &mut Vec<Element>, offered: Offered) {
    let Some(groups) = offered.open_groups else { return };
    // A critical update would bypass the groups, so it becomes one only at 100%.
    item.retain(|one| {
        !["pubDate", "sparkle:phasedRolloutInterval", "sparkle:criticalUpdate", "sparkle:tags"]
            .contains(&one.name.as_str())
    });
    // Group g opens at the date plus g intervals. So the last open group opened half an interval
    // before the percentage was set, and the next would open as long after.
    let back = PHASE * i32::from(groups) - PHASE / 2;
    item.push(appcast::pub_date(offered.offering.shared_at.checked_sub(back).unwrap_or(offered.offering.at)));
    item.push(Element::new("sparkle:phasedRolloutInterval", PHASE.as_secs()));
}

pub(super) fn imported(asked: &Asked, offered: Offered, outside: &Outside) -> Element {
    let mut item = elements(outside);
    let file = offered.payload;
    for enclosure in
        item.iter_mut().filter(|one| file.elsewhere().is_none() && one.attribute("url") == Some(&outside.url))
    {
        enclosure.attributes.extend([
            ("url".to_owned(), asked.url(offered, file)),
            ("length".to_owned(), file.size.to_string()),
        ]);
    }
    amended::set_imported_notes(&mut item, offered.release);
    amended::set_urgency(&mut item, offered.release);
    phase(&mut item, offered);
    of(item)
}

/// One enclosure each, since WinSparkle up to 0.8.1 takes the first that fits. The version is only
/// ever an element: WinSparkle would append it to an attribute of that name.
pub(super) fn own(asked: &Asked, offered: Offered, platform: Platform) -> Element {
    let version = &offered.release.id.version;
    let os = platform.os();
    let file = offered.payload;
    let terms = &file.details.app;
    let mut item = vec![
        Element::new("title", format!("Version {version}")),
        Element::new("sparkle:version", file.compared(version)),
        Element::new("sparkle:shortVersionString", version),
    ];
    item.extend(file.details.min_os_on(platform).map(|version| amended::minimum_system(version, os)));
    item.push(appcast::pub_date(offered.offering.at));
    item.extend(terms.link.iter().map(|link| Element::new("link", link)));
    if os == Os::Macos {
        item.extend(for_sparkle(asked, offered));
    } else {
        // WinSparkle would make it critical for those whom it is not meant for, too.
        item.extend(
            (terms.critical == Some(Audience::Everyone)).then(|| Element::new("sparkle:criticalUpdate", "")),
        );
        let notes = offered.release.notes.as_ref().map(safe_notes);
        item.extend(notes.map(|notes| Element::new("description", &notes.html)));
    }
    amended::set_urgency(&mut item, offered.release);
    phase(&mut item, offered);
    // WinSparkle knows an informational update only by its having no enclosure.
    if !file.is_page() && (os == Os::Macos || terms.informational != Some(Audience::Everyone)) {
        let enclosure = appcast::enclosure(asked, offered, file).with("sparkle:os", Some(os.as_str()));
        let installation = (os == Os::Macos && terms.installs_package).then_some("package");
        item.push(enclosure.with("sparkle:installationType", installation).with(
            "sparkle:installerArguments",
            terms.installer_arguments.as_ref().filter(|_| os == Os::Windows),
        ));
    }
    of(item)
}

/// What WinSparkle would ignore, or worse, misread.
fn for_sparkle(asked: &Asked, offered: Offered) -> Vec<Element> {
    let terms = &offered.payload.details.app;
    // Sparkle reads a maximum of 12 as excluding 12.1, which nobody means.
    let max_os = terms
        .max_os
        .as_ref()
        .map(|os| format!("{os}{}", ".99".repeat(2usize.saturating_sub(os.as_str().matches('.').count()))));
    let plain = [
        ("sparkle:maximumSystemVersion", max_os.as_deref()),
        ("sparkle:hardwareRequirements", terms.needs_arm64.then_some("arm64")),
        ("sparkle:minimumUpdateVersion", terms.min_update_build.as_deref()),
        ("sparkle:minimumAutoupdateVersion", terms.min_autoupdate_build.as_deref()),
        ("sparkle:fullReleaseNotesLink", terms.full_notes_link.as_deref()),
    ];
    let mut item =
        Vec::from_iter(plain.into_iter().filter_map(|(name, text)| Some(Element::new(name, text?))));
    item.extend(
        terms
            .critical
            .iter()
            .map(|who| Element::new("sparkle:criticalUpdate", "").with("sparkle:version", who.below())),
    );
    item.extend(terms.informational.iter().map(|who| Element {
        children: Vec::from_iter(who.below().map(|build| Element::new("sparkle:belowVersion", build))),
        ..Element::new("sparkle:informationalUpdate", "")
    }));
    if let Some(notes) = offered.release.notes.as_ref().map(safe_notes) {
        // The first is what a user of any other language gets.
        let language = (!notes.translations.is_empty()).then_some("en");
        item.push(Element::new("description", &notes.html).with("xml:lang", language));
        item.extend(
            notes
                .translations
                .iter()
                .map(|(language, html)| Element::new("description", html).with("xml:lang", Some(language))),
        );
    }
    let files = offered.release.files_in(offered.offering);
    let deltas = files.filter(|file| {
        file.role == Role::Delta
            && file.platform == offered.payload.platform
            && asked.signature(file).is_some()
    });
    let children = Vec::from_iter(deltas.filter_map(|file| {
        Some(
            appcast::enclosure(asked, offered, file)
                .with("sparkle:deltaFrom", Some(file.details.delta_from.as_ref()?)),
        )
    }));
    item.extend((!children.is_empty()).then(|| Element { children, ..Element::new("sparkle:deltas", "") }));
    item
}
