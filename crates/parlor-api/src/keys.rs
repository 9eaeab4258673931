//! The handlers for keys.

use axum::Json;
use parlor_wire::{Key, NewKey};

use crate::extract::{Body, Name, Person};
use crate::problem::Problem;

pub(crate) async fn list(Person(operator): Person) -> Result<Json<Vec<Key>>, Problem> {
    Ok(Json(operator.keys().await?))
}

pub(crate) async fn create(
    Person(operator): Person,
    Body(request): Body<NewKey>,
) -> Result<Json<Key>, Problem> {
    Ok(Json(operator.create_key(request).await?))
}

pub(crate) async fn revoke(
    Person(operator): Person,
    Name(name): Name,
) -> Result<Json<Key>, Problem> {
    Ok(Json(operator.revoke_key(&name).await?))
}
