//! The fields of a query or a form.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use parlor_hub::Hub;
use parlor_hub::board::RefusalKind;
use url::form_urlencoded;

use crate::reply::Problem;

#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    /// A blank field counts as missing.
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty());
        // Browsers send every line end as CR LF.
        Self(pairs.map(|(name, value)| (name.into(), value.replace("\r\n", "\n"))).collect())
    }

    pub async fn read(hub: &Hub, body: Body) -> Result<Self, Problem> {
        let bytes = parlor_net::body::read(body, hub.fleet().edge.max_body).await;
        Ok(Self::parse(&bytes.map_err(|why| RefusalKind::Invalid.because(why.to_string()))?))
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn owned(&self, name: &str) -> Option<String> {
        self.get(name).map(str::to_owned)
    }

    pub fn required(&self, name: &str) -> Result<&str, Problem> {
        let missing = || RefusalKind::Invalid.because(format!("The form has no `{name}`."));
        Ok(self.get(name).ok_or_else(missing)?)
    }

    /// An empty value takes the field out.
    #[must_use]
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut pairs = self.0.clone();
        pairs.retain(|(known, _)| known != name);
        pairs.extend((!value.is_empty()).then(|| (name.to_owned(), value.to_owned())));
        Self(pairs)
    }

    /// `path` with these fields as its query.
    pub fn at(&self, path: &str) -> String {
        match form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish() {
            query if query.is_empty() => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }
}

/// As an extractor, it is the query.
impl<S: Sync> FromRequestParts<S> for Fields {
    type Rejection = Infallible;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(head.uri.query().unwrap_or_default().as_bytes()))
    }
}
