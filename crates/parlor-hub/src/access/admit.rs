//! Letting a caller in at a door.

use std::sync::Arc;

use http::{HeaderMap, StatusCode, header};
use parlor_board::words::{clip, suggest};
use parlor_board::{Actor, By};
use parlor_net::Arrival;

use crate::{Denied, Fleet, Hub, Principal, Role, Visit};

impl Fleet {
    /// The agent behind `door`. With no name, the front agent.
    pub fn behind(&self, door: &str, agent: Option<&str>) -> Result<&Role, Denied> {
        let open = || self.roles.values().filter(|role| role.doors.contains_key(door));
        let missing = |message: String| Denied { status: StatusCode::NOT_FOUND, message };
        if let Some(name) = agent.or(self.edge.front.as_deref()) {
            return open().find(|role| role.name == name).ok_or_else(|| {
                let hint = suggest(name, open().map(|role| role.name.as_str())).unwrap_or_default();
                let words =
                    format!("No agent named `{}` answers {door} here. {hint}", clip(name, 60));
                missing(words.trim_end().to_owned())
            });
        }
        match open().collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(missing(format!("No agent answers {door} here."))),
            _ => {
                let paths: Vec<&str> = open().map(|role| role.doors[door].as_str()).collect();
                Err(missing(format!(
                    "Several agents answer {door} here; use one of {}.",
                    paths.join(", ")
                )))
            }
        }
    }
}

impl Hub {
    /// The hub's address as this caller should write it, with no final slash.
    pub fn base_url(&self, headers: &HeaderMap) -> String {
        let edge = &self.fleet().edge;
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let asked = || host.map(|host| format!("http://{host}"));
        edge.public_url.clone().or_else(asked).unwrap_or_else(|| edge.local_url.clone())
    }

    /// Whether such a request is turned away unless it has a key.
    pub fn needs_key(&self, role: &Role, headers: &HeaderMap) -> bool {
        !role.anonymous && !self.is_local(headers)
    }

    pub async fn admit(
        &self,
        door: &str,
        agent: Option<&str>,
        arrival: &Arrival,
    ) -> Result<Visit, Denied> {
        let headers = &arrival.headers;
        let fleet: Arc<Fleet> = self.fleet();
        let role = fleet.behind(door, agent)?;
        let is_anonymous =
            !headers.contains_key(header::AUTHORIZATION) && !self.needs_key(role, headers);
        let actor = if is_anonymous {
            Actor::Stranger("anonymous".to_owned())
        } else if let Principal::Operator(operator) = self.authenticate(arrival).await? {
            operator.by.actor
        } else {
            let message = "That token is for serving an agent, not for calling one.".to_owned();
            return Err(Denied { status: StatusCode::FORBIDDEN, message });
        };
        let by = By { actor, via: Some(door.to_owned()) };
        Ok(Visit { hub: self.clone(), by, agent: role.name.clone() })
    }
}
