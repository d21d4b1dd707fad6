use flotilla_signing::{CrxKey, ExtensionId, crx_header, verify_crx};

const ZIP: &[u8] = b"the signature covers any bytes";

fn package(key: &CrxKey) -> Vec<u8> {
    [&crx_header(key, ZIP).unwrap(), ZIP].concat()
}

#[test]
fn a_package_verifies_and_an_exported_key_makes_it_again() {
    let key = CrxKey::generate().unwrap();
    let crx = verify_crx(package(&key).as_slice()).unwrap();
    assert_eq!((crx.key, crx.zip_offset), (key.public(), 12 + 581));

    let saved_on_windows = key.export().unwrap().replace('\n', "\r\n");
    assert_eq!(package(&CrxKey::import(&saved_on_windows).unwrap()), package(&key));

    let id = key.public().extension_id();
    assert_eq!(id.to_string().parse::<ExtensionId>().unwrap(), id);
}

#[test]
fn no_changed_missing_or_added_byte_goes_unnoticed() {
    let good = package(&CrxKey::generate().unwrap());
    for at in 0..good.len() {
        let mut changed = good.clone();
        changed[at] ^= 0x10;
        assert!(verify_crx(changed.as_slice()).is_err(), "changed at {at}");
        assert!(verify_crx(&good[..at]).is_err(), "cut at {at}");
    }
    assert!(verify_crx([&good[..], &[0]].concat().as_slice()).is_err());
}
