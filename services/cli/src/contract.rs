//! The flags that state a contract.

use std::path::PathBuf;

use flotilla_compat::{Constraint, Contract, Range, ReleaseId};
use flotilla_control::read_contract;
use flotilla_workflows::Result;

#[derive(clap::Args)]
#[command(next_help_heading = "Contract")]
pub(crate) struct Terms {
    /// A TOML file of terms, to which the flags below add
    #[arg(long, value_name = "FILE")]
    contract: Option<PathBuf>,
    /// What must run beside this release, like 'agent-server >=1.5' [repeatable]
    #[arg(long, value_name = "'NAME RANGE'")]
    requires: Vec<Constraint>,
    /// What must not run beside it [repeatable]
    #[arg(long, value_name = "'NAME RANGE'")]
    conflicts: Vec<Constraint>,
    /// A capability that others may require, like browser-api=3.1.0 [repeatable]
    #[arg(long, value_name = "NAME=VERSION")]
    provides: Vec<ReleaseId>,
    /// A staged release that ships inside this one [repeatable]
    #[arg(long, value_name = "NAME@VERSION")]
    bundles: Vec<ReleaseId>,
    /// The versions that may update straight to it; others pass through one of those first
    #[arg(long, value_name = "RANGE")]
    upgrade_from: Option<Range>,
}

impl Terms {
    pub(crate) fn into_contract(self, remarks: &mut Vec<String>) -> Result<Contract> {
        let mut contract = self.contract.as_deref().map(read_contract).transpose()?.unwrap_or_default();
        if let Some(path) = self.contract.filter(|_| contract.is_empty()) {
            remarks.push(format!("the contract file {} is empty, and states no terms", path.display()));
        }
        contract.requires.extend(self.requires);
        contract.conflicts.extend(self.conflicts);
        ReleaseId::add_all(&mut contract.provides, self.provides)?;
        ReleaseId::add_all(&mut contract.bundles, self.bundles)?;
        contract.upgrade_from = self.upgrade_from.or(contract.upgrade_from);
        Ok(contract)
    }
}
