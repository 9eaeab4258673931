//! The board's rules and promises, on a pretend clock.

#![cfg(test)]

mod driver;
mod promises;
mod rules;
mod simulation;
mod verbs;
