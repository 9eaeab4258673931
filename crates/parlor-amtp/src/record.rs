//! The TXT record that names a domain's gateway.

use parlor_net::outbound::{Credentials, Url};

use crate::gateway::USUAL_MAX_SIZE;

/// The gateway, and the size of the largest mail that it takes.
pub(crate) fn read(record: &str) -> Option<(Url, usize)> {
    let field = |wanted: &str| {
        let mut fields = record.trim_matches('"').split(';').filter_map(|it| it.split_once('='));
        fields.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, it)| it.trim())
    };
    field("v").filter(|version| version.eq_ignore_ascii_case("amtp1"))?;
    let url = Url::parse(field("gateway")?).ok();
    let url = url.filter(|url| ["https", "http"].contains(&url.scheme()))?;
    Some((url, field("max-size").and_then(|size| size.parse().ok()).unwrap_or(USUAL_MAX_SIZE)))
}

/// DNS can be forged. A certificate for a name within the domain is what vouches for a gateway.
pub(crate) fn check(domain: &str, url: &Url, credentials: &Credentials) -> Result<(), String> {
    let (host, shown) = (url.host_str().unwrap_or_default(), parlor_net::outbound::name(url));
    let is_within = host == domain || host.ends_with(&format!(".{domain}"));
    let has_secret = !credentials.headers.is_empty() || credentials.oauth.is_some();
    let why = match url.scheme() {
        "https" if is_within || !has_secret => return Ok(()),
        "https" => "is outside that domain, and so is not given its key",
        _ => "does not use TLS",
    };
    Err(format!(
        "DNS says that {domain}'s gateway is {shown}, which {why}; to trust it, set it as the peer's `url`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_needs_its_version_and_a_gateway() {
        let read = |record| super::read(record).map(|(url, size)| (url.to_string(), size));
        let full = "gateway=https://a.example/x?y=1 ; V=AMTP1;auth=apikey;max-size=5;";
        assert_eq!(read(full), Some(("https://a.example/x?y=1".to_owned(), 5)));
        for wrong in ["v=spf1 -all", "v=amtp2;gateway=https://a", "v=amtp1;gateway=file:///a"] {
            assert_eq!(read(wrong), None);
        }
    }

    #[test]
    fn a_key_goes_only_over_tls_and_within_its_domain() {
        let (key, none) = (Credentials::default().bearer("key").unwrap(), Credentials::default());
        let passes = |url: &str, shown| check("b.example", &url.parse().unwrap(), shown).is_ok();
        assert!(passes("https://b.example", &key) && passes("https://mail.b.example:8443", &key));
        assert!(!passes("https://notb.example", &key) && passes("https://notb.example", &none));
        assert!(!passes("http://b.example", &none));
    }
}
