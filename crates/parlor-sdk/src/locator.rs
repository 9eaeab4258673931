//! Finding the hub.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use parlor_wire::HubFile;
use url::Url;

use crate::Error;
use crate::endpoint::Endpoint;

const HUB_FILE: &str = ".parlor/hub.json";

/// Knows where to look for the hub, and can look again.
#[derive(Clone, Default)]
pub(crate) struct Locator {
    url: Option<String>,
    token: Option<String>,
    /// Where the search for the hub's file begins. Inside a turn there is no search.
    folder: Option<PathBuf>,
    /// Kept, so that a hub further up is not taken for ours while ours restarts.
    found: OnceLock<PathBuf>,
}

impl Locator {
    pub fn new(url: Option<String>, token: Option<String>) -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            url: url.or_else(|| variable("PARLOR_URL")),
            token: token.or_else(|| variable("PARLOR_TOKEN")),
            folder: env::current_dir().ok().filter(|_| variable("PARLOR_TASK").is_none()),
            found: OnceLock::new(),
        }
    }

    pub fn is_bus(&self) -> bool {
        let scheme = self.url.as_ref().and_then(|url| Some(url.trim().split_once(':')?.0));
        scheme.is_some_and(|scheme| ["nats", "tls"].contains(&&*scheme.to_ascii_lowercase()))
    }

    pub fn locate(&self) -> Result<Endpoint, Error> {
        let Some(url) = &self.url else {
            let file = self.read_file()?;
            let url = file.local.as_ref().unwrap_or(&file.url);
            return Endpoint::new(parse(url)?, self.token.as_ref().unwrap_or(&file.token));
        };
        if self.is_bus() {
            let advice =
                || Error::Invalid("A worker on NATS needs a token. Set PARLOR_TOKEN.".into());
            return Endpoint::on_bus(url, self.token.as_ref().ok_or_else(advice)?);
        }
        let base = parse(url)?;
        let is_same_hub = |file: &HubFile| parse(&file.url).is_ok_and(|url| url == base);
        let from_file = || self.read_file().ok().filter(is_same_hub).map(|file| file.token);
        let token = self.token.clone().or_else(from_file).ok_or_else(|| Error::NoHub {
            reason: format!("there is no token for {url}. Set PARLOR_TOKEN."),
        })?;
        Endpoint::new(base, &token)
    }

    fn read_file(&self) -> Result<HubFile, Error> {
        let no_hub = |reason| Error::NoHub { reason };
        let advice = "Start one with `parlor up`, or set PARLOR_URL and PARLOR_TOKEN.";
        let folder = self.folder.as_deref().ok_or_else(|| {
            no_hub("PARLOR_URL is not set, and a turn never reads the hub's file. Set it.".into())
        })?;
        let path = self.found.get().cloned().or_else(|| search(folder)).ok_or_else(|| {
            no_hub(format!("there is no {HUB_FILE} in {} or above it. {advice}", folder.display()))
        })?;
        let path = self.found.get_or_init(|| path);
        let unreadable =
            |why| no_hub(format!("{} cannot be read: {why}. {advice}", path.display()));
        let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))
    }
}

fn search(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().map(|folder| folder.join(HUB_FILE)).find(|path| path.exists())
}

fn parse(url: &str) -> Result<Url, Error> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.ok_or_else(|| {
        Error::Invalid(format!(
            "{url:?} is not a hub's URL. Give one such as http://127.0.0.1:7410."
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_hub_file(folder: &Path, port: u16) {
        fs::create_dir_all(folder.join(".parlor")).unwrap();
        let json = format!(r#"{{"url": "http://127.0.0.1:{port}", "token": "secret"}}"#);
        fs::write(folder.join(HUB_FILE), json).unwrap();
    }

    fn locator(folder: &Path, url: Option<&str>) -> Locator {
        Locator { url: url.map(Into::into), folder: Some(folder.into()), ..Locator::default() }
    }

    #[test]
    fn the_nearest_file_is_read_again_and_never_swapped_for_one_further_up() {
        let outer = tempfile::tempdir().unwrap();
        let inner = outer.path().join("inner");
        write_hub_file(outer.path(), 1);
        write_hub_file(&inner, 2);
        let locator = locator(&inner.join("deep/down"), None);
        assert_eq!(locator.locate().unwrap().url(), "http://127.0.0.1:2");
        fs::remove_file(inner.join(HUB_FILE)).unwrap();
        assert!(matches!(locator.locate(), Err(Error::NoHub { .. })));
        write_hub_file(&inner, 3);
        assert_eq!(locator.locate().unwrap().url(), "http://127.0.0.1:3");
    }

    #[test]
    fn the_files_token_goes_only_to_the_files_url() {
        let folder = tempfile::tempdir().unwrap();
        write_hub_file(folder.path(), 1);
        let locate = |url| locator(folder.path(), Some(url)).locate();
        let expected = Endpoint::new(parse("http://127.0.0.1:1").unwrap(), "secret").unwrap();
        assert!(locate("http://127.0.0.1:1/").unwrap().is_same(&expected));
        assert!(matches!(locate("http://127.0.0.1:2"), Err(Error::NoHub { .. })));
        assert!(matches!(locate("127.0.0.1:1"), Err(Error::Invalid(_))));
    }
}
