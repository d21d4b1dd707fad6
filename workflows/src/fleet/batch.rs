//! Counting polls, at a cost that does not grow with what each one names.

use std::collections::BTreeMap;

use flotilla_compat::{ChannelName, Name, ReleaseId, Version};
use jiff::Timestamp;

use super::sample::Merge;
use super::tally::{ChannelTally, Install, Tally, WEEK};
use super::trial::{Subject, Trace};
use crate::channel::{Catalogue, Status};
use crate::offer::{Client, Cohort, InstallKey, Withheld, offer};

/// How many kinds of poll are told apart before their counts go into the tally.
const MAX_KINDS: usize = 1 << 15;
/// For how many seconds a kind is carried from batch to batch. Samples that someone has deleted fill again after that.
const KIND_SECONDS: i64 = 300;

/// What one poll was told about one component.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Served {
    pub channel: ChannelName,
    pub component: Name,
    /// As [`offer`](crate::offer) was asked about it.
    pub client: Client,
    /// The version of the component that the client said it runs.
    pub installed: Option<Version>,
    pub offer: Option<Version>,
}

/// One poll. Its answer may have been made for another install that is alike.
#[derive(Debug, Clone, Copy)]
pub struct Poller<'a> {
    /// All that it said it runs.
    pub have: &'a BTreeMap<Name, Version>,
    pub install: Option<InstallKey>,
    pub link: Option<Link>,
    pub cohort: Cohort,
    pub served: &'a [Served],
    pub asking: Asking,
}

/// A cookie and an id that came in one poll, and so are one machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Link {
    pub cookie: InstallKey,
    pub id: InstallKey,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    /// It may run more than it names, and staying behind may be the only sign that an update fails there.
    Feed,
    /// It names all that it runs, and reports failures itself. If it stays behind, its own disk,
    /// network or settings are the cause.
    CheckIn,
}

/// A tally while it is being taken.
#[derive(Debug, Default)]
pub struct Batch {
    tally: Tally,
    kinds: foldhash::HashMap<u64, Kind>,
}

/// Polls that count alike.
#[derive(Debug)]
struct Kind {
    marks: Vec<Mark>,
    first: Timestamp,
    times: u64,
    /// No sample that these polls belong in has room for a higher key.
    limit: InstallKey,
}

/// What each poll of a kind adds one to. Only the ledger's own names are here, so no client can make a map grow.
#[derive(Debug)]
enum Mark {
    Offered(ChannelName, ReleaseId),
    Runs(ChannelName, ReleaseId),
}

fn marks(catalogue: &Catalogue, served: &Served) -> impl Iterator<Item = Mark> + use<> {
    let Served { channel, component, installed, offer, .. } = served;
    let offer = offer.as_ref().filter(|_| offer > installed);
    let runs = installed.as_ref().and_then(|installed| catalogue.release(component, installed));
    let offer = offer.map(|offer| Mark::Offered(channel.clone(), ReleaseId::new(component, offer)));
    offer.into_iter().chain(runs.map(|release| Mark::Runs(channel.clone(), release.id.clone())))
}

impl Batch {
    /// Counts one poll. Polls may share a `kind` if they differ only in which install sent them,
    /// and are inside the same rollouts. `catalogue` finds a channel as the poll was answered from it.
    pub fn poll<'a>(
        &mut self,
        kind: u64,
        poller: Poller,
        catalogue: impl Fn(&ChannelName) -> Option<&'a Catalogue>,
        now: impl Fn() -> Timestamp,
    ) {
        if self.kinds.len() >= MAX_KINDS {
            self.settle();
            self.kinds.clear();
        }
        let kind = self.kinds.entry(kind).or_insert_with(|| {
            let each = poller.served.iter().filter_map(|one| Some(marks(catalogue(&one.channel)?, one)));
            Kind { marks: each.flatten().collect(), first: now(), times: 0, limit: InstallKey::HIGHEST }
        });
        kind.times += 1;
        let has_room = |install: &InstallKey| {
            *install <= kind.limit || poller.link.is_some_and(|link| link.cookie.min(link.id) <= kind.limit)
        };
        if let Some(install) = poller.install.filter(has_room) {
            let limits = poller.served.chunk_by(|a, b| a.channel == b.channel).filter_map(|served| {
                let catalogue = catalogue(&served[0].channel)?;
                Some(self.tally.channel(&catalogue.channel).sample(
                    catalogue,
                    install,
                    Poller { served, ..poller },
                    now(),
                ))
            });
            kind.limit = limits.max().map_or(kind.limit, |limit| limit.min(kind.limit));
        }
    }

    /// Adds the kinds' counts to the tally, and forgets those that had none.
    fn settle(&mut self) {
        self.kinds.retain(|_, kind| kind.times > 0);
        for Kind { marks, first, times, .. } in self.kinds.values_mut() {
            for mark in marks {
                let (counts, id) = match mark {
                    Mark::Offered(channel, id) => (&mut self.tally.channel(channel).offers, id),
                    Mark::Runs(channel, id) => {
                        (&mut self.tally.channel(channel).week(first.as_second()).polls, id)
                    }
                };
                match counts.get_mut(id) {
                    Some(count) => count.take_in(*times),
                    None => drop(counts.insert(id.clone(), *times)),
                }
            }
            *times = 0;
        }
    }

    /// Takes out the counts so far. What it has learnt of the samples' limits stays, so the next tally
    /// is whole only once it is added to this one.
    pub fn take(&mut self, now: Timestamp) -> Tally {
        self.settle();
        let now = now.as_second();
        self.kinds.retain(|_, kind| {
            let first = kind.first.as_second();
            first / WEEK == now / WEEK && (now - first).abs() < KIND_SECONDS
        });
        std::mem::take(&mut self.tally)
    }

    /// For downloads and reports, which go straight in.
    pub fn tally(&mut self) -> &mut Tally {
        &mut self.tally
    }

    pub fn finish(mut self) -> Tally {
        self.settle();
        self.tally
    }
}

