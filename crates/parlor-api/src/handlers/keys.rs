//! Keys.

use axum::Json;
use parlor_wire::{Key, NewKey};

use super::Answer;
use crate::extract::{Body, Name, Person};

pub(crate) async fn list(Person(operator): Person) -> Answer<Vec<Key>> {
    Ok(Json(operator.keys().await?))
}

pub(crate) async fn create(Person(operator): Person, Body(request): Body<NewKey>) -> Answer<Key> {
    Ok(Json(operator.create_key(request).await?))
}

pub(crate) async fn revoke(Person(operator): Person, Name(name): Name) -> Answer<Key> {
    Ok(Json(operator.revoke_key(&name).await?))
}
