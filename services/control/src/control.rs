//! A product's store and keys, and plans made against them.

use std::sync::Arc;

use flotilla_feeds::{FeedDiff, Site, diff};
use flotilla_signing::Digest;
use flotilla_store::{Blobs, Ledger, read_counts};
use flotilla_workflows::fleet::Impact;
use flotilla_workflows::plan::{Plan, Request, World, plan};
use flotilla_workflows::{Author, Result, State};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Settings;
use crate::keyring::Keyring;
use crate::prepare::Prepared;
use crate::publish::Publisher;

/// A product's store and keys, opened. A clone is cheap, and follows the ledger by itself.
#[derive(Clone)]
pub struct Control {
    pub(crate) settings: Arc<Settings>,
    pub(crate) ledger: Ledger,
    pub(crate) blobs: Blobs,
    pub(crate) keyring: Keyring,
    pub(crate) publisher: Option<Publisher>,
}

/// A plan, with what it would do to the feeds.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    #[serde(flatten)]
    pub plan: Plan,
    /// Send this with the change, to run this plan and no other.
    pub digest: Digest,
    pub feeds: Vec<FeedDiff>,
    /// `None` if no install of the channel has been counted.
    pub impact: Option<Impact>,
}

impl Control {
    pub fn open(settings: &Settings) -> Result<Self> {
        Self::new(Ledger::open(settings.store()?, settings.trusted_key()?.as_ref())?, settings)
    }

    pub(crate) fn new(ledger: Ledger, settings: &Settings) -> Result<Self> {
        Ok(Self {
            settings: Arc::new(settings.clone()),
            blobs: Blobs::new(ledger.store().clone()),
            ledger,
            keyring: settings.keyring(),
            publisher: settings.publisher()?,
        })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn state(&self) -> &State {
        self.ledger.state()
    }

    /// Reads the entries that others have committed.
    pub fn refresh(&mut self) -> Result<()> {
        while self.ledger.advance()?.is_some() {}
        Ok(())
    }

    /// Fails unless this machine holds the ledger's private key.
    pub fn check_can_commit(&self) -> Result<()> {
        self.keyring.require_ledger(self.state()).map(drop)
    }

    pub(crate) fn world<'a>(&'a self, author: &'a Author) -> World<'a> {
        World {
            state: self.state(),
            clients: flotilla_workflows::Kind::abilities,
            author,
            now: Timestamp::now(),
        }
    }

    pub(crate) fn plan(&self, request: &Request, author: &Author) -> Result<Plan> {
        plan(self.world(author), request)
    }

    pub(crate) fn preview(
        &self,
        request: Request,
        at: Option<Timestamp>,
        author: &Author,
    ) -> Result<Preview> {
        let world = self.world(author).at(at);
        let plan = plan(world, &Prepared::new(request, self, author)?.request)?;
        let after = self.state().with(&[&plan.events[..], &plan.deferred].concat(), world.now)?;
        let (before, after) = (Site::new(self.state())?, Site::new(&after)?);
        // Counts only inform, so their absence must not stand in the way of a change.
        let impact = plan.channel.as_ref().filter(|_| !plan.events.is_empty()).and_then(|channel| {
            let (tally, _) = read_counts(self.ledger.store()).ok()?;
            tally.impact(
                before.catalogue(channel.as_str())?,
                after.catalogue(channel.as_str())?,
                Timestamp::now(),
            )
        });
        Ok(Preview { digest: plan.digest(), plan, feeds: diff(&before, &after), impact })
    }
}
