//! One module for each page: read through the `Operator`, then render.

pub mod agent;
mod attention;
pub mod audit;
pub mod board;
mod board_views;
pub mod chat;
pub mod fleet;
pub mod inbox;
pub mod link;
pub mod task;
mod task_tabs;
