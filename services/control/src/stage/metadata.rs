//! The facts that a staging attaches to its files, for the publisher's own tools.

use flotilla_compat::{ReleaseId, Version};
use flotilla_workflows::{Code, Metadata, Problem, Result, State};
use serde_json::{Value, json};

const MAX_BYTES: usize = 16 << 10;
/// A build's own `release.json` has these too. They are made from what is stored.
const DERIVED: [&str; 4] = ["artifacts", "platform", "sparkle_version", "version"];

/// What was given, and for a component that has `metadata`, the commit of the release's candidate.
pub(super) fn of(state: &State, release: &ReleaseId, given: &Metadata) -> Result<Metadata> {
    let stated = |field: &str| given.get(field).and_then(Value::as_str);
    let of_another = |what: String| {
        Problem::input("bad_input", format!("the metadata is of {what}"))
            .hint("give --metadata the record of this build")
    };
    if let Some(version) =
        stated("version").filter(|text| text.parse::<Version>().is_ok_and(|own| own != release.version))
    {
        return Err(of_another(format!("version {version}, not of {release}")));
    }
    let mut metadata = given.clone();
    metadata.retain(|field, _| !DERIVED.contains(&field.as_str()));
    if json!(metadata).to_string().len() > MAX_BYTES {
        return Err(Problem::input(
            Code::TooLarge,
            format!("metadata may be at most {} KiB", MAX_BYTES >> 10),
        ));
    }
    let candidates = state.candidates().filter(|candidate| candidate.identity.releases.contains(release));
    let Some(candidate) = candidates.max_by_key(|candidate| candidate.opened_at) else { return Ok(metadata) };
    let commit = candidate.identity.commit.to_string();
    if let Some(other) = stated("source_sha").filter(|own| !commit.starts_with(&own.to_lowercase())) {
        return Err(of_another(format!(
            "the commit {other:.64}, but the candidate {} is of {commit}",
            candidate.id
        )));
    }
    if !state.config().component(&release.component)?.metadata.is_empty() {
        metadata.entry("source_sha".to_owned()).or_insert_with(|| json!(commit));
    }
    Ok(metadata)
}
