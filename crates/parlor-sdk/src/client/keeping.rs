//! The audit trail and erasing, for the `parlor` command. They are not part of the public API.

use parlor_wire::{AuditFilter, AuditPage, Erase, Erased};

use crate::{Client, Error};

#[doc(hidden)]
impl Client {
    pub async fn audit(&self, filter: &AuditFilter) -> Result<AuditPage, Error> {
        self.transport.get(&["audit"], filter).await
    }

    pub async fn erase(&self, request: &Erase) -> Result<Erased, Error> {
        self.transport.post_once(&["erasures"], Some(request)).await
    }
}
