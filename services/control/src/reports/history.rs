//! Looking back: the log, and feeds as they were.

use flotilla_feeds::{FeedDiff, Poll, Site, diff};
use flotilla_store::Ledger;
use flotilla_workflows::{Code, Entry, Event, Filter, Problem, Result, State};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control::Control;

/// A replay leaves a mark after this many entries, to go back to.
const STRIDE: usize = 200;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PastFeed {
    pub path: String,
    /// The last entry at that time.
    pub entry: u64,
    /// What a client that says nothing about itself got. `None` if the feed answered 404.
    pub body: Option<String>,
    /// The entry that made the feed so, with who proposed and approved it.
    pub changed_by: Entry,
}

/// `None` if there is no such feed.
fn rendered(state: &State, path: &str) -> Result<Option<Option<String>>> {
    let site = Site::new(state)?;
    Ok(site.feed(path).map(|feed| site.render(feed, &Poll::default()).map(|reply| reply.body)))
}

/// Whether the event can change what some feed says.
fn can_show(event: &Event) -> bool {
    match event {
        Event::Configured { .. }
        | Event::Renamed { .. }
        | Event::KeySet { .. }
        | Event::KeyRotated { .. }
        | Event::FileAdded { .. }
        | Event::FileFetched { .. }
        | Event::FileAmended { .. }
        | Event::Pinned { .. }
        | Event::FeedsSigned { .. }
        | Event::NotesSet { .. }
        | Event::Amended { .. }
        | Event::SideOpened { .. }
        | Event::SideRenewed { .. }
        | Event::SideEnded { .. }
        | Event::Moved { .. }
        | Event::Expired { .. }
        | Event::TakenDown { .. }
        | Event::DeltaTakenDown { .. }
        | Event::PairRecorded { .. } => true,
        Event::Initialized { .. }
        | Event::DownloadPageByDefault
        | Event::SiteSet { .. }
        | Event::LedgerKeyRotated { .. }
        | Event::LedgerKeyReplaced { .. }
        | Event::KeysLost { .. }
        | Event::StoreMoved { .. }
        | Event::Recovered { .. }
        | Event::RootSigned { .. }
        | Event::TufSigned { .. }
        | Event::ReleaseCreated { .. }
        | Event::Discarded { .. }
        | Event::Alarmed { .. }
        | Event::ShipmentOpened { .. }
        | Event::ShipmentStopped { .. }
        | Event::ShipmentContinued { .. }
        | Event::ShipmentEnded { .. }
        | Event::Waiting { .. }
        | Event::Sweeping { .. }
        | Event::CandidateOpened { .. }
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
        | Event::Answered { .. } => false,
    }
}

/// Folds in the next entry, unless it is later than `at`, and returns it.
fn step(ledger: &mut Ledger, at: Timestamp) -> Result<Option<Entry>> {
    let mut next = ledger.clone();
    let entry = next.advance()?.filter(|entry| entry.at <= at);
    if entry.is_some() {
        *ledger = next;
    }
    Ok(entry)
}

/// The entries that match, oldest first.
pub(crate) fn log(control: &Control, filter: &Filter) -> Result<Vec<Entry>> {
    filter.check(control.state())?;
    let state = &*control.state_for(filter)?;
    let mut entries = Vec::new();
    for seq in (1..filter.before.unwrap_or(u64::MAX).min(state.seq() + 1)).rev() {
        if filter.limit == Some(entries.len() as u64) {
            break;
        }
        entries.extend(Some(control.ledger.entry(seq)?).filter(|entry| filter.accepts(state, entry)));
    }
    entries.reverse();
    Ok(entries)
}

/// The ledger as it began, to replay from.
pub(crate) fn first_entry(control: &Control) -> Result<Ledger> {
    let ledger = Ledger::first(control.ledger.store().clone())?;
    if ledger.state().ledger_key() != control.state().ledger_key_at(1) {
        return Err(Problem::environment(Code::LedgerDamaged, "ledger entry 1 has been replaced")
            .hint("run: flotilla verify"));
    }
    Ok(ledger)
}

/// The ledger as it stood at `at`, last, after marks on the way there. It replays from the start.
pub(crate) fn replay_until(control: &Control, at: Timestamp) -> Result<Vec<Ledger>> {
    let started = control.ledger.entry(1)?.at;
    if at < started {
        return Err(Problem::input("bad_input", format!("the ledger starts at {started:.0}, after {at:.0}")));
    }
    let mut ledger = first_entry(control)?;
    let mut marks = vec![ledger.clone()];
    while ledger.state().seq() < control.state().seq() && step(&mut ledger, at)?.is_some() {
        if (ledger.state().seq() as usize).is_multiple_of(STRIDE) {
            marks.push(ledger.clone());
        }
    }
    marks.push(ledger);
    Ok(marks)
}

pub(crate) fn feed_at(control: &Control, feed: &str, at: Timestamp) -> Result<PastFeed> {
    let marks = replay_until(control, at)?;
    let then = marks.last().map_or(control.state(), Ledger::state);
    let path = Site::new(then)?.find_feed(feed)?.path.clone();
    let shown = rendered(then, &path)?;
    let mut changed_by = 1;
    'search: for stretch in marks.windows(2).rev() {
        let mut ledger = stretch[0].clone();
        let mut suspects = Vec::new();
        while ledger.state().seq() < stretch[1].state().seq() {
            let before = ledger.state().clone();
            let Some(entry) = ledger.advance()? else { break };
            suspects.extend(entry.events.iter().any(can_show).then_some(before));
        }
        for before in suspects.iter().rev() {
            if rendered(before, &path)? != shown {
                changed_by = before.seq() + 1;
                break 'search;
            }
        }
    }
    Ok(PastFeed {
        path,
        entry: then.seq(),
        body: shown.flatten(),
        changed_by: control.ledger.entry(changed_by)?,
    })
}

/// A feed that an entry changed.
pub struct LeftFeed {
    pub change: FeedDiff,
    /// What a client that says nothing about itself then got. `None` if the feed answered 404.
    pub body: Option<String>,
}

/// The feeds that entry `seq` changed, as it left them. It replays from the start.
pub fn feeds_left_by(control: &Control, seq: u64) -> Result<Vec<LeftFeed>> {
    let mut ledger = first_entry(control)?;
    while ledger.state().seq() + 1 < seq && ledger.advance()?.is_some() {}
    let before = Site::new(ledger.state())?;
    let Some(entry) = ledger.advance()?.filter(|entry| entry.seq == seq) else { return Ok(Vec::new()) };
    let after = Site::new(ledger.state())?;
    let left = |change: FeedDiff| {
        let feed = after.feed(&change.path).or_else(|| before.feed(&change.path))?;
        Some(LeftFeed { body: after.render(feed, &Poll::default()).map(|reply| reply.body), change })
    };
    Ok(diff(&before, &after, entry.channel()).into_iter().filter_map(left).collect())
}
