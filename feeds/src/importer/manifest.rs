//! Reading and importing Chromium's update manifest.

use std::collections::BTreeSet;

use flotilla_compat::{Comparator, Name, ReleaseId, Target, Version, listed};
use flotilla_signing::ExtensionId;
use flotilla_workflows::plan::Imported;
use flotilla_workflows::{File, Outside, Problem, Result, State};
use roxmltree::Node;

use super::{Oddities, outside_file};

/// An `updatecheck` that Chromium would act on.
pub(super) struct Check {
    pub(super) id: ExtensionId,
    pub(super) version: Version,
    pub(super) file: File,
}

fn version(text: &str) -> Option<Version> {
    text.parse().ok().filter(|_| Comparator::Chromium.reads(text))
}

fn check(app: Node, node: Node) -> Result<Check, &'static str> {
    let id =
        app.attribute("appid").and_then(|id| id.parse().ok()).ok_or("its appid is not an extension id")?;
    let url = node
        .attribute("codebase")
        .filter(|url| url.parse().is_ok_and(|url| flotilla_workflows::is_web(&url)))
        .ok_or("its codebase is not an http(s) URL")?;
    let mut outside = Outside::at(url.to_owned());
    outside.extension_id = Some(id);
    let mut file = outside_file(Target::Any, outside, node.attribute("size"))
        .map_err(|_| "its codebase names no file")?;
    file.sha256 = node.attribute("hash_sha256").and_then(|hash| hash.parse().ok()).unwrap_or(file.sha256);
    file.details.min_chromium = node
        .attribute("prodversionmin")
        .map(|text| version(text).ok_or("its prodversionmin is not a version"))
        .transpose()?;
    Ok(Check {
        id,
        version: node
            .attribute("version")
            .and_then(version)
            .ok_or("its version is not one to four numbers")?,
        file,
    })
}

pub(super) fn read(root: Node, odd: &mut Oddities) -> Vec<Check> {
    if root.tag_name().namespace() != Some("http://www.google.com/update2/response")
        || root.attribute("protocol") != Some("2.0")
    {
        odd.add("gupdate lacks its namespace or protocol=\"2.0\", which Chromium needs", "");
    }
    let mut checks = Vec::new();
    let mut seen = BTreeSet::new();
    for app in root.children().filter(|node| {
        node.has_tag_name("app") && node.attribute("status").is_none_or(|status| status == "ok")
    }) {
        let label = format!("{:.40}", app.attribute("appid").unwrap_or("an app"));
        let node = app
            .children()
            .find(|node| node.has_tag_name("updatecheck"))
            .filter(|node| node.attribute("status") != Some("noupdate"));
        match node.map(|node| check(app, node)) {
            Some(Ok(check)) if seen.insert((check.id, check.version.clone())) => checks.push(check),
            Some(Ok(_)) => odd.add("a version repeats, and Chromium takes the first", label),
            Some(Err(why)) => odd.add(format!("Chromium skips an entry, as {why}"), label),
            None => odd.add("no update is offered", label),
        }
    }
    checks
}

pub(super) fn files(
    checks: &[Check],
    state: &State,
    named: Option<&Name>,
    odd: &mut Oddities,
) -> Result<Vec<Imported>> {
    let extensions = Vec::from_iter(
        state
            .config()
            .components
            .iter()
            .filter(|(_, component)| component.kind.is_extension())
            .map(|(name, _)| name),
    );
    let id_of = |name| state.given_extension_id(name).or(state.key(name).map(|key| key.extension_id()));
    let ids = BTreeSet::from_iter(checks.iter().map(|check| check.id));
    let mut strangers = Vec::from_iter(
        ids.iter().copied().filter(|id| extensions.iter().all(|name| id_of(name) != Some(*id))),
    );
    // A component that has neither releases nor an id yet takes the one id that is left.
    let blank = named.or(extensions.first().copied().filter(|_| extensions.len() == 1));
    let blank = blank.filter(|name| {
        state.releases(name).next().is_none()
            && state.given_extension_id(name).is_none()
            && id_of(name).is_none_or(|id| !ids.contains(&id))
    });
    let adopted = blank.zip(strangers.first().copied()).filter(|_| strangers.len() == 1);
    strangers.retain(|_| adopted.is_none());

    let mut files = Vec::new();
    for Check { id, version, file } in checks {
        let owner =
            extensions.iter().copied().find(|name| id_of(name) == Some(*id) || adopted == Some((name, *id)));
        match owner {
            Some(name) if named.is_none_or(|named| named == name) => files.push(Imported::new(ReleaseId::new(name, version), file.clone())),
            Some(name) => odd.add("left for another import, or for one without --component", name),
            None => odd.add("left out, and so missing from extensions.json, for which older browsers uninstall it; give a component this extension_id", id),
        }
    }
    if files.is_empty() && !checks.is_empty() {
        let problem = Problem::input(
            "unknown_extension",
            format!(
                "the manifest is for {}, and {} none of those ids",
                listed(ids),
                named.map_or("the components have".to_owned(), |name| format!("{name} has"))
            ),
        );
        return Err(problem.hint("set extension_id for each in flotilla.toml, and run: flotilla apply"));
    }
    Ok(files)
}
