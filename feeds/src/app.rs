//! Apps: an appcast per channel and platform, for Sparkle and WinSparkle.
//!
//! WinSparkle ignores `sparkle:channel`, and to Sparkle `stable` is an opt-in name like any other,
//! so channels are separate feeds and that element is never written.

use flotilla_compat::{Comparator, Name, Os, Platform, Version};
use flotilla_workflows::{Abilities, Catalogue, Cohort, Listing, Offered, PlacedBy};
use jiff::SignedDuration;

use crate::feed::{Asked, Protocol, XML};
use crate::xml::Xml;
use crate::{Feed, Reply, appcast};

pub(crate) const PROTOCOL: Protocol = Protocol { abilities, feeds };

/// Sparkle has no pause, only an interval between groups. With five years, time opens none of them.
const PHASE: SignedDuration = SignedDuration::from_hours(5 * 365 * 24);

fn abilities(platform: Platform) -> Abilities {
    let (client, comparator, placed_by) = match platform.os() {
        Os::Macos => ("Sparkle", Some(Comparator::Sparkle), PlacedBy::OwnGroups),
        Os::Windows => ("WinSparkle", Some(Comparator::WinSparkle), PlacedBy::Nothing),
        Os::Linux => ("a person downloading it", None, PlacedBy::Never),
    };
    Abilities {
        client,
        comparator,
        reports_version: false,
        reports: &[],
        newest_only: false,
        placed_by,
        can_be_repacked: false,
    }
}

fn feeds(catalogue: &Catalogue, name: &Name, listing: &Listing) -> Vec<Feed> {
    let feed = |&platform| Feed {
        platform: Some(platform),
        ..Feed::new(catalogue, name, &format!("{name}/{platform}/appcast.xml"), XML, render)
    };
    listing.platforms.iter().map(feed).collect()
}

fn render(asked: &Asked) -> Option<Reply> {
    let platform = asked.feed.platform?;
    let mut xml = appcast::begin(asked);
    let mut lowest_os: Option<Option<&Version>> = None;
    let mut client = asked.poll.client.on(platform);
    if client.cohort == Cohort::Unknown && abilities(platform).placed_by == PlacedBy::OwnGroups {
        client.cohort = Cohort::OwnGroups;
    }
    for (rank, offered) in asked.offered(&client).enumerate() {
        // However old it is, the last release that some system can run stays listed.
        let min_os = offered.payload.details.min_os_on(platform);
        let reaches_older_systems = lowest_os.is_none_or(|lowest| min_os < lowest);
        if reaches_older_systems && offered.open_groups.is_none() {
            lowest_os = Some(min_os);
        }
        if rank < appcast::RECENT || reaches_older_systems {
            item(&mut xml, asked, offered, platform);
        }
    }
    Some(xml.finish().into())
}

/// Newest first with one enclosure each, since WinSparkle up to 0.8.1 takes the first that fits.
/// The version is only ever an element: WinSparkle would append it to an attribute of that name.
fn item(xml: &mut Xml, asked: &Asked, offered: Offered, platform: Platform) {
    let (version, os) = (&offered.release.id.version, platform.os());
    xml.open("item", &[]);
    xml.text("title", &format!("Version {version}"));
    xml.text("sparkle:version", offered.payload.compared(version));
    xml.text("sparkle:shortVersionString", version.as_str());
    if let Some([major, minor, third, _]) = offered.payload.details.min_os_on(platform).map(Version::numbers)
    {
        // A Windows build number goes after a dash, which every WinSparkle tolerates.
        let joint = if os == Os::Windows && third >= 100 { '-' } else { '.' };
        xml.text("sparkle:minimumSystemVersion", &format!("{major}.{minor}{joint}{third}"));
    }
    match offered.open_groups {
        None => appcast::pub_date(xml, offered.offering.at),
        // Group g opens at the date plus g intervals. So the last open group opened half an
        // interval before the percentage was set, and the next would open as long after.
        Some(groups) => {
            let back = PHASE * i32::from(groups) - PHASE / 2;
            appcast::pub_date(
                xml,
                offered.offering.shared_at.checked_sub(back).unwrap_or(offered.offering.at),
            );
            xml.text("sparkle:phasedRolloutInterval", &PHASE.as_secs().to_string());
        }
    }
    if let Some(notes) = &offered.release.notes {
        xml.text("description", &notes.html);
    }
    appcast::enclosure(xml, asked, offered, &[("sparkle:os", os.as_str())]);
    xml.close();
}
