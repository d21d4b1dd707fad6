//! Listing, making and importing the keys of components.

use std::fs::File;
use std::path::Path;

use flotilla_compat::Name;
use flotilla_signing::{EdKey, ExtensionId, PublicKey, Silent, verify_crx};
use flotilla_workflows::plan::{Request, SetKey};
use flotilla_workflows::{Author, KeyStanding, Kind, Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::commit::Outcome;
use crate::control::Control;
use crate::keys::form::KeyForm;
use crate::keys::key::Key;
use crate::keys::keyring::TAURI_PASSWORD;
use crate::keys::maker::Maker;
use crate::keys::new_keys::NewKeys;
use crate::keys::source::MAX_KEY_BYTES;
use crate::stage::sign_again;
use crate::text::{read_text, unreadable};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct KeyList {
    pub keys: Vec<KeyInfo>,
    pub ledger_key: PublicKey,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct KeyInfo {
    pub component: Name,
    pub kind: Kind,
    pub public_key: PublicKey,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extension_id: Option<ExtensionId>,
    /// For a Tauri app, the `pubkey` of its config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tauri_pubkey: Option<String>,
    /// Whether the matching private key is at hand, and its standing lets it sign.
    pub can_sign: bool,
    #[serde(default)]
    pub standing: KeyStanding,
    /// Whether the private key is in an HSM.
    #[serde(default)]
    pub in_hsm: bool,
}

/// Whether a new key may take the place of the one in the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replace {
    Never,
    IfUnused,
}

pub fn list_keys(control: &Control) -> KeyList {
    let state = control.state();
    let keys = state.config().components.iter().filter_map(|(name, component)| {
        let key = state.key(name)?;
        let given = state.given_extension_id(name);
        let (extension_id, tauri_pubkey) = match KeyForm::of(component.kind) {
            KeyForm::Ed25519 => (None, None),
            KeyForm::Minisign => (None, Some(key.for_tauri())),
            KeyForm::Rsa => (Some(given.unwrap_or(key.extension_id())), None),
        };
        let standing = match given {
            Some(id) if id == key.extension_id() => KeyStanding::Proved,
            Some(_) => KeyStanding::Wrong,
            None => state.key_standing(name),
        };
        let held = control.keyring.signer(state, name).ok();
        let is_at_hand = held.as_ref().is_some_and(|key| match key {
            Key::InHsm(key) => key.look().is_ok(),
            Key::Ed(_) | Key::Crx(_) => true,
        });
        Some(KeyInfo {
            in_hsm: held.as_ref().is_some_and(Key::is_in_hsm),
            standing,
            component: name.clone(),
            kind: component.kind,
            public_key: key.clone(),
            extension_id,
            tauri_pubkey,
            can_sign: is_at_hand && standing.may_sign(),
        })
    });
    KeyList { keys: keys.collect(), ledger_key: state.ledger_key().clone() }
}

pub fn generate_key(
    control: &mut Control,
    name: &Name,
    replace: Replace,
    author: &Author,
) -> Result<Outcome> {
    let kind = control.state().config().component(name)?.kind;
    if replace == Replace::Never && control.state().key(name).is_some() {
        let problem = Problem::refused("key_exists", format!("{name} already has a key"));
        return Err(problem.hint("to make another before its first release, add --replace"));
    }
    // A key that is made in a device stays there, so a refusal comes first.
    let place = control.keyring.of_component(name, kind);
    if place.maker.is_for_hsm() && !kind.is_extension() {
        check_set_key(control, name, EdKey::generate()?.public(), author)?;
    }
    let key = place.maker.make()?;
    let outcome = set_key(control, name, key.public(), Some(key), author)?;
    Ok(Outcome { new_keys: NewKeys::of([place.source.file]), ..outcome })
}

/// Takes a key that other tools have put in the HSM.
pub fn import_hsm_key(control: &mut Control, name: &Name, label: &str, author: &Author) -> Result<Outcome> {
    let kind = control.state().config().component(name)?.kind;
    let key = control.keyring.of_component(name, kind).maker.labelled(label)?;
    set_key(control, name, key.public(), Some(key), author)
}

/// Takes a private key, or for an extension that is signed elsewhere, one of its CRX files.
pub fn import_key(control: &mut Control, name: &Name, path: &Path, author: &Author) -> Result<Outcome> {
    let kind = control.state().config().component(name)?.kind;
    let about_file = |problem: Problem| problem.about(path.display());
    let read = || read_text(path, MAX_KEY_BYTES).map(Zeroizing::new);
    let is_crx = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("crx"));
    let maker = control.keyring.of_component(name, kind).maker;
    let secret = match KeyForm::of(kind) {
        KeyForm::Rsa if is_crx => {
            let file = File::open(path).map_err(unreadable(path))?;
            let crx = verify_crx(file).map_err(|cause| about_file(cause.into()))?;
            return set_key(control, name, crx.key, None, author);
        }
        KeyForm::Rsa | KeyForm::Ed25519 => maker.read(&read()?),
        KeyForm::Minisign => import_minisign(&maker, &read()?),
    };
    let secret = secret.map_err(about_file)?;
    let doubt = check_is_private(control, path, &secret).map_err(about_file)?;
    // Read as a private key, a public one would not lead to a key that is known.
    let state = control.state();
    let is_known = state.key(name) == Some(&secret.public()) || state.proves(name, &secret.public());
    let mut outcome = set_key(control, name, secret.public(), Some(secret), author)?;
    outcome.plan.notes.extend(doubt.filter(|_| !is_known));
    Ok(outcome)
}

