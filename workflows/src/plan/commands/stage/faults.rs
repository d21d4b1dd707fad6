//! The rule for packages that would not install: each fault is refused, unless a person says that its check is wrong.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, VariantArray};

use super::Stage;
use crate::plan::commands::intent::Intent;
use crate::plan::review::issue::Issue;
use crate::problem::{Problem, Result};
use crate::team::Author;
use crate::words::serde_as_word;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumMessage,
    VariantArray,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum FaultCode {
    /// It is not what its name says, or not a form that its client installs.
    WrongForm,
    /// Its client would not find what it looks for in it.
    WrongLayout,
    WrongPlatform,
    NotRunnable,
    /// `flotilla-install` would refuse it.
    NotUnpackable,
    BrokenApp,
    WrongAppKey,
    UnsignedFeed,
    VersionMismatch,
    BadExtension,
}

serde_as_word!(FaultCode, "a package fault");

impl FaultCode {
    /// What passes it, as a hint gives it.
    pub fn flags(self) -> String {
        format!("--allow-package-fault {self} --reason 'why it does install'")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackageFault {
    pub code: FaultCode,
    /// The name of the staged file.
    pub file: String,
    pub cause: String,
    pub fix: String,
}

impl PackageFault {
    fn message(&self) -> String {
        format!("{}: {}", self.file, self.cause)
    }

    /// Fails with one refusal, which names every fault that is not allowed.
    pub fn check(faults: &[Self], allowed: &[FaultCode], author: &Author) -> Result<()> {
        if !allowed.is_empty() && author.reason.is_none() {
            return Err(Problem::input("bad_input", "allowing a package fault takes a reason")
                .hint("add --reason 'why it does install'"));
        }
        let refused = Vec::from_iter(faults.iter().filter(|fault| !allowed.contains(&fault.code)));
        let Some((first, others)) = refused.split_first() else { return Ok(()) };
        let codes = BTreeSet::from_iter(refused.iter().map(|fault| fault.code));
        let mut flags = Vec::from_iter(codes.iter().map(|code| format!("--allow-package-fault {code}")));
        // The command takes only one reason.
        flags.extend(author.reason.is_none().then(|| "--reason 'why it does install'".to_owned()));
        let cause = |fault: &&Self| Problem::input(fault.code, format!("{}; {}", fault.message(), fault.fix));
        let hint = format!("{}; or if the check is wrong, add: {}", first.fix, flags.join(" "));
        Err(Problem {
            causes: others.iter().map(cause).collect(),
            ..Problem::input(first.code, first.message()).hint(hint)
        })
    }
}

/// Adds a waiver for each fault, once all are known to be allowed.
pub(super) fn check(intent: &mut Intent, request: &Stage, author: &Author) -> Result<()> {
    PackageFault::check(&request.faults, &request.allow_faults, author)?;
    for fault in &request.faults {
        intent.notes.push(format!("allowed {}: {}", fault.code, fault.message()));
        intent.findings.add(None, Issue::AllowedFault { code: fault.code.into(), message: fault.message() });
    }
    for code in
        request.allow_faults.iter().filter(|code| request.faults.iter().all(|fault| fault.code != **code))
    {
        intent.notes.push(format!("--allow-package-fault was not needed for {code}"));
    }
    Ok(())
}
