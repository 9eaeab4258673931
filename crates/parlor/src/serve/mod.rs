//! Wiring the hub together, and the commands that work on its folder.

mod backup;
mod check;
mod files;
mod init;
mod listeners;
mod migrate;
mod notifiers;
mod reload;
mod running;
mod storage;
mod up;

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use axum::Router;
pub use backup::{backup, restore};
pub use check::check;
pub use init::init;
pub use migrate::migrate;
use parlor_hub::{Courier, Hub};
pub use running::{Running, start_demo};
pub use up::up;

use crate::exit::Failure;

pub struct Door {
    pub name: &'static str,
    /// Where an agent answers at this door.
    pub path: fn(&str) -> String,
    routes: fn(Hub) -> Router,
    /// Carries the subscriptions that name this door.
    courier: Option<fn() -> Arc<dyn Courier>>,
}

pub const DOORS: &[Door] = &[
    Door {
        name: parlor_a2a::NAME,
        path: parlor_a2a::path,
        routes: parlor_a2a::routes,
        courier: Some(parlor_a2a::courier),
    },
    Door {
        name: parlor_nlip::NAME,
        path: parlor_nlip::path,
        routes: parlor_nlip::routes,
        courier: None,
    },
    Door {
        name: parlor_mcp::NAME,
        path: parlor_mcp::path,
        routes: parlor_mcp::routes,
        courier: None,
    },
    Door {
        name: parlor_openai::NAME,
        path: parlor_openai::path,
        routes: parlor_openai::routes,
        courier: None,
    },
    Door {
        name: parlor_agui::NAME,
        path: parlor_agui::path,
        routes: parlor_agui::routes,
        courier: None,
    },
    Door {
        name: parlor_amtp::NAME,
        path: parlor_amtp::path,
        routes: parlor_amtp::routes,
        courier: Some(parlor_amtp::courier),
    },
];

fn failed(why: impl Display) -> Failure {
    Failure::refused(why.to_string())
}

fn unwritable(error: std::io::Error) -> Failure {
    failed(parlor_store::Error::from(error))
}

/// A hub goes on even if nobody is reading what it says, where `eprintln!` would panic.
fn say(line: impl Display) {
    if parlor_telemetry::logs::is_json() {
        return tracing::info!("{line}");
    }
    let _ = writeln!(std::io::stderr(), "{line}");
}
