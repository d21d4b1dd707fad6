//! A contract kept as a TOML file beside a component's source.

use std::collections::BTreeMap;
use std::path::Path;

use flotilla_compat::{Constraint, Contract, Name, Range, Version};
use flotilla_workflows::Result;
use serde::Deserialize;

use crate::text::read_toml;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct AsWritten {
    requires: BTreeMap<Name, Range>,
    conflicts: BTreeMap<Name, Range>,
    provides: BTreeMap<Name, Version>,
    bundles: BTreeMap<Name, Version>,
    upgrade_from: Option<Range>,
}

pub fn read_contract(path: &Path) -> Result<Contract> {
    let AsWritten { requires, conflicts, provides, bundles, upgrade_from } = read_toml(path, "bad_contract")?;
    let list = |ranges: BTreeMap<Name, Range>| {
        ranges.into_iter().map(|(name, range)| Constraint { name, range }).collect()
    };
    Ok(Contract { requires: list(requires), conflicts: list(conflicts), provides, bundles, upgrade_from })
}
