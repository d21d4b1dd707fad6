//! Finding out what a device can sign, by trying it with keys that are then destroyed.

use std::sync::OnceLock;

use cryptoki::mechanism::MechanismType;
use flotilla_compat::listed;
use flotilla_signing::Signer;
use flotilla_workflows::{Problem, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::device::Hsm;
use super::key::HsmKey;
use super::settings::KeyUse;

/// The lengths of message that are tried, in KiB.
const TRIED_KIB: [usize; 6] = [1, 4, 64, 1 << 10, ENTRY_KIB, FILE_KIB];
/// The largest ledger entry.
const ENTRY_KIB: usize = 16 << 10;
/// A device that signs so much has no small limit of its own.
const FILE_KIB: usize = 64 << 10;

/// A process has one device, and one `init` makes many keys.
static FOUND: OnceLock<Abilities> = OnceLock::new();

#[derive(Debug, Clone, Copy)]
pub(crate) struct Abilities {
    has_rsa: bool,
    /// The longest message that it has signed. `None` if it has no Ed25519.
    ed25519_kib: Option<usize>,
}

/// Whether a device can hold the keys of one use.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fitness {
    pub keys: KeyUse,
    pub works: bool,
    /// What those keys need, and what the device did.
    pub detail: String,
}

fn length(kib: usize) -> String {
    if kib < 1 << 10 { format!("{kib} KiB") } else { format!("{} MiB", kib >> 10) }
}

fn with_trial_key<T>(hsm: &Hsm, is_rsa: bool, trial: impl Fn(&HsmKey) -> Result<T>) -> Result<T> {
    let key = HsmKey::generate(hsm, "probe", is_rsa)?;
    let found = trial(&key);
    key.destroy().and(found)
}

fn longest_message(key: &HsmKey) -> Result<usize> {
    let signed = TRIED_KIB.into_iter().take_while(|kib| key.sign_bytes(&vec![0; kib << 10]).is_ok()).last();
    // If it no longer signs a short one either, it has failed, and has not met its limit.
    key.sign_bytes(&[0; 32])?;
    Ok(signed.unwrap_or(0))
}

impl Abilities {
    pub(crate) fn of(hsm: &Hsm) -> Result<Self> {
        if let Some(found) = FOUND.get() {
            return Ok(*found);
        }
        hsm.check()?;
        let mechanisms = hsm.mechanisms()?;
        let has = |needed: [MechanismType; 2]| needed.iter().all(|one| mechanisms.contains(one));
        let has_rsa = has([MechanismType::RSA_PKCS_KEY_PAIR_GEN, MechanismType::RSA_PKCS]);
        if has_rsa {
            with_trial_key(hsm, true, |key| Ok(key.sign_bytes(&[0; 32])?))?;
        }
        let has_ed25519 = has([MechanismType::ECC_EDWARDS_KEY_PAIR_GEN, MechanismType::EDDSA]);
        let ed25519_kib = has_ed25519.then(|| with_trial_key(hsm, false, longest_message)).transpose()?;
        Ok(*FOUND.get_or_init(|| Self { has_rsa, ed25519_kib }))
    }

    fn fitness(self, keys: KeyUse) -> Fitness {
        let (what, needed_kib) = match keys {
            KeyUse::Extensions => {
                let found = if self.has_rsa { "signed with it" } else { "lacks it" };
                let detail = format!("a CRX needs RSA with PKCS #1 v1.5, and the device {found}");
                return Fitness { keys, works: self.has_rsa, detail };
            }
            KeyUse::Ledger => ("entries", ENTRY_KIB),
            KeyUse::Tuf => ("metadata", ENTRY_KIB),
            KeyUse::Components => ("files, as Sparkle checks them,", FILE_KIB),
        };
        let found = match self.ed25519_kib {
            None => "has no Ed25519".to_owned(),
            Some(FILE_KIB) => format!("signed {}, the most that is tried", length(FILE_KIB)),
            Some(kib) => {
                let refused = TRIED_KIB.into_iter().find(|tried| *tried > kib).unwrap_or_default();
                format!("refused a message of {}", length(refused))
            }
        };
        let detail = format!("whole {what} need pure Ed25519, and the device {found}");
        Fitness { keys, works: self.ed25519_kib >= Some(needed_kib), detail }
    }

    pub(crate) fn for_each_use(self) -> [Fitness; 4] {
        KeyUse::ALL.map(|keys| self.fitness(keys))
    }

    /// Fails if the config puts keys in the device that it cannot use. They never become files unasked.
    pub(crate) fn check(self, hsm: &Hsm) -> Result<()> {
        let all = self.for_each_use();
        let unfit = Vec::from_iter(all.iter().filter(|one| !one.works && hsm.is_for(one.keys)));
        if unfit.is_empty() {
            return Ok(());
        }
        let fit = all.iter().filter(|one| one.works && hsm.is_for(one.keys));
        let fit = Vec::from_iter(fit.map(|one| format!("\"{}\"", one.keys))).join(", ");
        let names = listed(unfit.iter().map(|one| one.keys));
        let message = format!("the HSM {:?} cannot hold the keys of {names}", hsm.token());
        let mut problem = Problem::refused("hsm_unfit", message)
            .hint(format!("to keep those as files, put this under [hsm]: keys = [{fit}]"));
        problem.causes = unfit.iter().map(|one| Problem::refused("hsm_unfit", &one.detail)).collect();
        Err(problem)
    }
}
