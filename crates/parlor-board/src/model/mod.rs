//! What the board stores. The serialised form of these types is the stored format.

mod account;
mod actor;
mod agent;
mod deed;
mod event;
mod hold;
mod id;
mod memo;
mod message;
mod node;
mod note;
mod notice;
mod question;
mod reason;
mod record;
mod subscription;
mod task;
mod thread;
mod time;
mod trace;
mod tree;
mod turn;
mod waits;

pub use account::*;
pub use actor::*;
pub use agent::*;
pub use deed::*;
pub use event::*;
pub use hold::*;
pub use id::*;
pub use memo::*;
pub use message::*;
pub use node::*;
pub use note::*;
pub use notice::*;
pub use question::*;
pub use reason::*;
pub use record::*;
pub use subscription::*;
pub use task::*;
pub use thread::*;
pub use time::*;
pub use trace::*;
pub use tree::*;
pub use turn::*;
pub use waits::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
