use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// With the keys whose versions were not as expected, if the store can tell.
    #[error("Other nodes kept changing the board first; try again.")]
    Conflict(Vec<parlor_board::Key>),
    #[error(
        "The disk that holds the board is full, so nothing was stored; free some space and try again."
    )]
    Full,
    #[error("Another hub is already using the board in {}; stop it first, or use another folder.", .0.display())]
    InUse(PathBuf),
    #[error(
        "The board in {place} has format {found}, from a newer release than this one, which reads up to {known}; upgrade Parlor."
    )]
    Newer { place: String, found: i64, known: i64 },
    #[error("{0} is not a Parlor board; move it out of the way, or restore a backup.")]
    NotABoard(String),
    /// A whole sentence on what is wrong with how the store is set up.
    #[error("{0}")]
    Setting(String),
    #[error("The board is damaged ({0}); restore a backup.")]
    Damaged(String),
    #[error(
        "The board cannot be used ({0}); try again, or check its disk or server and its permissions."
    )]
    Unavailable(String),
    /// The sender of a blob failed, not the store.
    #[error("The upload stopped before its end ({0}).")]
    Upload(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull
            | io::ErrorKind::QuotaExceeded
            | io::ErrorKind::FileTooLarge => Self::Full,
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a record cannot be read: {error}"))
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Unavailable(error.to_string())
    }
}
