//! How each event changes the state.

use std::collections::BTreeMap;
use std::sync::Arc;

use flotilla_compat::{ChannelName, ReleaseId};
use flotilla_signing::PublicKey;
use jiff::Timestamp;

use super::event::Event;
use super::shipments::Shipments;
use super::state::State;
use super::team::Team;
use crate::channel::Move;
use crate::config::Config;
use crate::problem::{Problem, Result};
use crate::release::{Amendment, Release};

fn unplayable(seq: u64, why: impl std::fmt::Display) -> Problem {
    Problem::environment("ledger_damaged", format!("ledger entry {seq} cannot be replayed: {why}"))
        .advise("run", vec![vec!["repair".to_owned()]])
}

impl State {
    /// The state just after the first entry.
    pub fn begin(events: &[Event], at: Timestamp) -> Result<Self> {
        let [Event::Initialized { ledger_key, config }, rest @ ..] = events else {
            return Err(unplayable(1, "it does not start a ledger"));
        };
        let mut state = Self {
            seq: 0,
            ledger_key: ledger_key.clone(),
            earlier_ledger_keys: Vec::new(),
            earlier_keys: BTreeMap::new(),
            tuf: Arc::default(),
            feed_signatures: Arc::default(),
            config: Arc::new(config.clone()),
            keys: BTreeMap::new(),
            releases: BTreeMap::new(),
            channels: BTreeMap::new(),
            sides: Arc::default(),
            are_followers_signed: false,
            has_page_by_default: false,
            providers: BTreeMap::new(),
            pair_results: Arc::default(),
            team: Team::default(),
            shipments: Shipments::default(),
            site: None,
            sweeping: Arc::default(),
            expired_by: Arc::default(),
            pins: BTreeMap::new(),
            last_shown: (1, at),
            losses: Arc::default(),
            moved_to: None,
            first_names: BTreeMap::new(),
            earlier_urls: Vec::new(),
            derived: Arc::default(),
        };
        state.apply(rest, at)?;
        Ok(state)
    }

    /// Replays the events of the next entry. After an error the state is partly changed: drop it.
    ///
    /// Writers try every entry with [`State::with`] first, so a signed one does not fail here.
    pub fn apply(&mut self, events: &[Event], at: Timestamp) -> Result<()> {
        self.seq += 1;
        if events.iter().any(Event::is_shown) {
            self.last_shown = (self.seq, at);
        }
        for event in events {
            self.apply_one(event, at)
                .ok_or_else(|| unplayable(self.seq, "it does not fit the entries before it"))?;
            self.note_for_followers(event);
            self.derived = Arc::default();
        }
        Ok(())
    }

    /// The state that one more entry with these events would give.
    pub fn with(&self, events: &[Event], at: Timestamp) -> Result<Self> {
        let mut next = self.clone();
        next.apply(events, at)?;
        Ok(next)
    }

