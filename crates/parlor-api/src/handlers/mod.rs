//! Each handler decodes, calls the hub, and encodes.

pub(crate) mod blobs;
pub(crate) mod fleet;
pub(crate) mod keeping;
pub(crate) mod keys;
pub(crate) mod streams;
pub(crate) mod tasks;
pub(crate) mod turn;

type Answer<T> = Result<axum::Json<T>, crate::problem::Problem>;
