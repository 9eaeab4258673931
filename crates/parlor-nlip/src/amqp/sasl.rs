//! The start of a connection: the protocol headers, and SASL between them.

use axum::http::StatusCode;
use fe2o3_amqp_types::primitives::{Binary, Symbol};
use fe2o3_amqp_types::sasl::{
    SaslChallenge, SaslCode, SaslInit, SaslMechanisms, SaslOutcome, SaslResponse,
};
use serde::Serialize;

use super::Fault;
use super::transport::{Layer, Transport, encode};

pub enum Login {
    /// Anonymous, or known by its certificate.
    Nameless,
    Plain {
        name: String,
        password: String,
    },
}

fn say(transport: &mut Transport, frame: &impl Serialize) -> Result<(), Fault> {
    transport.put(Layer::Sasl, 0, &[&encode(frame)?]);
    Ok(())
}

/// None if the client goes straight to AMQP. Otherwise [`conclude`] must follow.
pub async fn offer(
    transport: &mut Transport,
    has_certificate: bool,
) -> Result<Option<Login>, Fault> {
    let announced = transport.announced().await?;
    transport.announce(announced.unwrap_or(Layer::Sasl));
    match announced {
        Some(Layer::Amqp) => return Ok(None),
        Some(Layer::Sasl) => {}
        None => {
            transport.finish().await;
            return Err(Fault::ended("the client does not speak AMQP 1.0"));
        }
    }
    let offered = &["EXTERNAL", "PLAIN", "ANONYMOUS"][usize::from(!has_certificate)..];
    let names: Vec<Symbol> = offered.iter().map(|name| Symbol::from(*name)).collect();
    say(transport, &SaslMechanisms { sasl_server_mechanisms: names.into() })?;
    let init: SaslInit = transport.expect(Layer::Sasl).await?;
    let login = match (init.mechanism.as_str(), init.initial_response) {
        ("PLAIN", Some(response)) => plain(&response),
        ("PLAIN", None) => {
            say(transport, &SaslChallenge { challenge: Binary::new() })?;
            plain(&transport.expect::<SaslResponse>(Layer::Sasl).await?.response)
        }
        (name, _) => offered.contains(&name).then_some(Login::Nameless),
    };
    if login.is_none() {
        conclude(transport, Some(StatusCode::UNAUTHORIZED)).await?;
    }
    Ok(login)
}

fn plain(response: &[u8]) -> Option<Login> {
    let mut fields = str::from_utf8(response).ok()?.splitn(3, '\0').skip(1);
    Some(Login::Plain { name: fields.next()?.to_owned(), password: fields.next()?.to_owned() })
}

/// Fails if there is a `refusal`, once the client has been told.
pub async fn conclude(transport: &mut Transport, refusal: Option<StatusCode>) -> Result<(), Fault> {
    let code = match refusal.map(|status| status.as_u16()) {
        None => SaslCode::Ok,
        Some(401 | 403) => SaslCode::Auth,
        Some(_) => SaslCode::SysTemp,
    };
    say(transport, &SaslOutcome { code, additional_data: None })?;
    if refusal.is_some() {
        transport.finish().await;
        return Err(Fault::ended("the login was refused"));
    }
    transport.announce(Layer::Amqp);
    expect_amqp(transport).await
}

/// A client's start with no SASL. False if the server insists on it.
pub async fn skip(transport: &mut Transport) -> bool {
    transport.announce(Layer::Amqp);
    expect_amqp(transport).await.is_ok()
}

pub async fn log_in(transport: &mut Transport, login: Login) -> Result<(), Fault> {
    transport.announce(Layer::Sasl);
    if transport.announced().await? != Some(Layer::Sasl) {
        return Err(Fault::ended("it does not speak AMQP 1.0 with SASL"));
    }
    let offered = transport.expect::<SaslMechanisms>(Layer::Sasl).await?.sasl_server_mechanisms;
    let (usable, response) = match login {
        Login::Nameless => (&["EXTERNAL", "ANONYMOUS"][..], String::new()),
        Login::Plain { name, password } => (&["PLAIN"][..], format!("\0{name}\0{password}")),
    };
    let is_offered = |name: &&&str| offered.0.iter().any(|offer| offer.as_str() == **name);
    let Some(name) = usable.iter().find(is_offered) else {
        return Err(Fault::ended(format!("it does not take SASL {}", usable.join(" or "))));
    };
    let (mechanism, initial_response) = (Symbol::from(*name), Some(Binary::from(response)));
    say(transport, &SaslInit { mechanism, initial_response, hostname: None })?;
    if !matches!(transport.expect::<SaslOutcome>(Layer::Sasl).await?.code, SaslCode::Ok) {
        return Err(Fault::ended("it refused the login"));
    }
    transport.announce(Layer::Amqp);
    expect_amqp(transport).await
}

async fn expect_amqp(transport: &mut Transport) -> Result<(), Fault> {
    match transport.announced().await? {
        Some(Layer::Amqp) => Ok(()),
        _ => Err(Fault::ended("it does not speak AMQP 1.0")),
    }
}
