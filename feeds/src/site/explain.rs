//! Why a client got what it got.
//!
//! The feed is really rendered, and each question that its protocol asked is put to `offer` again,
//! this time for every reason.

use flotilla_compat::{ChannelName, Name, Platform, Version};
use flotilla_workflows::fleet::Served;
use flotilla_workflows::{Catalogue, OWN_GROUPS, Offered, Problem, Result, Sharing, Withheld, offer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Site;
use super::own_paths::feeds_of;
use crate::protocols::feed::Feed;
use crate::request::Poll;

/// How many releases below the offer are listed too.
const BELOW: usize = 3;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Explained {
    pub path: String,
    /// `None` if the feed answers 404.
    pub body: Option<String>,
    pub decisions: Vec<Decision>,
}

/// What a client is told about one component.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub channel: ChannelName,
    pub component: Name,
    /// `None` if the client did not say, so that only what is offered everywhere is safe.
    pub platform: Option<Platform>,
    pub installed: Option<Version>,
    /// The newest release that the feed offers it.
    pub offer: Option<Version>,
    /// Newest first, down to a few below the offer.
    pub releases: Vec<Judged>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judged {
    pub version: Version,
    pub allowed: bool,
    /// Every reason against it, or the one for it.
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub code: String,
    pub message: String,
}

fn judged(served: &Served, is_baseline: bool, offered: Offered, against: &[Withheld]) -> Judged {
    let offering = offered.offering;
    let reason = |code: &str, message| Reason { code: code.to_owned(), message };
    let percent = offering.share.percent;
    let in_favour = || match (offered.open_groups, served.client.cohort.place(offering)) {
        (Some(groups), _) => reason(
            "phased",
            format!(
                "it is at {percent}: {groups} of the client's {OWN_GROUPS} groups take it, and so does a manual check"
            ),
        ),
        (_, Some(place)) if offering.is_partial() => {
            reason("in_cohort", format!("it is at {percent}, and this client's turn came above {place}"))
        }
        _ if is_baseline => {
            reason("baseline", format!("it is the baseline, since entry {}", offering.since()))
        }
        _ => reason("fallback", "it is a fallback, for clients that can take nothing newer".to_owned()),
    };
    let said = |withheld: &Withheld| match withheld {
        Withheld::Halted | Withheld::Withdrawn if served.client.platform.is_some() => {
            reason(withheld.code(), format!("{withheld}, by entry {}", offering.since()))
        }
        _ => reason(withheld.code(), withheld.to_string()),
    };
    let reasons = if against.is_empty() { vec![in_favour()] } else { against.iter().map(said).collect() };
    Judged { version: offering.version.clone(), allowed: against.is_empty(), reasons }
}

impl Site {
    pub fn explain(&self, feed: &Feed, poll: &Poll) -> Explained {
        let answer = self.answer(feed, poll);
        let newest = answer.served.iter().filter_map(|served| served.offer.as_ref()).max();
        let decide =
            |served: &Served| Some(decision(self.catalogue(served.channel.as_str())?, feed, served, newest));
        Explained {
            path: feed.path.clone(),
            decisions: answer.served.iter().filter_map(decide).collect(),
            body: answer.reply.map(|reply| reply.body),
        }
    }

    /// Explains what the client of `poll` gets from the feed that its updater for `component` reads.
    pub fn explain_component(
        &self,
        catalogue: &Catalogue,
        component: &Name,
        poll: &Poll,
    ) -> Result<Explained> {
        let lacking =
            || Problem::input("unknown_platform", format!("{component} has no feed for that platform"));
        let listing = catalogue.components.get(component).ok_or_else(lacking)?;
        // Some feeds serve both processors of one system.
        let has_own = |platform| {
            self.feeds().any(|feed| feed.component == *component && feed.platform == Some(platform))
        };
        let is_theirs = |feed: &Feed| {
            feed.platform.is_none_or(|own| {
                poll.client.platform.is_some_and(|theirs| {
                    theirs == own
                        || (theirs.os() == own.os()
                            && listing.platforms.contains(&theirs)
                            && !has_own(theirs))
                })
            })
        };
        let feed = feeds_of(self.state.config(), catalogue, component, listing)
            .into_iter()
            .filter(|feed| feed.key.is_none_or(|key| key == listing.earlier_keys.len()))
            .find(is_theirs)
            .ok_or_else(lacking)?;
        let mut poll = poll.clone();
        let id = crate::protocols::chromium::id_of(listing);
        poll.extensions = id.map(|id| vec![(id, poll.client.have.get(component).cloned())]);
        // A stock updater reads a shared feed without naming its platform.
        let unnamed = poll
            .client
            .platform
            .take_if(|platform| listing.kind.abilities(*platform).sharing != Sharing::Apart);
        let mut explained = self.explain(&feed, &poll);
        explained.decisions.retain(|one| unnamed.is_none() || one.platform == unnamed);
        Ok(explained)
    }
}

/// `newest` is the highest offer in the whole reply.
fn decision(catalogue: &Catalogue, feed: &Feed, served: &Served, newest: Option<&Version>) -> Decision {
    let Served { channel, component, client, installed, .. } = served;
    let listing = catalogue.components.get(component);
    let platform = client.platform.or(listing.and_then(|listing| listing.platforms.first().copied()));
    let baseline = platform.and_then(|platform| catalogue.track(component, platform)?.baseline());
    let mut releases: Vec<Judged> = Vec::new();
    let mut is_phased = false;
    for (offered, against) in offer(catalogue, component, client) {
        is_phased |= against.is_empty() && offered.open_groups.is_some();
        releases.push(judged(served, Some(offered.offering) == baseline, offered, &against));
        if releases.len().checked_sub(BELOW + 1).is_some_and(|at| releases[at].allowed) {
            break;
        }
    }
    let offer = served.offer.clone();
    let mut notes = Vec::new();
    if let Some(best) =
        releases.iter().find(|release| release.allowed).filter(|best| Some(&best.version) > offer.as_ref())
    {
        let why = match feed.is_for_one_version() {
            true => "is for another version",
            false => "names only what both processors are offered, unless it is polled with ?platform=",
        };
        notes.push(format!("it may take {}, but this feed {why}", best.version));
    }
    if *channel != feed.channel {
        notes.push(format!("its cookie keeps it on {channel}"));
    }
    if catalogue.source != *channel {
        notes.push(format!(
            "{channel} is a side channel, and offers what {} does except in what was promoted to it",
            catalogue.source
        ));
    }
    if let Some(release) = offer.as_ref().and_then(|version| catalogue.release(component, version)) {
        notes.extend(release.is_critical().then(|| format!("{} is critical", release.id.version)));
        let holds = platform.map_or(&[][..], |platform| catalogue.holds(&release.id, platform));
        notes.extend(holds.iter().find(|hold| hold.binds_installers()).map(|hold| {
            format!("flotilla-install does not take {} while {hold} is in the field", release.id.version)
        }));
        let excluded =
            release.amendment.excluded.iter().filter(|one| platform.is_none_or(|own| own.os() == one.os));
        let excluded = flotilla_compat::listed(excluded.filter(|_| client.os_version.is_none()));
        notes.extend((!excluded.is_empty()).then(|| {
            format!(
                "{} is kept from {excluded}, and this client has not said which version it runs",
                release.id.version
            )
        }));
    }
    if releases.is_empty() {
        notes.push(format!("{channel} has never offered {component} here"));
    }
    if let Some(installed) = installed.as_ref().filter(|_| offer.is_some() && *installed >= offer) {
        notes.push(format!("it runs {installed}, so that is no update"));
    }
    if let Some((reader, newest)) =
        listing.zip(platform).map(|(listing, platform)| listing.kind.abilities(platform)).zip(newest)
        && reader.sharing == Sharing::Newest
        && offer.as_ref().is_some_and(|offer| offer < newest)
    {
        notes.push(format!("{} reads only the newest release in this reply, {newest}, so it gets nothing unless its poll names its platform, as ?platform= does", reader.client));
    }
    if is_phased {
        notes.push("which group a client is in, only the client knows".to_owned());
    }
    Decision {
        channel: channel.clone(),
        component: component.clone(),
        platform: client.platform,
        installed: installed.clone(),
        offer,
        releases,
        notes,
    }
}
