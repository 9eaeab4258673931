//! Whom a certificate names.

use std::time::{SystemTime, UNIX_EPOCH};

use x509_cert::der::Decode;
use x509_cert::der::asn1::ObjectIdentifier;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");

/// Its URI (as SPIFFE has), common name, or DNS name or address, in that order; and its expiry.
pub(super) fn read(der: &[u8]) -> Option<(String, SystemTime)> {
    let signed = x509_cert::Certificate::from_der(der).ok()?.tbs_certificate;
    let others = signed.get::<SubjectAltName>().ok()?.map(|(_, names)| names.0).unwrap_or_default();
    let uri = others.iter().find_map(|name| match name {
        GeneralName::UniformResourceIdentifier(uri) => Some(uri.as_str()),
        _ => None,
    });
    let mut attributes = signed.subject.0.iter().flat_map(|group| group.0.iter());
    let common = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    let common = common.and_then(|attribute| str::from_utf8(attribute.value.value()).ok());
    let host = others.iter().find_map(|name| match name {
        GeneralName::DnsName(name) | GeneralName::Rfc822Name(name) => Some(name.as_str()),
        _ => None,
    });
    let subject = uri.or(common).or(host).unwrap_or_default().to_owned();
    Some((subject, UNIX_EPOCH + signed.validity.not_after.to_unix_duration()))
}