    fn apply_one(&mut self, event: &Event, at: Timestamp) -> Option<()> {
        match event {
            Event::Initialized { .. } => return None,
            Event::Configured { config } => self.configure(config),
            Event::Renamed { renamed } => self.rename(renamed),
            Event::SiteSet { site } => self.site = site.clone(),
            Event::KeySet { component, key } => {
                self.keys.insert(component.clone(), key.clone());
            }
            Event::KeyRotated { component, key } => {
                let old = self.keys.insert(component.clone(), key.clone())?;
                self.earlier_keys.entry(component.clone()).or_default().push(old);
            }
            Event::LedgerKeyRotated { key, .. } => self.hand_ledger_to(key),
            Event::LedgerKeyReplaced { key } => {
                self.hand_ledger_to(key);
                Arc::make_mut(&mut self.losses).ledger_key_at = Some(self.seq);
            }
            Event::KeysLost { keys } => Arc::make_mut(&mut self.losses).keys.extend_from_slice(keys),
            Event::StoreMoved { to } => self.moved_to.clone_from(to),
            Event::Recovered { witnesses, stopped, tuf_base } => {
                let losses = Arc::make_mut(&mut self.losses);
                losses.witnesses.extend(witnesses);
                losses.stopped.extend(stopped.iter().cloned());
                Arc::make_mut(&mut self.tuf).rebase(*tuf_base);
                self.moved_to = None;
            }
            Event::RootSigned { root } => Arc::make_mut(&mut self.tuf).add_root(root)?,
            Event::TufSigned { edition } => Arc::make_mut(&mut self.tuf).add_edition(edition),
            Event::Alarmed { .. } | Event::Waiting { .. } => {}
            Event::ShipmentOpened { .. }
            | Event::ShipmentStopped { .. }
            | Event::ShipmentContinued { .. }
            | Event::ShipmentEnded { .. } => self.shipments.apply(event, self.seq)?,
            Event::ReleaseCreated { release: id, kind, contract, restores } => {
                if let Some(original) = restores {
                    Arc::make_mut(&mut self.pair_results)
                        .inherit(id, &ReleaseId::new(&id.component, original));
                }
                let release = Release {
                    id: id.clone(),
                    kind: *kind,
                    contract: contract.clone(),
                    notes: None,
                    files: Vec::new(),
                    staged_at: at,
                    expired: false,
                    taken_down: None,
                    deltas_taken_down: Vec::new(),
                    restores: restores.clone(),
                    amendment: Amendment::default(),
                };
                for capability in contract.provides.keys() {
                    self.providers.entry(capability.clone()).or_default().insert(id.component.clone());
                }
                let releases = Arc::make_mut(self.releases.entry(id.component.clone()).or_default());
                if releases.insert(id.version.clone(), Arc::new(release)).is_some() {
                    return None;
                }
            }
            Event::FileAdded { release, file } => self.release_mut(release)?.files.push(file.clone()),
            Event::Pinned { release } => {
                self.find(release)?;
                self.pins.entry(release.component.clone()).or_default().push(release.version.clone());
            }
            Event::FileFetched { release, file } | Event::FileAmended { release, file } => {
                let files = &mut self.release_mut(release)?.files;
                *files.iter_mut().find(|held| held.reference() == file.reference())? = file.clone();
            }
            Event::FeedsSigned { added, removed } => {
                let signatures = Arc::make_mut(&mut self.feed_signatures);
                removed.iter().for_each(|digest| {
                    signatures.remove(digest);
                });
                signatures.extend(added);
            }
            Event::NotesSet { release, notes } => self.release_mut(release)?.notes = Some(notes.clone()),
            Event::Amended { release, amendment } => self.release_mut(release)?.amendment = amendment.clone(),
            Event::DownloadPageByDefault => self.has_page_by_default = true,
            Event::SideOpened { .. } | Event::SideRenewed { .. } | Event::SideEnded { .. } => {
                self.apply_to_side(event, at)?;
            }
            Event::Expired { release } => {
                self.release_mut(release)?.expired = true;
                Arc::make_mut(&mut self.expired_by).insert(release.clone(), self.seq);
            }
            Event::Discarded { release } => self.discard(release)?,
            Event::Sweeping { blobs } => self.sweeping = Arc::new(blobs.clone()),
            Event::TakenDown { release } => self.release_mut(release)?.taken_down = Some(self.seq),
            Event::DeltaTakenDown { release, file } => {
                self.release_mut(release)?.deltas_taken_down.push(file.clone());
            }
            Event::PairRecorded { pair, finding } => {
                let [these, those] = pair.each_ref().map(|id| self.with_same_code(id));
                for pair in these.iter().flat_map(|a| those.iter().map(|b| [a.clone(), b.clone()])) {
                    Arc::make_mut(&mut self.pair_results).record(&pair, finding.as_ref());
                }
            }
            Event::Moved { channel, moves } => self.apply_moves(channel, moves, at)?,
            Event::CandidateOpened { .. }
            | Event::LanesRaised { .. }
            | Event::LaneAttested { .. }
            | Event::GatePassed { .. }
            | Event::Proposed { .. }
            | Event::Approved { .. }
            | Event::ProposalRebound { .. }
            | Event::ProposalEnded { .. }
            | Event::TokenIssued { .. }
            | Event::TokenRevoked { .. }
            | Event::SignedOut { .. }
            | Event::AdminTokenUsed
            | Event::Archived { .. }
            | Event::Answered { .. } => self.team.apply(event, self.seq, at)?,
        }
        Some(())
    }

    fn apply_moves(&mut self, channel: &ChannelName, moves: &[Move], at: Timestamp) -> Option<()> {
        let seq = self.seq;
        for one in moves {
            self.find(&one.release)?;
        }
        let own = match self.sides.contains_key(channel) {
            true => self.ready_side_for(channel, moves)?,
            false => self.channels.entry(channel.clone()).or_default(),
        };
        for one in moves {
            let track = own.entry(one.release.component.clone()).or_default().entry(one.platform);
            Arc::make_mut(track.or_default()).apply(&one.release.version, &one.step, seq, at)?;
        }
        Some(())
    }

    fn hand_ledger_to(&mut self, key: &PublicKey) {
        let old = std::mem::replace(&mut self.ledger_key, key.clone());
        self.earlier_ledger_keys.push((self.seq, old));
    }

    fn configure(&mut self, config: &Config) {
        if !config.tuf.enabled {
            Arc::make_mut(&mut self.tuf).drop_editions();
        }
        if config.base_url != self.config.base_url && !self.channels.is_empty() {
            self.earlier_urls.push(self.config.base_url.clone());
        }
        self.earlier_urls.retain(|url| *url != config.base_url);
        self.team.change_provider(self.config.sign_on.as_deref(), config.sign_on.as_deref());
        self.config = Arc::new(config.clone());
        self.forget_displaced_sides();
    }

    fn discard(&mut self, id: &ReleaseId) -> Option<()> {
        let release = Arc::make_mut(self.releases.get_mut(&id.component)?).remove(&id.version)?;
        for capability in release.contract.provides.keys() {
            if self.releases(&id.component).all(|other| !other.contract.provides.contains_key(capability)) {
                self.providers.get_mut(capability)?.remove(&id.component);
            }
        }
        self.providers.retain(|_, components| !components.is_empty());
        Arc::make_mut(&mut self.pair_results).forget(id);
        self.team.reopen_gates(id);
        Some(())
    }

    /// A release and its rescues, whichever of them `id` is.
    fn with_same_code(&self, id: &ReleaseId) -> Vec<ReleaseId> {
        let code = self.find(id).map(|release| release.part().seen_as);
        let same = self.releases(&id.component).filter(|release| Some(release.part().seen_as) == code);
        same.map(|release| release.id.clone()).collect()
    }

    fn release_mut(&mut self, id: &ReleaseId) -> Option<&mut Release> {
        Arc::make_mut(self.releases.get_mut(&id.component)?).get_mut(&id.version).map(Arc::make_mut)
    }
}
