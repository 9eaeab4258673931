//! Signing cards, and checking their signatures.
//!
//! A signature is a JWS without its payload. No official SDK checks the bytes that were served:
//! each builds the payload again from the fields of 1.0, and leaves out whatever is empty.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jsonwebtoken::jwk::{Jwk, ThumbprintHash};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::wire::{legacy, protojson, schema};

/// Of a card's signatures, and of a set's keys. Each pair may cost some arithmetic.
const MOST_TRIED: usize = 16;

#[derive(Clone)]
pub struct SigningKey(Arc<EcdsaKeyPair>);

impl PartialEq for SigningKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.public_key().as_ref() == other.0.public_key().as_ref()
    }
}

impl SigningKey {
    pub fn from_pem(pem: &[u8]) -> Result<Self, String> {
        let der = PrivateKeyDer::from_pem_slice(pem).ok();
        der.and_then(|der| Self::from_der(der.secret_der())).ok_or_else(|| {
            "it must hold a P-256 private key in PEM, such as `openssl ecparam -name prime256v1 \
             -genkey -noout` writes"
                .to_owned()
        })
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        EcdsaKeyPair::from_private_key_der(&ES256, der).ok().map(|pair| Self(Arc::new(pair)))
    }

    /// A new key, as text for [`Self::from_stored`].
    pub(crate) fn generate() -> Option<String> {
        Some(BASE64.encode(EcdsaKeyPair::generate(&ES256).ok()?.to_pkcs8v1().ok()?))
    }

    pub(crate) fn from_stored(text: &str) -> Option<Self> {
        Self::from_der(&BASE64.decode(text).ok()?)
    }

    /// Its `kid` is its RFC 7638 thumbprint.
    pub(crate) fn jwk(&self) -> Value {
        let (x, y) = self.0.public_key().as_ref()[1..].split_at(32);
        let mut jwk =
            json!({"kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y)});
        jwk["kid"] = BASE64.encode(digest(&SHA256, &canonical(&jwk))).into();
        (jwk["alg"], jwk["use"]) = ("ES256".into(), "sig".into());
        jwk
    }

    /// `keys` is where the public key can be fetched.
    pub(crate) fn sign(&self, card: &Value, keys: &str) -> Option<Value> {
        let header = json!({"alg": "ES256", "typ": "JOSE", "kid": self.jwk()["kid"], "jku": keys});
        let protected = BASE64.encode(header.to_string());
        let signed = format!("{protected}.{}", payload(as_the_sdks_see(card)?));
        let signature = self.0.sign(&SystemRandom::new(), signed.as_bytes()).ok()?;
        Some(json!({"protected": protected, "signature": BASE64.encode(signature)}))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublicKey(Jwk);

impl PublicKey {
    /// Reads a JWK Set, or one JWK.
    pub fn read_set(json: &[u8]) -> Result<Vec<Self>, String> {
        let set: Value = parlor_net::json::parse(json).unwrap_or_default();
        let listed = set["keys"].as_array().map_or(std::slice::from_ref(&set), Vec::as_slice);
        let public = listed.iter().filter(|key| key["kty"] != "oct");
        let keys = public.filter_map(|key| Self::deserialize(key).ok());
        let keys: Vec<Self> = keys.take(MOST_TRIED).collect();
        if keys.is_empty() {
            return Err("it must be a JWK Set that holds a public key".to_owned());
        }
        Ok(keys)
    }

    pub(crate) fn thumbprint(&self) -> String {
        self.0.thumbprint(ThumbprintHash::SHA256).unwrap_or_default()
    }

    fn verifies(&self, signature: &Signature, payload: &str) -> Option<bool> {
        let algorithm = Algorithm::deserialize(&signature.header["alg"]).ok()?;
        let key = DecodingKey::from_jwk(&self.0).ok()?;
        // With a shared secret, whoever can check a signature can make one.
        if key.family() == AlgorithmFamily::Hmac || !key.family().algorithms().contains(&algorithm)
        {
            return None;
        }
        let signed = format!("{}.{payload}", signature.protected);
        jsonwebtoken::crypto::verify(&signature.value, signed.as_bytes(), &key, algorithm).ok()
    }
}

pub(crate) struct Signature {
    protected: String,
    pub header: Value,
    value: String,
}

pub(crate) fn signatures(card: &Value) -> Vec<Signature> {
    let read = |entry: &Value| {
        let protected = entry["protected"].as_str().unwrap_or_default().to_owned();
        let header = BASE64.decode(&protected).unwrap_or_default();
        let header = parlor_net::json::parse(&header).unwrap_or_default();
        let value = entry["signature"].as_str().unwrap_or_default().to_owned();
        Signature { protected, header, value }
    };
    card["signatures"].as_array().into_iter().flatten().take(MOST_TRIED).map(read).collect()
}

/// The first of `keys` that has signed the card, which is as it was served.
pub(crate) fn signer<'k>(card: &Value, keys: &'k [PublicKey]) -> Option<&'k PublicKey> {
    // Each of these covers every field that a caller acts on.
    let forms = [as_the_sdks_see(card), Some(card.clone()), as_python_0_3_sees(card)];
    let payloads: Vec<String> = forms.into_iter().flatten().map(payload).collect();
    let signatures = signatures(card);
    let has_signed = |key: &PublicKey, signature| {
        payloads.iter().any(|payload| key.verifies(signature, payload) == Some(true))
    };
    keys.iter().find(|key| signatures.iter().any(|signature| has_signed(key, signature)))
}

fn as_the_sdks_see(card: &Value) -> Option<Value> {
    without_blanks(protojson::read(schema::CARD, legacy::card_up(card.clone())).ok()?)
}

fn as_python_0_3_sees(card: &Value) -> Option<Value> {
    let mut fields = card.as_object()?.clone();
    let defaults = [("preferredTransport", "JSONRPC"), ("protocolVersion", "0.3.0")];
    fields.retain(|name, value| !defaults.iter().any(|it| it.0 == name && *value == it.1));
    without_blanks(fields.into())
}

fn without_blanks(value: Value) -> Option<Value> {
    let kept: Value = match value {
        Value::Array(items) => items.into_iter().filter_map(without_blanks).collect(),
        Value::Object(fields) => {
            fields.into_iter().filter_map(|(name, it)| Some((name, without_blanks(it)?))).collect()
        }
        other => other,
    };
    (![Value::Null, json!(""), json!([]), json!({})].contains(&kept)).then_some(kept)
}

fn payload(mut card: Value) -> String {
    card.as_object_mut().and_then(|fields| fields.remove("signatures"));
    BASE64.encode(canonical(&card))
}

fn canonical(value: &Value) -> Vec<u8> {
    serde_json_canonicalizer::to_vec(value).unwrap_or_default()
}
