//! CRX3: a signed header in front of a zip.

use std::io::{self, Read};

use aws_lc_rs::digest::{self, SHA256};
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P384_SHA256_ASN1, RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY,
    UnparsedPublicKey, VerificationAlgorithm,
};
use prost::Message;

use crate::crx_key::ExtensionId;
use crate::digest::copy_hashed;
use crate::ed25519::PublicKey;
use crate::error::Error;
use crate::signer::Signer;

const MAGIC: &[u8; 4] = b"Cr24";
const MAX_HEADER_BYTES: u32 = 16 << 20;

#[derive(Message)]
struct Header {
    #[prost(message, repeated, tag = "2")]
    rsa: Vec<Proof>,
    #[prost(message, repeated, tag = "3")]
    ecdsa: Vec<Proof>,
    #[prost(bytes = "vec", tag = "10000")]
    signed_data: Vec<u8>,
}

#[derive(Message)]
struct Proof {
    #[prost(bytes = "vec", tag = "1")]
    public_key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    signature: Vec<u8>,
}

#[derive(Message)]
struct SignedData {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
}

/// A package whose every proof verified.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Crx {
    /// The key that gives the extension its id.
    pub key: PublicKey,
    /// Where the zip starts.
    pub zip_offset: u64,
}

/// The digest that every proof signs.
fn signed_message(signed_data: &[u8], zip: impl Read) -> Result<digest::Digest, Error> {
    let lead = [b"CRX3 SignedData\0", &(signed_data.len() as u32).to_le_bytes()[..], signed_data].concat();
    let (digest, _) = copy_hashed(lead.as_slice().chain(zip), |_| Ok(()))?;
    digest::Digest::import_less_safe(digest.as_bytes(), &SHA256).map_err(|_| Error::BadSignature)
}

/// The bytes to put in front of `zip` to make it a CRX. The same key and zip give the same bytes.
pub fn crx_header(key: &dyn Signer, zip: impl Read) -> Result<Vec<u8>, Error> {
    let public = key.public();
    let signed_data = SignedData { id: public.extension_id().0.to_vec() }.encode_to_vec();
    let signature = key.sign_bytes(signed_message(&signed_data, zip)?.as_ref())?;
    let proof = Proof { public_key: public.0, signature };
    let header = Header { rsa: vec![proof], ecdsa: Vec::new(), signed_data }.encode_to_vec();
    Ok([MAGIC, &3u32.to_le_bytes(), &(header.len() as u32).to_le_bytes(), header.as_slice()].concat())
}

fn read_header_part(from: &mut impl Read, into: &mut [u8]) -> Result<(), Error> {
    from.read_exact(into).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::malformed("the file ends inside the CRX header"),
        _ => cause.into(),
    })
}

/// Checks a package as Chromium does: all proofs verify, and one is by the key of the declared id.
pub fn verify_crx(mut package: impl Read) -> Result<Crx, Error> {
    let mut words = [[0; 4]; 3];
    read_header_part(&mut package, words.as_flattened_mut())?;
    let format = u32::from_le_bytes(words[1]);
    let length = u32::from_le_bytes(words[2]);
    if words[0] != *MAGIC {
        return Err(Error::malformed("it does not start as a CRX does"));
    }
    if format != 3 {
        return Err(Error::malformed(format!("it is a CRX{format}, and Chromium installs only CRX3")));
    }
    let damaged = || Error::malformed("its CRX header is damaged");
    if length > MAX_HEADER_BYTES {
        return Err(damaged());
    }
    let mut encoded = vec![0; length as usize];
    read_header_part(&mut package, &mut encoded)?;
    let header = Header::decode(encoded.as_slice()).map_err(|_| damaged())?;
    let id = SignedData::decode(header.signed_data.as_slice()).map_err(|_| damaged())?.id;

    let message = signed_message(&header.signed_data, package)?;
    let algorithms: [(&[Proof], &[&'static dyn VerificationAlgorithm]); 2] = [
        (&header.rsa, &[&RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY]),
        (&header.ecdsa, &[&ECDSA_P256_SHA256_ASN1, &ECDSA_P384_SHA256_ASN1]),
    ];
    let mut owner = None;
    for (proofs, algorithms) in algorithms {
        for proof in proofs {
            let mut keys =
                algorithms.iter().map(|algorithm| UnparsedPublicKey::new(*algorithm, &proof.public_key));
            if !keys.any(|key| key.verify_digest(&message, &proof.signature).is_ok()) {
                return Err(Error::BadSignature);
            }
            if ExtensionId::of_key(&proof.public_key).0 == id.as_slice() {
                owner = Some(PublicKey(proof.public_key.clone()));
            }
        }
    }
    let key =
        owner.ok_or_else(|| Error::malformed("it has no signature by the key of the id that it declares"))?;
    Ok(Crx { key, zip_offset: 12 + u64::from(length) })
}
