//! What each command says to a person.

use flotilla_compat::listed;
use flotilla_install::{Confirmation, Fault, Installed, Outcome, Status, Verification};

fn release(installed: &Installed) -> String {
    format!("{}@{}", installed.name, installed.version)
}

fn rows(components: &[Installed]) -> impl Iterator<Item = String> {
    let width = components.iter().map(|installed| release(installed).len()).max().unwrap_or(0);
    components.iter().map(move |installed| {
        let place = match &installed.path {
            Some(path) => path.display().to_string(),
            None => "inside another component".to_owned(),
        };
        format!("  {:width$}  {place}", release(installed))
    })
}

pub(crate) fn outcome(outcome: &Outcome, when_unchanged: &str) -> String {
    let mut lines = Vec::from_iter(outcome.notes.iter().map(|note| format!("note: {note}")));
    lines.push(String::from(match outcome {
        Outcome { changed: true, .. } => "Switched to a new set:",
        Outcome { waiting: true, .. } => "Downloaded. The next start of run, or apply, makes this change:",
        _ if outcome.changes.is_empty() => when_unchanged,
        _ => "Dry run. This would change:",
    }));
    for change in &outcome.changes {
        let [from, to] = [&change.from, &change.to]
            .map(|version| version.as_ref().map_or("none", |version| version.as_str()));
        let urgency = if change.critical { " (critical)" } else { "" };
        lines.push(format!("  {} {from} -> {to}{urgency}", change.name));
    }
    for left in &outcome.left_behind {
        lines.push(format!(
            "note: what the installer did not install is no longer under current, but in {left}"
        ));
    }
    for kept in &outcome.kept {
        lines.push(format!("note: what the installer did not install is kept in {kept}"));
    }
    lines.join("\n")
}

pub(crate) fn status(status: &Status) -> String {
    let mut lines = vec![format!("{} on {}, from {}", status.channel, status.platform, status.base_url)];
    let installed = if status.confirmed { "Installed, and confirmed:" } else { "Installed:" };
    for (title, set) in [
        (installed, &status.components),
        ("A rollback returns to:", &status.previous),
        ("Downloaded for the next start:", &status.waiting),
    ] {
        if !set.is_empty() {
            lines.push(title.to_owned());
            lines.extend(rows(set));
        }
    }
    lines.extend(status.bad.iter().map(|id| format!("Passed over: {id}")));
    lines.extend(status.kept.iter().map(|folder| format!("Kept for you: {}", folder.display())));
    lines.join("\n")
}

pub(crate) fn confirmation(confirmation: &Confirmation) -> String {
    let set = listed(confirmation.components.iter().map(release));
    let said = if confirmation.changed { "Confirmed" } else { "Already confirmed" };
    match confirmation.current {
        true => format!("{said}: {set}"),
        false => format!(
            "{said}: {set}\nnote: that is the set which the caller runs from; a later one is installed"
        ),
    }
}

pub(crate) fn fault(fault: &Fault) -> String {
    format!("{}: {}", fault.path.display(), fault.damage)
}

pub(crate) fn verification(verification: &Verification) -> String {
    if verification.repaired.is_empty() {
        return "Every installed file is as it was installed.".to_owned();
    }
    let mut lines = vec!["Restored:".to_owned()];
    lines.extend(verification.repaired.iter().map(|repaired| format!("  {}", fault(repaired))));
    lines.extend(verification.kept.iter().map(|kept| format!("note: what had changed is kept in {kept}")));
    lines.join("\n")
}
