//! The checks of the store, and of what it says about the rest.

use flotilla_compat::{counted, listed};
use flotilla_store::{BackupNote, TickNote};
use jiff::SignedDuration;

use super::finding::{Findings, Severity};
use crate::config::settings::Settings;
use crate::control::Control;
use crate::identity::sign_on::check_provider;
use crate::keys::inventory::key_digests;
use crate::reports::status::Status;
use crate::setup::places;
use crate::upkeep::webhook;

pub(super) const STORE_FIX: &str = "check store in the config, and this machine's credentials and rights";
const BACK_UP: &str = "where the keys are, run: flotilla backup ~/";
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Longer than a tick from cron, or a receiver's pause, would explain.
const WEBHOOK_LAG: SignedDuration = SignedDuration::from_mins(30);
/// Whatever has done the timed work so long after an entry has tried to deliver it.
const WEBHOOK_TRIES: SignedDuration = SignedDuration::from_secs(15);

pub(super) fn config(control: &Control) -> Findings {
    let mut found = Findings::of("config");
    // An admin plane read the file when it started.
    match Settings::load(&control.settings.file).and_then(|settings| settings.config().cloned()) {
        Ok(config) if config == *control.state().config() => {}
        Ok(_) => found.add(
            Severity::Warning,
            "the config file on the machine that checks differs from the config in the ledger",
            "copy the applied file over it; or if it is the newer, on that machine run: flotilla apply",
        ),
        Err(mistake) => found.problem(&mistake, "correct the file"),
    }
    if control.settings.ledger_key.is_none() {
        found.add(Severity::Warning, "the config does not pin the ledger's key", "run: flotilla init");
    }
    for warning in places::warnings(&control.settings) {
        found.sentence(Severity::Warning, &warning, "move it");
    }
    found.or_ok("the file agrees with the ledger")
}

pub(super) fn store(control: &Control) -> Findings {
    let mut found = Findings::of("store");
    let store = control.ledger.store();
    let checked = control
        .ledger
        .check_not_sealed()
        .and_then(|()| control.ledger.clone().catch_up())
        .and_then(|()| store.prepare_to_write())
        .and_then(|()| store.time());
    if let Err(problem) = checked {
        found.problem(&problem, STORE_FIX);
    }
    found.or_ok(format!("{store} holds {} entries, and takes writes", control.state().seq()))
}

pub(super) fn clock(control: &Control) -> Findings {
    let mut found = Findings::of("clock");
    if let Err(problem) = control.check_clock() {
        found.problem(&problem, "set the clock");
    } else if let Err(problem) = control.ledger.store().time() {
        found.add(Severity::Warning, problem.about("the store does not tell its time"), STORE_FIX);
    }
    match control.ledger.store().is_remote() {
        true => found.or_ok("it agrees with the bucket's"),
        false => found.or_ok("it agrees with the folder's, which proves little if that is on this machine"),
    }
}

pub(super) fn expiries(control: &Control, status: &Status) -> Findings {
    let mut found = Findings::of("expiries");
    let now = control.now();
    for expiry in &status.expiries {
        if let Some(warning) = &expiry.warning {
            found.sentence(
                if expiry.at <= now { Severity::Fault } else { Severity::Warning },
                warning,
                "renew it",
            );
        }
    }
    let tokens = control.state().tokens().filter(|token| token.vouched.is_none() && token.check(now).is_ok());
    let expiring = listed(tokens.filter(|token| token.expires_at < now + WEEK).map(|token| &token.name));
    if !expiring.is_empty() {
        let message = format!("these tokens expire within a week: {expiring}");
        found.add(
            Severity::Warning,
            message,
            "for each that is still needed, issue another with flotilla token create",
        );
    }
    match status.expiries.iter().min_by_key(|expiry| expiry.at) {
        Some(next) => found.or_ok(format!("the next is {}, at {:.0}", next.what, next.at)),
        None => found.or_ok("nothing expires"),
    }
}

pub(super) fn timed_work(status: &Status) -> Findings {
    let mut found = Findings::of("upkeep");
    let faults = [&status.site_problem, &status.signing_problem, &status.ticking_problem];
    for sentence in faults.into_iter().flatten() {
        found.sentence(Severity::Fault, sentence, "run: flotilla publish");
    }
    if let Some(sentence) = &status.counts_problem {
        found.sentence(
            Severity::Warning,
            sentence,
            "let the replicas read and write under fleet/ in the store",
        );
    }
    found.or_ok("nothing lags behind the ledger")
}

pub(super) fn backup(control: &Control) -> Findings {
    let mut found = Findings::of("backup");
    let state = control.state();
    match BackupNote::read(control.ledger.store()) {
        Err(problem) => found.problem(&problem, STORE_FIX),
        // Each clone has notes of its own, and git holds all but the keys.
        Ok(None) if control.settings.store_is_in_git => {
            found.add(Severity::Warning, "no backup of the keys is known in this clone", BACK_UP);
        }
        Ok(None) => {
            found.add(Severity::Warning, "no backup is known, and lost keys cannot be made again", BACK_UP)
        }
        Ok(Some(last)) if !last.keys.is_superset(&key_digests(state)) => {
            found.add(
                Severity::Fault,
                format!("keys have changed since the last backup, at {:.0}", last.at),
                BACK_UP,
            );
        }
        Ok(Some(last)) => {
            let since = state.seq().saturating_sub(last.entry);
            let is_old = since > 0 && last.at + WEEK < control.now();
            let message = format!("the last was made at {:.0}, {} ago", last.at, counted(since, "change"));
            found.add(if is_old { Severity::Warning } else { Severity::Ok }, message, BACK_UP);
        }
    }
    found
}

pub(super) fn sign_on(control: &Control) -> Findings {
    let mut found = Findings::of("sign-on");
    if let Some(sign_on) = &control.state().config().sign_on {
        match check_provider(control) {
            Ok(()) => found.ok(format!("{} answers, and does not refuse the client", sign_on.issuer)),
            Err(problem) => found.problem(&problem, "check [sign_on] in the config"),
        }
    }
    found
}

pub(super) fn webhooks(control: &Control) -> Findings {
    let mut found = Findings::of("webhooks");
    // A mistake in the file is the config check's to report.
    if control.settings.webhooks.is_empty() || control.settings.config().is_err() {
        return found;
    }
    let hooks =
        webhook::webhooks(control).inspect_err(|problem| found.problem(problem, "correct it in the config"));
    let last_tick = TickNote::read(control.ledger.store()).ok().flatten().map(|note| note.at);
    let is_late = |since| since + WEBHOOK_LAG < control.now() || last_tick > Some(since + WEBHOOK_TRIES);
    for hook in hooks.into_iter().flatten() {
        match hook.waiting_since(control) {
            Ok(Some(since)) if is_late(since) => found.add(
                Severity::Warning,
                format!("{} has been told of no entry since {since:.0}", hook.name),
                "read the admin plane's log for what its receiver answers; with no plane, run: flotilla tick",
            ),
            Ok(_) => {}
            Err(problem) => found.problem(&problem, STORE_FIX),
        }
    }
    found.or_ok("none lags behind")
}
