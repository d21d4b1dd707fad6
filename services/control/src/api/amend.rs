//! An amendment as it is asked for. Its notes are rendered and searched here, as a staging's are.

use std::collections::BTreeMap;

use flotilla_compat::ReleaseId;
use flotilla_workflows::plan::{self, Request};
use flotilla_workflows::{Notes, Problem, Result, Systems, TeamRole};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::changes::Action;
use crate::control::Control;
use crate::package::secrets::SecretFinder;
use crate::stage::notes::{NotesFile, NotesFormat, render_all};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Amend {
    pub release: ReleaseId,
    pub notes: Option<NotesFile>,
    /// By language tag. Those that are not given stay as they are.
    #[serde(default)]
    pub translations: BTreeMap<String, NotesFile>,
    pub critical: Option<bool>,
    /// Each like `macos=13.5`. The system may be left out for a release that has only one.
    #[serde(default)]
    pub min_os: Vec<String>,
    /// Each like `macos=15.1` or `macos >=15, <15.2`.
    #[serde(default)]
    pub exclude_os: Vec<Systems>,
    /// Drop the minimums and exclusions of earlier amendments.
    #[serde(default)]
    pub all_systems: bool,
}

impl Amend {
    pub fn new(release: ReleaseId) -> Self {
        Self {
            release,
            notes: None,
            translations: BTreeMap::new(),
            critical: None,
            min_os: Vec::new(),
            exclude_os: Vec::new(),
            all_systems: false,
        }
    }

    fn rendered_notes(&self, control: &Control) -> Result<Option<Notes>> {
        if self.notes.is_none() && self.translations.is_empty() {
            return Ok(None);
        }
        let finder = SecretFinder::new(control.state(), &control.keyring)?;
        let mut given = self.notes.iter().chain(self.translations.values());
        if let Some(found) = given.find_map(|notes| finder.in_text("notes", &notes.text)) {
            return Err(Problem::refused("secret_in_package", format!("the notes hold {}", found.what))
                .hint("take it out of them, since anyone can read them"));
        }
        let present = control.state().release(&self.release)?.notes.as_ref();
        let has_main =
            self.notes.is_some() || self.translations.keys().any(|tag| tag.eq_ignore_ascii_case("en"));
        let kept = present.filter(|_| !has_main);
        let stand_in = kept.map(|kept| NotesFile { format: NotesFormat::Html, text: kept.html.clone() });
        let notes =
            render_all(self.notes.as_ref().or(stand_in.as_ref()), &self.translations, &mut Vec::new())?;
        let notes =
            notes.ok_or_else(|| Problem::input("bad_input", "the notes are empty, or have only comments"))?;
        Ok(Some(match kept {
            Some(kept) => Notes { translations: notes.translations, ..kept.clone() },
            None => notes,
        }))
    }
}

impl Action for Amend {
    const NAME: &str = "amend";
    const ROLE: TeamRole = TeamRole::Manager;
    const SUMMARY: &str = "Change a release's notes, its urgency, or which systems are offered it";

    fn into_request(self, control: &Control) -> Result<Request> {
        let notes = self.rendered_notes(control)?;
        let mut exclude = self.exclude_os;
        for minimum in &self.min_os {
            exclude.push(Systems::below(minimum)?);
        }
        let Self { release, critical, all_systems, .. } = self;
        Ok(Request::Amend(plan::Amend { release, notes, critical, all_systems, exclude }))
    }
}
