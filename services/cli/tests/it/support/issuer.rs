//! The keys of an OIDC issuer.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flotilla_signing::CrxKey;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::Value;

pub(crate) fn rsa_key() -> EncodingKey {
    let pem = CrxKey::generate().unwrap().export().unwrap();
    let pkcs8 =
        STANDARD.decode(pem.lines().filter(|line| !line.starts_with('-')).collect::<String>()).unwrap();
    // PKCS #8 puts a header of 26 bytes before an RSA key of this size.
    EncodingKey::from_rsa_der(&pkcs8[26..])
}

pub(crate) fn published(key: &EncodingKey) -> Jwk {
    let mut public = Jwk::from_encoding_key(key, Algorithm::RS256).unwrap();
    public.common.key_id = Some("one".into());
    public
}

/// Signs `claims`, with `changes` made to them. A null takes a claim away.
pub(crate) fn signed(key: &EncodingKey, algorithm: Algorithm, mut claims: Value, changes: &Value) -> String {
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    jsonwebtoken::encode(&Header { kid: Some("one".into()), ..Header::new(algorithm) }, &claims, key).unwrap()
}
