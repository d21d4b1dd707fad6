//! Importing an app's appcast.

use std::collections::BTreeSet;

use flotilla_compat::{Os, Platform, ReleaseId, Target, Version};
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{Custody, Element, Outside, Result};

use super::item::{Item, SHORT_VERSION, VERSION};
use super::{Destination, Oddities, outside_file};

/// The nearest version to any text: `1.2.5c` becomes `1.2.5-c`, which no range matches by accident.
fn version_like(text: &str) -> Result<Version> {
    let text = text.trim_start_matches(['v', 'V']);
    let (lead, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let mut numbers = lead.split('.').map(|number| number.parse::<u64>().ok());
    let [major, minor, patch] = [(); 3].map(|()| numbers.next().flatten().unwrap_or(0));
    let words = numbers.flatten().map(|number| number.to_string()).chain(
        rest.split(|c: char| !c.is_ascii_alphanumeric()).map(|word| word.trim_start_matches('0').to_owned()),
    );
    let tail = Vec::from_iter(words.filter(|word| !word.is_empty())).join(".");
    let tail = format!("{tail:.24}");
    Ok(text.parse().or_else(|_| {
        format!("{major}.{minor}.{patch}-{}", if tail.is_empty() { "0" } else { tail.trim_end_matches('.') })
            .parse()
    })?)
}

/// The item without what WinSparkle would misread.
fn for_windows(item: &Item, odd: &mut Oddities) -> Vec<Element> {
    let mut kept = item.elements.clone();
    kept.retain(|one| !["sparkle:deltas", "sparkle:informationalUpdate"].contains(&one.name.as_str()));
    // It joins the texts of repeats, and an element's to an attribute's.
    let is_english =
        |one: &Element| one.attribute("xml:lang").is_none_or(|language| language.starts_with("en"));
    let has_english =
        BTreeSet::from_iter(kept.iter().filter(|one| is_english(one)).map(|one| one.name.clone()));
    let mut seen = BTreeSet::from_iter(
        [VERSION, SHORT_VERSION]
            .into_iter()
            .filter(|name| item.all("enclosure").any(|one| one.attribute(name).is_some()))
            .map(str::to_owned),
    );
    kept.retain(|one| {
        one.name == "enclosure"
            || ((is_english(one) || !has_english.contains(&one.name)) && seen.insert(one.name.clone()))
    });
    if kept.len() < item.elements.len() {
        odd.add("what WinSparkle would misread is left out of the Windows feeds", item.label());
    }
    kept.retain(|one| one.attribute("sparkle:os").is_none_or(|os| os.starts_with("windows")));
    kept
}

/// Where an item goes. One file serves both Macs.
fn targets(item: &Item, into: &Destination, odd: &mut Oddities) -> Vec<(Target, Platform)> {
    let has = |os| into.platforms.iter().any(|platform| platform.os() == os);
    let is_one_system = into.platforms.iter().all(|platform| platform.os() == into.platforms[0].os());
    let guess = item.likely_os.filter(|os| has(*os) || !is_one_system || item.os_by_name().is_some());
    let guess = guess.filter(|_| !(into.is_chosen && is_one_system));
    let is_meant = |platform: &Platform| {
        item.enclosure_for(*platform).is_some_and(|one| {
            one.is_some_and(|one| one.attribute("sparkle:os").is_some())
                || guess.is_none_or(|os| os == platform.os())
        })
    };
    let mut found = Vec::from_iter(
        into.platforms.iter().copied().filter(is_meant).map(|platform| (Target::Only(platform), platform)),
    );
    if let Some(os) = guess.filter(|_| item.os_by_name() != Some(Os::Macos) && has(Os::Windows)) {
        odd.add(
            format!("no sparkle:os, so taken to be for {} only; --platform decides otherwise", os.as_str()),
            item.label(),
        );
    }
    if let [(_, Platform::MacosArm64), (_, Platform::MacosX64), ..] = found[..] {
        found.splice(..2, [(Target::MacosUniversal, Platform::MacosArm64)]);
    }
    found
}

pub(super) fn files(items: &[Item], into: &Destination, odd: &mut Oddities) -> Result<Vec<Imported>> {
    let mut files = Vec::new();
    let mut builds = BTreeSet::new();
    for (position, item) in items.iter().enumerate() {
        let (Some(build), None) = (item.build(), item.fault()) else {
            odd.add(
                format!(
                    "left out, as it {} (Sparkle rejects a whole feed for that)",
                    item.fault().unwrap_or_default()
                ),
                item.label(),
            );
            continue;
        };
        let targets = targets(item, into, odd);
        if targets.is_empty() {
            odd.add(
                format!(
                    "left out, as no client of {} on {} takes it",
                    into.name,
                    Platform::describe(&into.platforms)
                ),
                item.label(),
            );
            continue;
        }
        item.note_oddities(odd);
        crate::notes::check_imported(&item.elements).map_err(|problem| problem.about(item.label()))?;
        if crate::notes::clean_imported(&mut item.elements.clone()) {
            odd.add("the notes are served without their scripts and hidden text", item.label());
        }
        let shown = item.stated(SHORT_VERSION).unwrap_or(build);
        let version = version_like(shown)?;
        if shown.parse::<Version>().is_err() {
            odd.add(
                "the feed keeps a version's odd spelling, and commands know it by another",
                format!("{shown:.60} as {version}"),
            );
        }
        for (target, platform) in targets {
            let enclosure = item.enclosure_for(platform).flatten();
            let is_mac = platform.os() == Os::Macos;
            match item.channel() {
                Some(channel) if is_mac => odd.add(
                    format!("only for apps that opt into the Sparkle channel {channel:.60}, as before"),
                    item.label(),
                ),
                Some(channel) => {
                    odd.add(format!("left out of the Windows feeds, as WinSparkle would offer the channel {channel:.60} to everyone"), item.label());
                    continue;
                }
                None if !builds.insert((platform, build)) => {
                    odd.add("the version repeats, and clients take the first that fits", item.label())
                }
                None => {}
            }
            let url =
                enclosure.and_then(|one| one.attribute("url")).or(item.text("link")).unwrap_or_default();
            let mut outside = Outside::at(url.to_owned());
            outside.position = position;
            outside.date = item.date();
            outside.opt_in = item.channel().map(str::to_owned);
            outside.custody = if enclosure.is_some() { Custody::Unverified } else { Custody::Page };
            outside.item =
                if platform.os() == Os::Windows { for_windows(item, odd) } else { item.elements.clone() };
            outside.item.retain(|one| !is_mac || one.attribute("sparkle:os").is_none_or(|os| os == "macos"));
            let mut file = outside_file(target, outside, enclosure.and_then(|one| one.attribute("length")))?;
            file.signature = enclosure.and_then(|one| one.attribute("sparkle:edSignature")?.parse().ok());
            file.details.build = Some(build.to_owned());
            file.details.min_os =
                item.text("sparkle:minimumSystemVersion").and_then(|text| text.parse().ok());
            files.push(Imported::new(ReleaseId::new(into.name, &version), file));
        }
    }
    Ok(files)
}
