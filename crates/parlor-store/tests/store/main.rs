//! The contract that every store keeps, and what only PostgreSQL has to face.
#![cfg(test)]

mod contract;
mod faults;
mod journal;
mod nodes;
mod samples;
mod server;
mod setup;
mod tls;
