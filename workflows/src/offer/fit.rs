//! Whether a release fits what a client says that it runs.

use std::collections::BTreeMap;

use flotilla_compat::{Name, Part, Rule, Set, Version, Violation};

use super::Client;
use crate::channel::Catalogue;
use crate::release::Release;

/// A rule that taking `release` would break, as far as the client has told us.
///
/// What it has not mentioned is assumed to be fine, and what is already broken does not count.
pub(crate) fn misfit(catalogue: &Catalogue, client: &Client, release: &Release) -> Option<Violation> {
    if client.have.keys().all(|name| *name == release.id.component) {
        return None;
    }

    let replaced = |part: &Part| release.part().supplies(part.name).is_some();
    let after = certain_violations(
        catalogue,
        running(catalogue, &client.have).filter(|part| !replaced(part)).chain([release.part()]).collect(),
    );
    if after.is_empty() {
        return None;
    }
    let before = broken_rules(catalogue, &client.have);
    after.into_iter().find(|violation| !before.contains(violation))
}

/// The rules that a client breaks for certain with what it says it runs.
pub(crate) fn broken_rules(catalogue: &Catalogue, have: &BTreeMap<Name, Version>) -> Vec<Violation> {
    certain_violations(catalogue, running(catalogue, have).collect())
}

fn running<'a>(
    catalogue: &'a Catalogue,
    have: &'a BTreeMap<Name, Version>,
) -> impl Iterator<Item = Part<'a>> {
    have.iter().map(|(name, version)| catalogue.part(name, version).unwrap_or(Part::reported(name, version)))
}

fn certain_violations<'a>(catalogue: &'a Catalogue, parts: Vec<Part<'a>>) -> Vec<Violation> {
    let set = Set::running(parts.iter().copied(), |name, version| catalogue.part(name, version));
    let mut violations = set.violations(&catalogue.bad);
    violations.retain(|violation| match &violation.rule {
        // A missing capability is certain only if we know the release of everything that could give it.
        Rule::Requires(required) if violation.found.is_empty() => {
            let is_known =
                |name| set.get(name).is_some_and(|part| catalogue.part(part.name, part.version).is_some());
            let mut suppliers = catalogue.suppliers(&required.name).peekable();
            suppliers.peek().is_some() && suppliers.all(|(name, _)| is_known(name))
        }
        // Nothing newer than what is too new already would do either.
        Rule::Requires(required)
            if set.get(&required.name).is_some_and(|part| required.range.ends_below(part.seen_as)) =>
        {
            parts.iter().any(|part| *part.name == violation.release.component)
        }
        // Of a component known only from a bundle, the client may well run something newer.
        _ => violation
            .found
            .iter()
            .chain([&violation.release])
            .all(|id| parts.iter().any(|part| *part.name == id.component)),
    });
    violations
}
