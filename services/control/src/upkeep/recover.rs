//! Learning from the live site what the ledger has lost, and going on from there.

use flotilla_signing::Progress;
use flotilla_store::drop_snapshots_ahead;
use flotilla_workflows::plan::{Recover, Request};
use flotilla_workflows::{Author, Outline, Result};
use serde::Serialize;

use crate::clock::Clock;
use crate::commit::commit_only;
use crate::commit::renewal::sign_if_stale_or_due;
use crate::commit::site::publish_site;
use crate::config::settings::Settings;
use crate::control::Control;
use crate::key_changes::root::newest_root;
use crate::keys::tuf::RootDraft;
use crate::publish::live::{Live, is_known};
use crate::publish::{Depth, Published};

/// When to go on as after lost entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// The store is from a backup, so entries may be lost that no site shows.
    Assumed,
    /// Only if the site has seen an entry that the ledger lacks.
    IfSeen,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Recovered {
    /// `None` if nothing was lost.
    pub entry: Option<u64>,
    pub notes: Vec<String>,
    pub published: Option<Published>,
}

/// Where the public state can be read: in the site itself, and over HTTP unless that is the same bucket.
struct Witnesses<'a> {
    control: &'a Control,
    live: Option<Live<'a>>,
}

impl Witnesses<'_> {
    fn in_site(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.control.publisher.as_ref().map_or(Ok(None), |publisher| publisher.read(path))
    }

    /// Each root that follows from the one before it.
    fn later_roots(&self) -> Result<Vec<flotilla_workflows::TufRoot>> {
        let mut roots = Vec::new();
        let Ok(mut newest) = newest_root(self.control) else { return Ok(roots) };
        loop {
            let path = format!("/tuf/{}.root.json", newest.version() + 1);
            let over_http = || self.live.as_ref()?.read(&path).ok()?;
            let text =
                self.in_site(&path)?.or_else(over_http).and_then(|bytes| String::from_utf8(bytes).ok());
            let follows = |next: &RootDraft| {
                next.version() == newest.version() + 1 && next.check_signed(&newest).is_ok()
            };
            let Some(next) = text.and_then(|text| RootDraft::parse(&text).ok()).filter(follows) else {
                return Ok(roots);
            };
            roots.push(next.recorded());
            newest = next;
        }
    }
}

/// The request, and a warning if no site could say what was stopped.
fn learn(control: &Control) -> Result<(Recover, Option<String>)> {
    let base = &control.state().config().base_url;
    let is_bucket = control.publisher.as_ref().is_some_and(|publisher| publisher.site.is_remote());
    let mut asked =
        Witnesses { control, live: (!is_bucket).then_some(Live { base, patience: Live::PATIENCE }) };
    let mut outlines = Vec::from_iter(asked.in_site(Outline::PATH)?.and_then(|bytes| Outline::parse(&bytes)));
    let mut silence = format!("{base}{} shows nothing", Outline::PATH);
    match asked.live.as_ref().map_or(Ok(None), Live::outline) {
        Ok(outline) => outlines.extend(outline),
        Err(unread) => {
            silence = unread.message;
            asked.live = None;
        }
    }
    let warning = outlines.is_empty().then(|| {
        format!("{silence}, so a release that was stopped after entry {} may be on offer again; look at `flotilla status`, and halt it", control.state().seq())
    });

    let mut request = Recover { roots: asked.later_roots()?, ..Recover::default() };
    outlines.sort_by_key(|outline| outline.at);
    for outline in outlines {
        if !is_known(&control.ledger, &outline)? {
            request.witnesses.push(outline.witness());
            request.outline = Some(outline);
        }
    }
    if let Some(publisher) = &control.publisher {
        request.witnesses.extend(publisher.lost_entry(&control.ledger)?);
    }
    Ok((request, warning))
}

/// Commits what is learnt, and publishes nothing.
pub(crate) fn recover(control: &mut Control, loss: Loss, author: &Author) -> Result<Recovered> {
    control.ledger.catch_up()?;
    let (request, warning) = learn(control)?;
    if loss == Loss::IfSeen && request.witnesses.is_empty() {
        return Ok(Recovered::default());
    }
    let (entry, plan) = commit_only(control, Request::Recover(request), author)?;
    Ok(Recovered { entry, notes: plan.notes.into_iter().chain(warning).collect(), published: None })
}

/// Brings the site and the signed metadata up to date, which after a long time have expired.
pub(crate) fn publish_recovered(
    control: &mut Control,
    recovered: &mut Recovered,
    progress: &dyn Progress,
) -> Result<()> {
    // The stock feeds need no TUF key, and `status` says which is lacking.
    recovered.notes.extend(
        sign_if_stale_or_due(control).err().map(|cause| format!("/tuf/ is not signed anew: {cause}")),
    );
    recovered.published = publish_site(control, Depth::Files, progress)?;
    Ok(())
}

/// Goes on with the entries that the store has left.
pub fn go_on_after_loss(
    settings: &Settings,
    loss: Loss,
    author: &Author,
    clock: Clock,
    progress: &dyn Progress,
) -> Result<Recovered> {
    if loss == Loss::Assumed {
        drop_snapshots_ahead(&settings.store()?)?;
    }
    let mut control = Control::open(settings, clock)?;
    let mut recovered = recover(&mut control, loss, author)?;
    if recovered.entry.is_some() {
        publish_recovered(&mut control, &mut recovered, progress)?;
    }
    Ok(recovered)
}
