//! Keys as PKCS #11 describes them.

use cryptoki::context::Function;
use cryptoki::error::{Error, Result, RvError};
use cryptoki::mechanism::Mechanism;
use cryptoki::mechanism::eddsa::{EddsaParams, EddsaSignatureScheme};
use cryptoki::object::{Attribute, AttributeType, KeyType, ObjectClass, ObjectHandle};
use cryptoki::session::Session;
use flotilla_signing::{PublicKey, RsaParts};

/// The object identifier of the curve, in DER.
const ED25519: [u8; 5] = [0x06, 0x03, 0x2b, 0x65, 0x70];
/// What PKCS #1 puts in front of a SHA-256 digest.
const SHA256_PREFIX: &[u8] = b"\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20";
const RSA_BITS: std::ffi::c_ulong = 2048;

/// How a new key is found again, and how the device's own tools show it.
pub(super) struct Naming {
    pub(super) id: Vec<u8>,
    pub(super) label: String,
}

impl Naming {
    fn template(&self, more: impl IntoIterator<Item = Attribute>) -> Vec<Attribute> {
        let label = Attribute::Label(self.label.clone().into_bytes());
        [Attribute::Token(true), Attribute::Id(self.id.clone()), label].into_iter().chain(more).collect()
    }

    /// The key signs, and can never be read.
    fn private_template(&self, more: impl IntoIterator<Item = Attribute>) -> Vec<Attribute> {
        let rights = [
            Attribute::Private(true),
            Attribute::Sensitive(true),
            Attribute::Extractable(false),
            Attribute::Sign(true),
            Attribute::Decrypt(false),
            Attribute::Unwrap(false),
        ];
        self.template(rights.into_iter().chain(more))
    }
}

fn find(session: &Session, class: ObjectClass, by: Attribute) -> Result<Vec<ObjectHandle>> {
    session.find_objects(&[Attribute::Class(class), by])
}

pub(super) fn private_key(session: &Session, id: &[u8]) -> Result<Option<ObjectHandle>> {
    Ok(find(session, ObjectClass::PRIVATE_KEY, Attribute::Id(id.to_vec()))?.pop())
}

fn public_half(session: &Session, object: ObjectHandle) -> Result<PublicKey> {
    let wanted = [AttributeType::EcPoint, AttributeType::Modulus, AttributeType::PublicExponent];
    let key = match &session.get_attributes(object, &wanted)?[..] {
        // Some devices wrap the point in DER.
        [Attribute::EcPoint(point)] if matches!(point.len(), 32 | 34) => {
            PublicKey::ed25519_from(&point[point.len() - 32..])
        }
        [Attribute::Modulus(modulus), Attribute::PublicExponent(exponent)] => {
            PublicKey::rsa_from(modulus, exponent).ok()
        }
        _ => None,
    };
    key.ok_or(Error::NotSupported)
}

pub(super) fn generate(session: &Session, naming: &Naming, is_rsa: bool) -> Result<PublicKey> {
    let (mechanism, shape) = match is_rsa {
        true => (
            Mechanism::RsaPkcsKeyPairGen,
            vec![Attribute::ModulusBits(RSA_BITS.into()), Attribute::PublicExponent(vec![1, 0, 1])],
        ),
        false => (Mechanism::EccEdwardsKeyPairGen, vec![Attribute::EcParams(ED25519.to_vec())]),
    };
    let public_template = naming.template(shape.into_iter().chain([Attribute::Verify(true)]));
    let (public, _) =
        session.generate_key_pair(&mechanism, &public_template, &naming.private_template([]))?;
    public_half(session, public)
}

/// The device's own tools, and `keys import`, find a key by its public half.
fn add_public_half(
    session: &Session,
    naming: &Naming,
    key: impl IntoIterator<Item = Attribute>,
) -> Result<()> {
    let class = [Attribute::Class(ObjectClass::PUBLIC_KEY), Attribute::Verify(true)];
    session.create_object(&naming.template(class.into_iter().chain(key))).map(drop)
}

pub(super) fn import_ed25519(
    session: &Session,
    naming: &Naming,
    seed: &[u8],
    public: &PublicKey,
) -> Result<()> {
    let curve = [Attribute::KeyType(KeyType::EC_EDWARDS), Attribute::EcParams(ED25519.to_vec())];
    let secret = [Attribute::Class(ObjectClass::PRIVATE_KEY), Attribute::Value(seed.to_vec())];
    session.create_object(&naming.private_template(curve.clone().into_iter().chain(secret)))?;
    let point_in_der = [&[0x04, 32], &public.as_bytes()[..32]].concat();
    add_public_half(session, naming, curve.into_iter().chain([Attribute::EcPoint(point_in_der)]))
}

pub(super) fn import_rsa(session: &Session, naming: &Naming, parts: &RsaParts) -> Result<()> {
    let names = [
        Attribute::Modulus,
        Attribute::PublicExponent,
        Attribute::PrivateExponent,
        Attribute::Prime1,
        Attribute::Prime2,
        Attribute::Exponent1,
        Attribute::Exponent2,
        Attribute::Coefficient,
    ];
    let numbers = names.into_iter().zip(parts.iter()).map(|(name, number)| name(number.clone()));
    let kind = [Attribute::Class(ObjectClass::PRIVATE_KEY), Attribute::KeyType(KeyType::RSA)];
    session.create_object(&naming.private_template(kind.into_iter().chain(numbers.clone())))?;
    add_public_half(session, naming, numbers.take(2).chain([Attribute::KeyType(KeyType::RSA)]))
}

/// The id and the public half of each pair of keys with this label.
pub(super) fn labelled(session: &Session, label: &str) -> Result<Vec<(Vec<u8>, PublicKey)>> {
    let mut found = Vec::new();
    for public in find(session, ObjectClass::PUBLIC_KEY, Attribute::Label(label.into()))? {
        if let [Attribute::Id(id)] = &session.get_attributes(public, &[AttributeType::Id])?[..]
            && !id.is_empty()
        {
            found.push((id.clone(), public_half(session, public)?));
        }
    }
    Ok(found)
}

pub(super) fn sign(session: &Session, id: &[u8], is_rsa: bool, message: &[u8]) -> Result<Vec<u8>> {
    // As an error it gets a new connection, and one that is stale may well miss a key.
    let key =
        private_key(session, id)?.ok_or(Error::Pkcs11(RvError::KeyHandleInvalid, Function::FindObjects))?;
    match is_rsa {
        true => session.sign(&Mechanism::RsaPkcs, key, &[SHA256_PREFIX, message].concat()),
        false => session.sign(&Mechanism::Eddsa(EddsaParams::new(EddsaSignatureScheme::Pure)), key, message),
    }
}

pub(super) fn destroy(session: &Session, id: &[u8]) -> Result<()> {
    let objects = session.find_objects(&[Attribute::Id(id.to_vec())])?;
    objects.into_iter().try_for_each(|object| session.destroy_object(object))
}
