//! Where the console is, and how this browser likes to see it.

use axum::http::{HeaderMap, header};
use parlor_hub::Hub;
use url::Url;

#[derive(Clone)]
pub struct Site {
    /// The path of the board, with its final slash. Every link is relative to it.
    pub base: String,
    pub is_https: bool,
    /// None follows the system.
    pub theme: Option<&'static str>,
}

impl Site {
    pub fn of(hub: &Hub, headers: &HeaderMap) -> Self {
        let url = Url::parse(hub.fleet().edge.console_url()).ok();
        let path = url.as_ref().map_or("", |url| url.path().trim_end_matches('/'));
        let chosen = cookies(headers).find(|(name, _)| *name == "parlor_theme");
        Self {
            base: format!("{path}/"),
            is_https: url.is_some_and(|url| url.scheme() == "https"),
            theme: ["light", "dark"].into_iter().find(|it| chosen.is_some_and(|(_, v)| v == *it)),
        }
    }

    /// The absolute path of one of our pages. Anything that could lead elsewhere gives the board.
    pub fn path(&self, relative: &str) -> String {
        let is_plain = relative.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let is_ours = is_plain && !relative.starts_with(['/', '.']);
        format!("{}{}", self.base, if is_ours { relative } else { "" })
    }
}

pub fn cookies(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    // Other programs on this host set cookies too, and theirs need not be ASCII.
    let pairs = headers.get_all(header::COOKIE).into_iter();
    let pairs = pairs.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_way_back_never_leaves_the_console() {
        let site = Site { base: "/".to_owned(), is_https: false, theme: None };
        assert_eq!(site.path("tasks/a?tab=log"), "/tasks/a?tab=log");
        for away in ["/example.com", "\\example.com", "\t/example.com", "..//example.com"] {
            assert_eq!(site.path(away), "/");
        }
    }
}
