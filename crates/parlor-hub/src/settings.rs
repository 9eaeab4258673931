//! Settings whose types only a protocol's own crate knows.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// At most one value of each type. A reload compares them, to see what changed.
#[derive(Clone, Default)]
pub struct Settings(Vec<Arc<dyn Setting>>);

pub trait Setting: Any + Send + Sync {
    fn is_same(&self, other: &dyn Any) -> bool;
}

impl<T: Any + Send + Sync + PartialEq> Setting for T {
    fn is_same(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        self.0.len() == other.0.len() && pairs.all(|(ours, theirs)| (**ours).is_same(&**theirs))
    }
}

impl Settings {
    pub fn insert<T: Setting>(&mut self, value: T) {
        self.0.retain(|known| !(&**known as &dyn Any).is::<T>());
        self.0.push(Arc::new(value));
    }

    pub fn get<T: Setting>(&self) -> Option<&T> {
        self.0.iter().find_map(|known| (&**known as &dyn Any).downcast_ref())
    }
}

/// They may hold secrets.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Settings")
    }
}
