//! A CRX verifies under a key only if its zip is the one that the key signed.

use std::sync::LazyLock;

use flotilla_signing::{CrxKey, crx_header, verify_crx};

const ZIP: &[u8] = b"the contents";
static KEY: LazyLock<CrxKey> = LazyLock::new(|| CrxKey::generate().unwrap());

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    vec![[&crx_header(&*KEY, ZIP).unwrap(), ZIP].concat()]
}

pub(crate) fn check(bytes: &[u8]) -> bool {
    verify_crx(bytes).inspect(|crx| assert_eq!(&bytes[crx.zip_offset as usize..], ZIP)).is_ok()
}
