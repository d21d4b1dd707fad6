//! The check that each private key is here, signs, and is kept as the config means it to be.

use std::collections::BTreeSet;

use flotilla_compat::listed;
use flotilla_signing::Digest;

use super::finding::{Findings, Severity};
use crate::control::Control;
use crate::keys::inventory::Held;
use crate::reports::status::Status;

pub(super) fn keys(control: &Control, status: &Status) -> Findings {
    let mut found = Findings::of("keys");
    for missing in status.missing_keys.iter().filter(|missing| missing.is_needed) {
        let fix = "put it in the key folder, or restore it from a backup";
        found.add(Severity::Fault, &missing.message, fix);
    }
    if let Some(sentence) = &status.key_problem {
        found.sentence(Severity::Fault, sentence, "import the key that installed clients trust");
    }
    let held = control.keyring.held(control.state());
    let held = held.inspect_err(|problem| found.problem(problem, "restore that file from a backup"));
    let held = held.unwrap_or_default();
    check_signing(&held, &mut found);

    let movable =
        control.keyring.outside_hsm(control.state()).unwrap_or_default().into_iter().map(|one| one.name);
    let copies = control.keyring.copies_of_hsm_keys(control.state()).unwrap_or_default();
    let outside = listed(movable.chain(copies.iter().map(|(file, ..)| file.display().to_string())));
    if !outside.is_empty() {
        // Another product, or an earlier move, may have left its keys in such a folder.
        let fingerprint = Digest::of(control.state().ledger_key().as_bytes());
        found.add(
            Severity::Warning,
            format!("the config wants these keys only in the HSM, and they are on this disk: {outside}"),
            format!("run: flotilla hsm move --old-keys ~/flotilla-old-keys-{fingerprint:.8}"),
        );
    }
    #[cfg(unix)]
    check_modes(control, &mut found);
    let in_hsm = held.iter().filter(|one| one.key.is_in_hsm()).count();
    let place = if in_hsm > 0 { format!(", {in_hsm} of them in the HSM") } else { String::new() };
    let elsewhere = listed(status.missing_keys.iter().map(|missing| &missing.key));
    match elsewhere.is_empty() {
        true => found.or_ok(format!("all {} keys sign{place}", held.len())),
        false => found.or_ok(format!(
            "{} keys sign{place}; {elsewhere} is not here, which is fine only if you keep it elsewhere",
            held.len()
        )),
    }
}

/// A device that is down fails all its keys alike, and is named once.
fn check_signing(held: &[Held], found: &mut Findings) {
    let failures = Vec::from_iter(held.iter().filter_map(|one| Some((&one.name, one.key.check().err()?))));
    for alike in failures.chunk_by(|(_, a), (_, b)| a == b) {
        let names = listed(BTreeSet::from_iter(alike.iter().map(|(name, _)| name)));
        found.problem(&alike[0].1.clone().about(format!("{names} cannot sign")), "restore it from a backup");
    }
}

#[cfg(unix)]
fn check_modes(control: &Control, found: &mut Findings) {
    use std::os::unix::fs::PermissionsExt;

    use crate::keys::source::holds_reference;

    let is_open =
        |path: &std::path::Path| path.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o077 != 0);
    let folder = &control.settings.keys;
    let files = control.keyring.signing_key_files();
    let quoted =
        |path: &std::path::Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    if let Some(pin) = control.keyring.hsm.as_ref().and_then(|hsm| hsm.pin_file()).filter(|pin| is_open(pin))
    {
        let message = format!("other users of this machine may be able to read the PIN in {}", pin.display());
        found.add(Severity::Warning, message, format!("run: chmod go= {}", quoted(pin)));
    }
    if is_open(folder) && files.iter().any(|file| is_open(file) && !holds_reference(file)) {
        let message = format!("other users of this machine can read private keys in {}", folder.display());
        found.add(Severity::Fault, message, format!("run: chmod -R go= {}", quoted(folder)));
    }
}