impl ChannelTally {
    /// Offers an install to each sample that it belongs in. Returns the highest key that one of them still takes.
    fn sample(
        &mut self,
        catalogue: &Catalogue,
        install: InstallKey,
        poller: Poller,
        now: Timestamp,
    ) -> InstallKey {
        let said = now.as_millisecond();
        let now = now.as_second();
        let traced =
            poller.served.iter().filter_map(|one| self.trace(catalogue, one, install, poller, now)).max();
        if let Some(link) = poller.link {
            self.week(now).installs.add(link.cookie, || Install {
                last: now,
                is_alias: true,
                ..Install::default()
            });
        }
        let machine = poller.link.map_or(install, |link| link.id);
        let counted = self.week(now).installs.add(machine, || {
            let checked =
                poller.served.iter().filter_map(|one| Some((&one.component, one.installed.as_ref()?)));
            let runs = poller
                .have
                .iter()
                .chain(checked)
                .filter(|(name, _)| catalogue.components.contains_key(*name));
            Install {
                last: now,
                platform: poller.served.iter().find_map(|one| one.client.platform),
                placed_by: match poller.cohort {
                    Cohort::Key(key) if key != machine => Some(key),
                    _ => None,
                },
                runs: runs.map(|(name, version)| (name.clone(), (said, version.clone()))).collect(),
                left: BTreeMap::new(),
                whole_at: (poller.asking == Asking::CheckIn).then_some(said),
                is_alias: false,
            }
        });
        traced.map_or(counted, |traced| traced.max(counted))
    }

    /// Only the highest release ever offered is on trial.
    fn trace(
        &mut self,
        catalogue: &Catalogue,
        served: &Served,
        install: InstallKey,
        poller: Poller,
        now: i64,
    ) -> Option<InstallKey> {
        let Served { component, client, installed, .. } = served;
        let listing = catalogue.components.get(component)?;
        let tracks =
            listing.tracks.iter().filter(|(platform, _)| client.platform.is_none_or(|own| own == **platform));
        let tops = tracks
            .filter_map(|(_, track)| track.offerings().last())
            .filter(|top| top.status() == Status::Live);
        let top = tops.max_by_key(|top| (&top.version, top.share.percent))?;
        let has_it = installed.as_ref() >= Some(&top.version);
        let place = poller.cohort.place(top);
        let subject = Subject::new(&ReleaseId::new(component, &top.version), client.platform);
        let round = subject.round(listing)?;
        let trial = self.trial(subject, round)?;
        let highest =
            trial.inside.limit().zip(trial.outside.limit()).map(|(inside, outside)| inside.max(outside));
        if highest.is_some_and(|highest| install > highest) {
            return highest;
        }
        let sample = if has_it || served.offer.as_ref() == Some(&top.version) {
            &mut trial.inside
        } else if place >= Some(top.share.percent) && is_only_outside(catalogue, served, &top.version) {
            &mut trial.outside
        } else {
            return None;
        };
        let behind = (installed.is_some() && !has_it && poller.asking == Asking::Feed).then_some(now);
        Some(sample.add(install, || Trace {
            first: now,
            last: now,
            lacked_it: !has_it,
            behind,
            place,
            had_it: has_it,
        }))
    }
}

/// Whether a client would be offered a release if it were inside the rollout. Only such clients are
/// a fair match for those inside.
fn is_only_outside(
    catalogue: &Catalogue,
    Served { component, client, .. }: &Served,
    version: &Version,
) -> bool {
    let judged =
        offer(catalogue, component, client).find(|(offered, _)| offered.release.id.version == *version);
    // One that does not name its platform is served from any that has the release.
    let is_excused = |reason: &Withheld| match reason {
        Withheld::OutsideCohort { .. } => true,
        Withheld::NotOn(_) | Withheld::Halted => client.platform.is_none(),
        _ => false,
    };
    judged.is_none_or(|(_, reasons)| reasons.iter().all(is_excused))
}

impl Tally {
    /// Counts one poll of one channel by itself.
    pub fn poll(&mut self, catalogue: &Catalogue, poller: Poller, now: Timestamp) {
        let mut batch = Batch { tally: std::mem::take(self), ..Batch::default() };
        batch.poll(0, poller, |_| Some(catalogue), || now);
        *self = batch.finish();
    }
}
