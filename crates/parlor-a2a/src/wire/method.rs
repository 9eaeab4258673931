//! The operations, and what each is called.

use super::Version;
use super::schema::{self, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetPush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
}

use Method::*;

impl Method {
    pub const ALL: [Self; 11] = [
        Send,
        Stream,
        Get,
        List,
        Cancel,
        Subscribe,
        SetPush,
        GetPush,
        ListPush,
        DeletePush,
        ExtendedCard,
    ];

    /// Empty if that version lacks it.
    pub fn name(self, version: Version) -> &'static str {
        let (current, legacy) = match self {
            Send => ("SendMessage", "message/send"),
            Stream => ("SendStreamingMessage", "message/stream"),
            Get => ("GetTask", "tasks/get"),
            List => ("ListTasks", ""),
            Cancel => ("CancelTask", "tasks/cancel"),
            Subscribe => ("SubscribeToTask", "tasks/resubscribe"),
            SetPush => ("CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"),
            GetPush => ("GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"),
            ListPush => ("ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"),
            DeletePush => {
                ("DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete")
            }
            ExtendedCard => ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
        };
        if version == Version::Current { current } else { legacy }
    }

    pub fn named(name: &str, version: Version) -> Option<Self> {
        Self::ALL.into_iter().find(|method| !name.is_empty() && method.name(version) == name)
    }

    pub fn streams(self) -> bool {
        matches!(self, Stream | Subscribe)
    }

    pub fn request(self) -> Shape {
        match self {
            Send | Stream => schema::SEND,
            Get => schema::GET,
            List => schema::LIST,
            Cancel | Subscribe => schema::ONE_TASK,
            SetPush => schema::PUSH,
            GetPush | DeletePush => schema::ONE_PUSH,
            ListPush => schema::LIST_PUSH,
            ExtendedCard => schema::TENANT_ONLY,
        }
    }

    pub fn response(self) -> Shape {
        match self {
            Send | Stream | Subscribe => schema::EVENT,
            Get | Cancel => schema::TASK,
            List => schema::TASKS,
            SetPush | GetPush => schema::PUSH,
            ListPush => schema::PUSHES,
            DeletePush => &[],
            ExtendedCard => schema::CARD,
        }
    }
}
