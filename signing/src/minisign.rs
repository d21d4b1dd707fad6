//! minisign keys and signatures, wrapped in base64 as Tauri has them.

use std::io::{Read, Seek};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use blake2::digest::consts::U32;
use blake2::{Blake2b, Blake2b512, Digest as _};
use zeroize::Zeroizing;

use crate::digest::{Digest, copy_hashed};
use crate::ed25519::{EdKey, PublicKey};
use crate::error::Error;
use crate::signer::Signer;

const HEAD: &str = "untrusted comment:";

impl PublicKey {
    /// An imported key brings its own, which installed apps check.
    fn minisign_id(&self) -> Vec<u8> {
        match self.0.split_at_checked(32) {
            Some((_, id)) if !id.is_empty() => id.to_vec(),
            _ => Digest::of(&self.0).as_bytes()[..8].to_vec(),
        }
    }

    /// The value of `pubkey` in a Tauri app's config.
    pub fn for_tauri(&self) -> String {
        let id = self.minisign_id();
        let key = self.0.get(..32).unwrap_or_default();
        let shown = hex::encode_upper(Vec::from_iter(id.iter().rev().copied()));
        BASE64.encode(format!(
            "{HEAD} minisign public key: {shown}\n{}\n",
            BASE64.encode([b"Ed", &id[..], key].concat())
        ))
    }

    /// Whether `given` is this key: as Sparkle writes it, as Tauri does, or as the last line of a `.pub` file.
    pub fn is_written_as(&self, given: &Self) -> bool {
        let wrapped = str::from_utf8(&given.0).ok().filter(|text| text.starts_with(HEAD));
        let line = wrapped.and_then(|text| BASE64.decode(text.lines().nth(1)?.trim()).ok());
        let given = line.as_ref().unwrap_or(&given.0);
        let key = self.0.get(..32).unwrap_or_default();
        *given == self.0 || given == key || *given == [b"Ed", &self.minisign_id()[..], key].concat()
    }

    /// Whether this key made a Tauri signature. That takes no file, since the comment is signed too.
    pub fn has_signed_for_tauri(&self, signature: &str) -> bool {
        let check = || {
            let text = String::from_utf8(BASE64.decode(signature.trim()).ok()?).ok()?;
            let [_, first, comment, second] = Vec::from_iter(text.lines())[..] else { return None };
            let first = BASE64.decode(first).ok()?;
            let of_file = first.get(2..)?.strip_prefix(&self.minisign_id()[..])?;
            let signed = [of_file, comment.strip_prefix("trusted comment: ")?.as_bytes()].concat();
            self.verify(&signed, &second.parse().ok()?).ok()
        };
        check().is_some()
    }

    /// Checks a file as Tauri's updater does.
    pub fn verify_for_tauri(&self, file: impl Read + Seek, signature: &str) -> Result<(), Error> {
        let unwrapped = |text: &str| String::from_utf8(BASE64.decode(text.trim()).ok()?).ok();
        let check = || {
            let key = minisign::PublicKeyBox::from(unwrapped(&self.for_tauri())?).into_public_key().ok()?;
            let signature = minisign::SignatureBox::from_string(&unwrapped(signature)?).ok()?;
            minisign::verify(&key, &signature, file, true, false, true).ok()
        };
        check().ok_or(Error::BadSignature)
    }
}

impl EdKey {
    /// Reads a minisign secret key, as it is or as Tauri wraps it. `None` if the text is neither.
    pub fn import_minisign(text: &str, password: &str) -> Option<Result<Self, Error>> {
        let unwrapped = BASE64
            .decode(text.split_whitespace().collect::<String>())
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let text = Zeroizing::new(unwrapped.unwrap_or_else(|| text.trim().to_owned()));
        let open = || {
            let stored = Zeroizing::new(
                BASE64.decode(text.lines().nth(1).unwrap_or_default().trim()).unwrap_or_default(),
            );
            let key = minisign::SecretKey::from_bytes(&stored).map_err(|_| {
                "it is not a minisign secret key; a .pub file is only the public half".to_owned()
            })?;
            // minisign leaves out the checksum of a key with no password, which the library would miss.
            match key.is_encrypted() {
                true => minisign::SecretKeyBox::from(text.to_string())
                    .into_secret_key(Some(password.to_owned()))
                    .map_err(|cause| cause.to_string()),
                false => Ok(key),
            }
        };
        text.starts_with(HEAD).then(|| {
            let bytes = Zeroizing::new(open().map_err(Error::malformed)?.to_bytes());
            // After 54 bytes about the encryption come the id, the seed and the public key.
            Self::from_bytes(Zeroizing::new([&bytes[62..126], &bytes[54..62]].concat()))
        })
    }

    /// The key as Tauri's signer reads it. That wants it encrypted, even if the password is empty.
    pub fn export_for_tauri(&self, password: &str) -> Result<Zeroizing<String>, Error> {
        let seed = self
            .seed()
            .ok_or_else(|| Error::malformed("this form of key has no seed, which minisign needs"))?;
        let public = self.public();
        let mut secret = Zeroizing::new([&public.minisign_id()[..], seed, &public.0[..32]].concat());
        let checksum = Blake2b::<U32>::new().chain_update(b"Ed").chain_update(&*secret).finalize();
        secret.extend(checksum);

        let mut salt = [0; 32];
        let failed =
            |cause: &dyn std::fmt::Display| Error::malformed(format!("it cannot be encrypted: {cause}"));
        getrandom::fill(&mut salt).map_err(|cause| failed(&cause))?;
        // These limits stand for the costs below, and are the ones that Tauri itself uses.
        let limits = [1u64 << 20, 1 << 25].map(u64::to_le_bytes).concat();
        let costs =
            scrypt::Params::new(15, 8, 1, scrypt::Params::RECOMMENDED_LEN).map_err(|cause| failed(&cause))?;
        let mut mask = Zeroizing::new(vec![0; secret.len()]);
        scrypt::scrypt(password.as_bytes(), &salt, &costs, &mut mask).map_err(|cause| failed(&cause))?;
        let masked = Vec::from_iter(secret.iter().zip(&*mask).map(|(byte, mask)| byte ^ mask));
        let body = BASE64.encode([&b"EdScB2"[..], &salt, &limits, &masked].concat());
        Ok(Zeroizing::new(BASE64.encode(format!("{HEAD} minisign encrypted secret key\n{body}\n"))))
    }
}

/// The `signature` of a Tauri update. `comment` is signed too, and must be one line.
pub fn sign_for_tauri(key: &dyn Signer, file: impl Read, comment: &str) -> Result<String, Error> {
    let mut hash = Blake2b512::new();
    copy_hashed(file, |chunk| {
        hash.update(chunk);
        Ok(())
    })?;
    let signature = *key.sign(&hash.finalize())?.as_bytes();
    let first = BASE64.encode([b"ED", &key.public().minisign_id()[..], &signature].concat());
    let second = key.sign(&[&signature, comment.as_bytes()].concat())?;
    Ok(BASE64
        .encode(format!("{HEAD} signature from flotilla\n{first}\ntrusted comment: {comment}\n{second}\n")))
}
