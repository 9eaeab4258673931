//! The server's certificate, which follows its files.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::{certificates, provider, read};

/// A handshake reads the files again if none has for this long.
const FRESH: Duration = Duration::from_secs(1);

pub(super) struct Identity {
    pub paths: (PathBuf, PathBuf),
    loaded: Mutex<Loaded>,
}

struct Loaded {
    key: Arc<CertifiedKey>,
    at: Instant,
    /// What was last wrong with the files, so that it is logged once.
    fault: Option<String>,
}

impl Identity {
    pub fn open(cert: &Path, key: &Path) -> Result<Self, String> {
        let loaded = Loaded { key: Arc::new(load(cert, key)?), at: Instant::now(), fault: None };
        Ok(Self { paths: (cert.to_owned(), key.to_owned()), loaded: Mutex::new(loaded) })
    }

    pub fn current(&self) -> Arc<CertifiedKey> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if loaded.at.elapsed() < FRESH {
            return loaded.key.clone();
        }
        loaded.at = Instant::now();
        match load(&self.paths.0, &self.paths.1) {
            Ok(key) => {
                if key.cert != loaded.key.cert {
                    tracing::info!("Serving the new certificate in {}.", self.paths.0.display());
                }
                (loaded.key, loaded.fault) = (Arc::new(key), None);
            }
            // Two files cannot be replaced at the same instant.
            Err(fault) if loaded.fault.as_ref() != Some(&fault) => {
                tracing::warn!("The old certificate stays in use: {fault}.");
                loaded.fault = Some(fault);
            }
            Err(_) => {}
        }
        loaded.key.clone()
    }
}

fn load(cert: &Path, key: &Path) -> Result<CertifiedKey, String> {
    let chain = certificates(cert, &read(cert)?)?;
    let private = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| format!("{} holds no private key in PEM", key.display()))?;
    CertifiedKey::from_der(chain, private, &provider())
        .map_err(|error| format!("{} is no key for {}: {error}", key.display(), cert.display()))
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.paths.fmt(f)
    }
}
