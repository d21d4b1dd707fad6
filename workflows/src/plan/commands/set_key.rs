//! Giving a component another key, in place of one that no client depends on.

use flotilla_compat::{Name, ReleaseId, listed_briefly};
use flotilla_signing::PublicKey;
use serde::{Deserialize, Serialize};

use super::configure::check_extension_ids;
use super::intent::Intent;
use crate::ledger::{Event, State};
use crate::problem::{Problem, Result};
use crate::release::{File, Release};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetKey {
    pub component: Name,
    pub key: PublicKey,
    /// The files of [`SetKey::outdated`], signed with the new key. Whoever holds that fills it in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signed: Vec<(ReleaseId, File)>,
    /// For a rotation, the earlier keys that nobody has any more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<PublicKey>,
}

impl SetKey {
    pub fn new(component: Name, key: PublicKey) -> Self {
        Self { component, key, signed: Vec::new(), lost: Vec::new() }
    }

    /// The stored files that the replaced key has signed.
    pub fn outdated(&self, state: &State) -> Vec<(ReleaseId, File)> {
        let is_replaced = state.key(&self.component) != Some(&self.key);
        let is_outdated = |(id, file): &(&ReleaseId, &File)| {
            is_replaced
                && id.component == self.component
                && file.outside.is_none()
                && file.signature.is_some()
        };
        state.checked_files().filter(is_outdated).map(|(id, file)| (id.clone(), file.clone())).collect()
    }
}

pub(super) fn intent(state: &State, request: &SetKey) -> Result<Intent> {
    let SetKey { component: name, key, signed, .. } = request;
    let is_extension = state.config().component(name)?.kind.is_extension();
    let mut intent = Intent::new("keys", format!("set the key of {name}"));
    let is_staged = |release: &&Release| release.files.iter().any(|file| file.outside.is_none());
    let own = Vec::from_iter(state.releases(name).map(AsRef::as_ref).filter(is_staged));
    if let Some(problem) = why_wrong(state, name, key) {
        intent.refuse(problem);
    } else if state.key(name) != Some(key) {
        why_in_use(state, request, &own, is_extension).into_iter().for_each(|problem| intent.refuse(problem));
        intent.events.push(Event::KeySet { component: name.clone(), key: key.clone() });
        let references =
            |files: &[(ReleaseId, File)]| Vec::from_iter(files.iter().map(|(_, file)| file.reference()));
        if references(signed) != references(&request.outdated(state)) {
            let problem =
                Problem::refused("plan_changed", format!("a release of {name} was staged meanwhile"));
            intent.refuse(problem.hint("run the command again"));
        }
        let amended = signed.iter().cloned().map(|(release, file)| Event::FileAmended { release, file });
        intent.events.extend(amended);
        intent.notes.extend(remarks(state, &own));
    }
    check_extension_ids(&mut intent, state.config(), |other| {
        if other == name { Some(key) } else { state.key(other) }
    });
    Ok(intent)
}

fn why_wrong(state: &State, name: &Name, key: &PublicKey) -> Option<Problem> {
    let refusal = |message: String| {
        Some(Problem::refused("wrong_key", message).hint("import the key that its packages are signed with"))
    };
    if let Some(id) = state.given_extension_id(name).filter(|id| *id != key.extension_id()) {
        return refusal(format!("that is the key of extension {}, but {name} is {id}", key.extension_id()));
    }
    let is_known = state.keys(name).count() > 1 && state.key(name) == Some(key);
    state.declared_key(name).filter(|declared| !is_known && !key.is_written_as(declared))?;
    refusal(format!("that key is {key}, which is not the public_key in the config of {name}"))
}

fn why_in_use(state: &State, request: &SetKey, own: &[&Release], is_extension: bool) -> Option<Problem> {
    let SetKey { component: name, key, .. } = request;
    let rotate = format!("to move clients to a new key, see: flotilla keys rotate {name} --dry-run");
    let refusal = |why: &str| Problem::refused("key_in_use", format!("{name} {why}"));
    let was_offered = own.iter().any(|release| state.was_shown(&release.id));
    if state.has_verified_import(name) || state.keys(name).count() > 1 {
        return Some(refusal("has a key that installed clients are known to trust").hint(rotate));
    }
    if was_offered && is_extension {
        let why =
            "has offered releases signed by its present key, and another key would make it another extension";
        return Some(refusal(why).hint(rotate));
    }
    if was_offered && !state.proves(name, key) {
        let hint = format!(
            "if installed clients trust the other key, add public_key = \"{key}\" under [components.{name}], run `flotilla apply`, and import it again; {rotate}"
        );
        return Some(
            refusal("has offered releases signed by its present key, which clients may trust").hint(hint),
        );
    }
    let holds_key =
        |release: &&&Release| is_extension || release.files.iter().any(|file| file.details.holds_key);
    let bound =
        own.iter().rev().filter(holds_key).map(|release| &release.id).filter(|id| !state.was_shown(id));
    let discards = Vec::from_iter(bound.map(|id| vec!["discard".to_owned(), id.to_string()]));
    (!discards.is_empty()).then(|| {
        refusal("has staged releases with its present key inside them").advise("first run", discards)
    })
}

fn remarks(state: &State, own: &[&Release]) -> Vec<String> {
    let named = |is_meant: &dyn Fn(&Release) -> bool| {
        let ids = own.iter().filter(|release| is_meant(release)).map(|release| &release.id);
        Some(listed_briefly(ids)).filter(|ids| !ids.is_empty())
    };
    let signed =
        named(&|release| !release.expired).map(|ids| format!("signed again with the new key: {ids}"));
    let offered = named(&|release| state.was_shown(&release.id)).map(|ids| {
        format!("an install of {ids} that was built with the replaced key takes no further update, and must be installed anew")
    });
    signed.into_iter().chain(offered).collect()
}
