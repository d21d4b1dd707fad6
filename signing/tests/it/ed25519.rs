use std::cell::Cell;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use flotilla_signing::{Digest, EdKey, Error, PublicKey};
use sha2::{Digest as _, Sha512};

/// A vector published by the Sparkle project.
#[test]
fn a_signature_made_by_sparkle_verifies() {
    let key: PublicKey = "rhHib+w769W2/6/t+oM1ZxgjBB93BfBKMLO0Qo1etQs=".parse().unwrap();
    let signature =
        "EIawm2YkDZ2gBfkEMF2+1VuuTeXnCGZOdnMdVgPPvDZioq7bvDayXqKkIIzSjKMmeFdcFJOHdnba5ZV60+gPBw==";
    let signature = signature.parse().unwrap();
    assert_eq!(key.verify_stream(&b"Hello World!\n"[..], &signature).unwrap().1, 13);
    assert!(matches!(key.verify_stream(&b"Hello World?\n"[..], &signature), Err(Error::BadSignature)));
}

#[test]
fn a_streamed_signature_equals_a_one_shot_signature() {
    let key = EdKey::generate().unwrap();
    for size in [0, 1, 700_001] {
        let message = vec![7; size];
        let streamed = key.sign_stream(|| Ok(message.as_slice()), Digest::of(&message)).unwrap();
        assert_eq!(streamed, key.sign(&message));
        key.public().verify(&message, &streamed).unwrap();
    }
}

#[test]
fn a_file_that_changes_in_either_pass_is_not_signed() {
    let key = EdKey::generate().unwrap();
    for changed_pass in [1, 2] {
        let pass = Cell::new(0);
        let open = || {
            pass.set(pass.get() + 1);
            Ok(if pass.get() == changed_pass { &b"swapped"[..] } else { &b"genuine"[..] })
        };
        assert!(matches!(key.sign_stream(open, Digest::of("genuine")), Err(Error::Changed)));
    }
}

#[test]
fn every_form_of_one_key_signs_alike() {
    let seed = [9u8; 32];
    let key = EdKey::import(&format!(" {}\r\n", BASE64.encode(seed))).unwrap();
    let public = BASE64.decode(key.public().to_string()).unwrap();
    let mut expanded = Sha512::digest(seed).to_vec();
    expanded[0] &= 248;
    expanded[31] = expanded[31] & 63 | 64;
    for private in [&seed[..], &expanded] {
        let text = BASE64.encode([private, &public].concat());
        let other = EdKey::import(&text).unwrap();
        assert_eq!(other.sign(b"update"), key.sign(b"update"));
        assert_eq!(*other.export(), text);

        let mismatched = BASE64.encode([private, &[1; 32]].concat());
        assert!(EdKey::import(&mismatched).unwrap_err().to_string().contains("public half"));
    }
}

#[test]
fn a_private_key_never_shows_in_debug_output_or_errors() {
    let key = EdKey::generate().unwrap();
    let secret = key.export();
    assert!(!format!("{key:?}").contains(&secret[..20]));
    assert!(!EdKey::import(&secret[..40]).unwrap_err().to_string().contains(&secret[..20]));
}

#[test]
fn a_stream_is_hashed_alike_on_one_thread_and_on_two() {
    for size in [0, 1, (4 << 20) - 1, 4 << 20, (4 << 20) + 1, 9 << 20] {
        let (bytes, mut passed) = (Vec::from_iter((0..size).map(|at: u32| (at % 251) as u8)), Vec::new());
        let found =
            flotilla_signing::copy_hashed(&bytes[..], |chunk| std::io::Write::write_all(&mut passed, chunk));
        assert_eq!(found.unwrap(), (flotilla_signing::Digest::of(&bytes), size.into()));
        assert!(passed == bytes);
    }
}
