//! A product's store and keys, and plans made against them. Each use case is a function that takes these.

use std::sync::Arc;

use flotilla_store::{Blobs, Ledger, Store};
use flotilla_workflows::plan::{MoveSite, Plan, Request, World, plan};
use flotilla_workflows::{Author, Kind, Result, State};
use jiff::Timestamp;

use crate::clock::{CheckedClock, Clock};
use crate::config::settings::Settings;
use crate::keys::keyring::Keyring;
use crate::publish::Publisher;

/// A product's store and keys, opened. A clone is cheap, and follows the ledger by itself.
#[derive(Clone)]
pub struct Control {
    pub(crate) settings: Arc<Settings>,
    pub(crate) ledger: Ledger,
    pub(crate) blobs: Blobs,
    pub(crate) keyring: Keyring,
    pub(crate) publisher: Option<Publisher>,
    pub(crate) clock: CheckedClock,
}

/// A bucket is asked for its time now, so that a halt need not wait for it. A folder must be written
/// to before it tells the time, so it is asked only when there is need.
fn start_clock(store: &Store, clock: Clock) -> CheckedClock {
    let clock = CheckedClock::new(clock);
    if store.is_remote() {
        clock.compare_in_background(store.clone());
    }
    clock
}

impl Control {
    pub fn open(settings: &Settings, clock: Clock) -> Result<Self> {
        let store = settings.store()?;
        let clock = start_clock(&store, clock);
        let ledger = Ledger::open(store, settings.trusted_key()?.as_ref())?;
        Self::new(ledger, settings, clock)
    }

    /// Like [`Control::open`], for a caller who is about to commit. The buckets are probed meanwhile.
    pub fn open_to_write(settings: &Settings, clock: Clock) -> Result<Self> {
        let store = settings.store()?;
        let clock = start_clock(&store, clock);
        let publisher = settings.publisher()?;
        let trusted = settings.trusted_key()?;
        let places =
            Vec::from_iter([&store].into_iter().chain(publisher.iter().map(|publisher| &publisher.site)));
        // A failure comes again with the first write, which can say what it means.
        let prepare = || drop(store.each(&places, |place| place.prepare_to_write()));
        let (ledger, ()) = store.both(|| Ledger::open(store.clone(), trusted.as_ref()), prepare);
        Ok(Self { publisher, ..Self::new(ledger?, settings, clock)? })
    }

    pub(crate) fn new(ledger: Ledger, settings: &Settings, clock: CheckedClock) -> Result<Self> {
        let keyring = settings.keyring();
        keyring.tidy(ledger.state());
        Ok(Self {
            settings: Arc::new(settings.clone()),
            blobs: Blobs::new(ledger.store().clone()),
            ledger,
            keyring,
            publisher: settings.publisher()?,
            clock,
        })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn state(&self) -> &State {
        self.ledger.state()
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Fails if this machine's clock differs from the store's.
    pub fn check_clock(&self) -> Result<()> {
        self.clock.compare_with(self.ledger.store());
        self.clock.check()
    }

    /// Reads the entries that others have committed.
    pub fn refresh(&mut self) -> Result<()> {
        self.ledger.advance_all()
    }

    /// Fails unless this machine holds the ledger's private key.
    pub fn check_can_commit(&self) -> Result<()> {
        self.keyring.require_ledger(self.state()).map(drop)
    }

    /// Fails if some key is in an HSM, and that does not sign just now.
    pub fn check_hsm(&self) -> Result<()> {
        if self.keyring.hsm.is_none() && !self.keyring.names_hsm_keys() {
            return Ok(());
        }
        let held = self.keyring.held(self.state())?;
        held.iter().find(|one| one.key.is_in_hsm()).map_or(Ok(()), |one| one.key.check())
    }

    /// From now on new keys are files, even where the config would have them in an HSM.
    pub fn make_keys_as_files(&mut self) {
        self.keyring.makes_only_files = true;
    }

    pub(crate) fn world<'a>(&'a self, author: &'a Author) -> World<'a> {
        World { state: self.state(), clients: Kind::abilities, author, now: self.now() }
    }

    pub(crate) fn plan(&self, request: &Request, author: &Author) -> Result<Plan> {
        plan(self.world(author), request)
    }

    /// What `apply` must record for the ledger to have this config's site.
    pub(crate) fn site_to_apply(&self) -> Option<MoveSite> {
        let configured = self.publisher.as_ref().map(|publisher| publisher.address.clone());
        (configured.as_deref() != self.state().site()).then_some(MoveSite { to: configured })
    }
}