/// Refuses a public key where that can be told, and otherwise returns a warning if it may be one.
fn check_is_private(control: &Control, path: &Path, secret: &Key) -> Result<Option<String>> {
    let Key::Ed(key) = secret else { return Ok(None) };
    if !key.may_be_public() {
        return Ok(None);
    }
    let state = control.state();
    let mut known =
        state.config().components.keys().flat_map(|name| state.keys(name)).chain([state.ledger_key()]);
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named_so = name.split(|c: char| !c.is_alphabetic()).any(|word| word == "pub" || word == "pubkey")
        || name.contains("public");
    if is_named_so || known.any(|public| public.to_string() == *key.export()) {
        let problem = Problem::input("bad_key", "this is a public key, and signing takes the private one");
        return Err(problem.hint("for Sparkle, write that to a file with: generate_keys -x FILE"));
    }
    Ok(Some(format!(
        "{} may hold a public key, which looks just like a private one. If installed apps do not have {} as their key, import the private one",
        path.display(),
        key.public()
    )))
}

/// It takes a plain Ed25519 key too.
fn import_minisign(maker: &Maker, text: &str) -> Result<Key> {
    let password = Zeroizing::new(std::env::var(TAURI_PASSWORD).unwrap_or_default());
    match EdKey::import_minisign(text, &password) {
        Some(Ok(key)) => Ok(Key::Ed(key.into())),
        Some(Err(cause)) => Err(Problem::from(cause).hint(format!("its password goes in {TAURI_PASSWORD}"))),
        None => maker.read(text),
    }
}

/// No rule looks at a signature, so a refusal comes before the slow part.
fn check_set_key(control: &Control, name: &Name, key: PublicKey, author: &Author) -> Result<SetKey> {
    let mut request = SetKey::new(name.clone(), key);
    request.signed = request.outdated(control.state());
    let plan = control.plan(&Request::SetKey(request.clone()), author)?;
    plan.check()?;
    if !plan.events.is_empty() {
        control.keyring.require_ledger(control.state())?;
    }
    Ok(request)
}

fn set_key(
    control: &mut Control,
    name: &Name,
    public: PublicKey,
    private: Option<Key>,
    author: &Author,
) -> Result<Outcome> {
    let mut request = check_set_key(control, name, public.clone(), author)?;
    let place = control.keyring.of_component(name, control.state().config().component(name)?.kind);
    if let Some(given) = private {
        // Repeating the command must not put a second copy in the device.
        let is_usable = |held: &Key| held.is_in_hsm() && place.maker.is_for_hsm() && held.check().is_ok();
        let key = match place.find(&public).ok().flatten().filter(is_usable) {
            Some(inside) => inside,
            None => place.maker.take_in(given)?,
        };
        for (release, file) in request.signed.iter_mut().filter(|_| public.is_ed25519()) {
            sign_again(control, release, file, &key).map_err(|problem| problem.about(&release))?;
        }
        // Saved before the commit, so that the ledger never names a key that nobody holds.
        place.save(&key)?;
    }
    control.commit(Request::SetKey(request), Default::default(), author, &Silent)
}
