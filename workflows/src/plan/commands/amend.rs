//! Changing how a release is offered: its notes, its urgency, and which systems get it.

use std::collections::BTreeSet;

use flotilla_compat::{Os, ReleaseId, listed};
use serde::{Deserialize, Serialize};

use super::intent::Intent;
use crate::ledger::{Event, State};
use crate::plan::review::issue::Issue;
use crate::problem::{Problem, Result};
use crate::release::{Exclusion, Notes, Release, Systems};

const MOST_EXCLUSIONS: usize = 32;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Amend {
    pub release: ReleaseId,
    /// Translations that these lack stay as they are.
    pub notes: Option<Notes>,
    pub critical: Option<bool>,
    /// Drop the exclusions so far, before those of this request are added.
    pub all_systems: bool,
    pub exclude: Vec<Systems>,
}

impl Amend {
    /// Whether it only keeps the release from more systems, as a halt would.
    pub(crate) fn only_excludes(&self) -> bool {
        self.notes.is_none() && self.critical.is_none() && !self.all_systems
    }
}

pub(super) fn intent(state: &State, request: &Amend) -> Result<Intent> {
    let release = state.release(&request.release)?;
    let id = &release.id;
    if request.only_excludes() && request.exclude.is_empty() {
        return Err(Problem::input("bad_input", format!("say what to change about {id}"))
            .hint("give new notes (--notes FILE), an urgency (--critical), or the systems that are to get it (--min-os VERSION, --exclude-os RANGE)"));
    }
    let mut amendment = release.amendment.clone();
    let mut edits = Vec::new();
    let notes = request.notes.as_ref().map(|notes| with_translations(notes, release));
    let notes = notes.filter(|notes| Some(notes) != release.notes.as_ref());
    if notes.is_some() {
        amendment.has_new_notes = true;
        edits.push("change its notes".to_owned());
    }
    if let Some(critical) = request.critical.filter(|critical| Some(*critical) != amendment.critical) {
        amendment.critical = Some(critical);
        edits.push(if critical { "make it critical" } else { "make it no longer critical" }.to_owned());
    }
    if request.all_systems {
        amendment.excluded.clear();
    }
    for systems in &request.exclude {
        let exclusion = exclusion(state, release, systems).map_err(|problem| problem.in_field("exclude"))?;
        if !amendment.excluded.contains(&exclusion) {
            amendment.excluded.push(exclusion);
        }
    }
    if amendment.excluded.len() > MOST_EXCLUSIONS {
        return Err(Problem::input(
            "too_large",
            format!("a release can have at most {MOST_EXCLUSIONS} exclusions"),
        )
        .hint("add --all-systems, and give fewer and wider ranges"));
    }
    let old = &release.amendment.excluded;
    let lifted = listed(old.iter().filter(|one| !amendment.excluded.contains(one)));
    edits.extend((!lifted.is_empty()).then(|| format!("offer it to {lifted} again")));
    let added = listed(amendment.excluded.iter().filter(|one| !old.contains(one)));
    edits.extend((!added.is_empty()).then(|| format!("keep it from {added}")));
    if edits.is_empty() {
        return Ok(Intent::new("amend", format!("amend {id}")));
    }

    let mut intent = Intent::new("amend", format!("amend {id}: {}", edits.join("; ")));
    if !release.is_available() {
        intent.findings.add(None, Issue::Unavailable { release: id.clone() });
    }
    if let Some((given, whole)) = request.notes.as_ref().zip(notes.as_ref()) {
        let kept = listed(whole.translations.keys().filter(|tag| !given.translations.contains_key(*tag)));
        intent.notes.extend((!kept.is_empty()).then(|| {
            format!("its notes in {kept} stay as they are; to change one, add --notes LANGUAGE=FILE")
        }));
    }
    intent.events.extend(notes.map(|notes| Event::NotesSet { release: id.clone(), notes }));
    intent.events.push(Event::Amended { release: id.clone(), amendment });
    Ok(intent)
}

fn with_translations(notes: &Notes, release: &Release) -> Notes {
    let mut translations = release.notes.as_ref().map(|old| old.translations.clone()).unwrap_or_default();
    translations.extend(notes.translations.clone());
    Notes { translations, ..notes.clone() }
}

fn exclusion(state: &State, release: &Release, systems: &Systems) -> Result<Exclusion> {
    let id = &release.id;
    let declared = &state.config().component(&id.component)?.platforms;
    let shipped = declared.iter().filter(|platform| release.payload(**platform).is_some());
    let shipped = BTreeSet::from_iter(shipped.map(|platform| platform.os()));
    let os = match (systems.os, &Vec::from_iter(&shipped)[..]) {
        (Some(os), _) if shipped.contains(&os) => os,
        (Some(os), _) => {
            return Err(Problem::input("unknown_platform", format!("{id} has no file for {os}"))
                .hint(format!("it is for {}", listed(&shipped))));
        }
        (None, [only]) => **only,
        (None, _) => {
            let message =
                format!("{id} is for {}, and each numbers its versions in its own way", listed(&shipped));
            return Err(Problem::input("bad_input", message).hint("name the system first, like macos=15.1"));
        }
    };
    let versions = systems.versions.clone();
    let is_windows_11 = |bound: flotilla_compat::Version| bound.numbers()[0] > 10;
    let lowest_bound = versions.minimum().or(versions.limit());
    if os == Os::Windows && lowest_bound.is_some_and(is_windows_11) {
        return Err(Problem::input(
            "bad_input",
            "Windows 11 tells programs that it is 10.0, with a build from 22000 up",
        )
        .hint("give the build, like --min-os windows=10.0.22000 or --exclude-os windows=10.0.26100"));
    }
    Ok(Exclusion { os, versions })
}
