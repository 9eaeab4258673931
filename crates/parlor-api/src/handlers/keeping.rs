//! The audit trail, and erasing.

use axum::Json;
use parlor_wire::{AuditFilter, AuditPage, Erase, Erased};

use super::Answer;
use crate::extract::{Body, Params, Person};

pub(crate) async fn audit(
    Person(operator): Person,
    Params(filter): Params<AuditFilter>,
) -> Answer<AuditPage> {
    Ok(Json(operator.audit_trail(&filter).await?))
}

pub(crate) async fn erase(Person(operator): Person, Body(request): Body<Erase>) -> Answer<Erased> {
    Ok(Json(operator.erase(request).await?))
}
