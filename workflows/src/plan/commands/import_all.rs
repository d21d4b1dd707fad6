//! Taking over every feed of an old host, in one entry.

use std::collections::{BTreeMap, BTreeSet};

use flotilla_compat::{counted, listed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::import::{self, Import};
use super::intent::Intent;
use crate::ledger::Event;
use crate::plan::world::World;
use crate::problem::Result;
use crate::release::File;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ImportAll {
    pub feeds: Vec<OldFeed>,
    /// Why skew is acceptable.
    pub accept_skew: Option<String>,
    /// What the feeds hold, by channel. Whoever reads them fills it in.
    #[schemars(skip)]
    pub imports: Vec<Import>,
    /// As for one import.
    #[serde(skip)]
    pub fetched: BTreeMap<String, File>,
}

/// What the old host answered at one of the config's own paths.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OldFeed {
    pub path: String,
    /// Where it was read, which its relative URLs start from.
    pub url: String,
    pub document: String,
}

pub(super) fn intent(world: World, request: &ImportAll) -> Result<Intent> {
    let mut intent = Intent::new("import", String::new());
    let mut state = world.state.clone();
    for one in &request.imports {
        let mut part = import::take(World { state: &state, ..world }, one, &request.fetched)?;
        state = state.with(&part.events, world.now)?;
        intent.notes.append(&mut part.notes);
        intent.absorb(part);
    }
    let mut seen = BTreeSet::new();
    intent.notes.retain(|note| seen.insert(note.clone()));
    import::remark(&mut intent, &state);

    let count = |is_meant: fn(&Event) -> bool| intent.events.iter().filter(|event| is_meant(event)).count();
    let releases = count(|event| matches!(event, Event::ReleaseCreated { .. }));
    let fetched = count(|event| matches!(event, Event::FileFetched { .. }));
    let parts = [
        (releases, counted(releases, "release")),
        (fetched, format!("the contents of {}", counted(fetched, "file"))),
    ];
    let what = match listed(parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, part)| part)) {
        what if what.is_empty() => "no new release".to_owned(),
        what => what,
    };
    intent.summary = format!("import {what} from {}", counted(request.feeds.len(), "feed"));
    Ok(intent)
}
