//! The URL's TLS options, with the meanings that libpq gives them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;

use super::address::bad_url;
use crate::Result;

#[derive(Default)]
pub(super) struct TlsOptions {
    mode: Option<String>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsOptions {
    pub fn off() -> Self {
        Self { mode: Some("disable".to_owned()), ..Self::default() }
    }

    pub fn option(&mut self, name: &str) -> Option<&mut Option<String>> {
        match name {
            "sslmode" => Some(&mut self.mode),
            "sslrootcert" => Some(&mut self.roots),
            "sslcert" => Some(&mut self.certificate),
            "sslkey" => Some(&mut self.key),
            _ => None,
        }
    }

    /// The ways to connect, in the order to try them, and what a handshake demands.
    pub fn resolve(&self) -> Result<(&'static [SslMode], ClientConfig)> {
        let trusts_system = self.roots.as_deref() == Some("system");
        let mode = self.mode.as_deref();
        let mode = mode.unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
        let modes: &[SslMode] = match mode {
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => {
                return Err(bad_url(format!(
                    "`{mode}` is not an sslmode; choose from disable, allow, prefer, require, \
                     verify-ca and verify-full"
                )));
            }
        };
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier: Arc<dyn ServerCertVerifier> = match (trusts_system, mode) {
            (true, "verify-full") => Arc::new(
                rustls_platform_verifier::Verifier::new(provider.clone()).map_err(bad_url)?,
            ),
            (true, _) => return Err(bad_url("sslrootcert=system needs sslmode=verify-full")),
            (false, _) => Arc::new(Verifier {
                roots: self.read_roots(mode)?,
                checks_name: mode == "verify-full",
                algorithms: provider.signature_verification_algorithms,
            }),
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(bad_url)?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| bad_url(format!("no key can be read from {key} ({error})")))?;
                let chain = read_certificates(Path::new(certificate))?;
                builder.with_client_auth_cert(chain, key).map_err(bad_url)?
            }
            _ => return Err(bad_url("give sslcert and sslkey together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((modes, config))
    }

    fn read_roots(&self, mode: &str) -> Result<Option<Vec<CertificateDer<'static>>>> {
        let usual = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
        match self.roots.as_ref().map(PathBuf::from).or(usual.filter(|path| path.exists())) {
            _ if mode == "disable" => Ok(None),
            Some(path) => read_certificates(&path).map(Some),
            None if mode.starts_with("verify") => {
                Err(bad_url(format!("sslmode={mode} needs sslrootcert=FILE or sslrootcert=system")))
            }
            None => Ok(None),
        }
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let unreadable =
        |why: &str| bad_url(format!("no certificate can be read from {} ({why})", path.display()));
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Outcome<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unreadable("it holds none in PEM form")),
        Ok(found) => Ok(found),
        Err(error) => Err(unreadable(&error.to_string())),
    }
}

type Outcome<T, E = rustls::Error> = std::result::Result<T, E>;

/// Checks as much as the mode asks: nothing, who signed the certificate, or also its name.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Outcome<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(roots.iter().cloned());
            let all = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &anchors, intermediates, now, all)?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Outcome<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Outcome<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
