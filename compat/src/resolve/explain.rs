//! Why there is no answer, in a sentence.

use std::collections::BTreeSet;

use super::needs::{Needs, Why};
use super::picks::Pick;
use super::solver::Cause;
use super::{Source, Unresolved};
use crate::set::Rule;
use crate::text::listed_briefly;

/// More clauses than this would not be read.
const MAX_CLAUSES: usize = 6;

pub(super) fn conflict(needs: &Needs, causes: &[Cause]) -> Unresolved {
    let mut terms: Vec<(usize, &Why, BTreeSet<Pick>)> = Vec::new();
    for (component, pick, why) in causes {
        match terms.iter_mut().find(|(c, known, _)| c == component && *known == why) {
            Some((.., picks)) => drop(picks.insert(*pick)),
            None => terms.push((*component, why, [*pick].into())),
        }
    }
    // The lowest release asks for the least, so its term is the one most worth acting on.
    terms.sort_by_key(|(component, _, picks)| (picks.first().copied(), *component));
    let hidden = terms.len().saturating_sub(MAX_CLAUSES);
    terms.truncate(MAX_CLAUSES);

    let mut clauses: Vec<String> =
        terms.iter().filter_map(|(c, why, picks)| clause(needs, *c, why, picks)).collect();
    clauses.extend((hidden > 0).then(|| format!("{hidden} more terms stand in the way")));
    let mut involved = BTreeSet::new();
    let mut facts = BTreeSet::new();
    for (component, why, _) in &terms {
        involved.insert(*component);
        let name = match why {
            Why::Rule(Rule::Requires(constraint) | Rule::Conflicts(constraint)) => &constraint.name,
            Why::Rule(Rule::KnownBad(pair)) => &pair.with.component,
            Why::Bundles(inner) => &inner.component,
            Why::OnlyBundled | Why::UpgradeFrom(_) => continue,
        };
        let suppliers = needs.suppliers(name);
        facts.extend(suppliers.is_empty().then(|| format!("no {name} is offered")));
        involved.extend(suppliers);
    }
    facts.extend(involved.into_iter().filter_map(|component| availability(needs, component)));

    let remedy = terms.iter().find_map(|(c, why, _)| match (why, needs.candidate(*c, 1)?.part.name) {
        (Why::UpgradeFrom(range), name) => {
            Some(format!("promote or resume a release of {name} in {range}, as a stepping stone"))
        }
        _ => None,
    });
    let remedy = remedy.or_else(|| match terms.first()? {
        (c, Why::Rule(Rule::Requires(required)), _) => Some(format!(
            "promote or resume a release that gives {required}, or a newer {} that can do without",
            needs.candidate(*c, 1)?.part.name
        )),
        _ => None,
    });
    Unresolved::Conflict {
        why: format!(
            "{}; but {}",
            clauses.join(", and "),
            facts.into_iter().collect::<Vec<_>>().join(", and ")
        ),
        remedy: remedy.unwrap_or_else(|| {
            "promote a newer release of one of these, which works with the others".to_owned()
        }),
    }
}

fn clause(needs: &Needs, component: usize, why: &Why, picks: &BTreeSet<Pick>) -> Option<String> {
    let name = needs.candidate(component, 1)?.part.name;
    let versions = listed_briefly(
        picks.iter().filter_map(|pick| needs.candidate(component, *pick)).map(|c| c.part.version),
    );
    let subject =
        if picks.len() == 1 { format!("{name}@{versions}") } else { format!("each of {name} {versions}") };
    Some(match why {
        Why::Rule(rule) => format!("{subject} {rule}"),
        Why::Bundles(inner) => format!("{subject} bundles {inner}"),
        Why::OnlyBundled => format!("{subject} comes only inside another release"),
        Why::UpgradeFrom(range) => format!("{subject} upgrades only from {range}"),
    })
}

fn availability(needs: &Needs, component: usize) -> Option<String> {
    let choices = &needs.components[component];
    let name = choices.first()?.part.name;
    let versions =
        |source| listed_briefly(choices.iter().filter(|c| c.source == source).map(|c| c.part.version));
    Some(match (versions(Source::Installed).as_str(), versions(Source::Offered).as_str()) {
        ("", "") => format!("{name} is not offered by itself"),
        ("", offered) => format!("{name} is offered only at {offered}"),
        (installed, "") => format!("{name}@{installed} is installed with nothing newer on offer"),
        (installed, offered) => format!("{name}@{installed} is installed and can move only to {offered}"),
    })
}
