//! The audit trail, and erasing.

use axum::Json;
use parlor_wire::{AuditFilter, AuditPage, Erase, Erased};

use crate::extract::{Body, Params, Person};
use crate::problem::Problem;

pub(crate) async fn audit(
    Person(operator): Person,
    Params(filter): Params<AuditFilter>,
) -> Result<Json<AuditPage>, Problem> {
    Ok(Json(operator.audit_trail(&filter).await?))
}

pub(crate) async fn erase(
    Person(operator): Person,
    Body(request): Body<Erase>,
) -> Result<Json<Erased>, Problem> {
    Ok(Json(operator.erase(request).await?))
}
