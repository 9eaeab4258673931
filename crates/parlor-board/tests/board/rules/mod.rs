//! An example of each rule.

mod accounts;
mod answers;
mod budgets;
mod callers;
mod holds;
mod keeping;
mod notices;
mod operating;
mod parking;
mod questions;
mod records;
mod replay;
mod trees;
mod turns;
