//! The fields of A2A 1.0's messages. The JSON reader, the protobuf codec and the checks for what
//! is missing all go by these tables.

pub type Shape = &'static [Field];

#[derive(Clone, Copy)]
pub struct Field {
    pub number: u64,
    /// In JSON.
    pub name: &'static str,
    pub kind: Kind,
    pub count: Count,
    pub is_required: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Bytes,
    Flag,
    Integer,
    /// The names, in the order of their numbers.
    Choice(&'static [&'static str]),
    Time,
    /// Any JSON object.
    Object,
    /// Any JSON.
    Json,
    Of(Shape),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    /// Its default value is the same as its absence.
    One,
    /// Its default value is a value.
    Maybe,
    List,
    /// With text for keys.
    Map,
}

use Kind::{Bytes, Choice, Flag, Integer, Json, Object, Of, Text, Time};

pub const fn field(number: u64, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind, count: Count::One, is_required: false }
}

const fn text(number: u64, name: &'static str) -> Field {
    field(number, name, Text)
}

impl Field {
    const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    const fn maybe(self) -> Self {
        Self { count: Count::Maybe, ..self }
    }

    const fn list(self) -> Self {
        Self { count: Count::List, ..self }
    }

    const fn map(self) -> Self {
        Self { count: Count::Map, ..self }
    }
}

const ROLE: Kind = Choice(&["ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"]);
const STATE: Kind = Choice(&[
    "TASK_STATE_UNSPECIFIED",
    "TASK_STATE_SUBMITTED",
    "TASK_STATE_WORKING",
    "TASK_STATE_COMPLETED",
    "TASK_STATE_FAILED",
    "TASK_STATE_CANCELED",
    "TASK_STATE_INPUT_REQUIRED",
    "TASK_STATE_REJECTED",
    "TASK_STATE_AUTH_REQUIRED",
]);

const PART: Shape = &[
    text(1, "text").maybe(),
    field(2, "raw", Bytes).maybe(),
    text(3, "url").maybe(),
    field(4, "data", Json).maybe(),
    field(5, "metadata", Object),
    text(6, "filename"),
    text(7, "mediaType"),
];
const MESSAGE: Shape = &[
    text(1, "messageId").required(),
    text(2, "contextId"),
    text(3, "taskId"),
    field(4, "role", ROLE).required(),
    field(5, "parts", Of(PART)).list().required(),
    field(6, "metadata", Object),
    text(7, "extensions").list(),
    text(8, "referenceTaskIds").list(),
];
const ARTIFACT: Shape = &[
    text(1, "artifactId").required(),
    text(2, "name"),
    field(4, "parts", Of(PART)).list().required(),
];
const STATUS: Shape = &[
    field(1, "state", STATE).required(),
    field(2, "message", Of(MESSAGE)),
    field(3, "timestamp", Time),
];
pub const TASK: Shape = &[
    text(1, "id").required(),
    text(2, "contextId"),
    field(3, "status", Of(STATUS)).required(),
    field(4, "artifacts", Of(ARTIFACT)).list(),
    field(5, "history", Of(MESSAGE)).list(),
];
const STATUS_UPDATE: Shape =
    &[text(1, "taskId"), text(2, "contextId"), field(3, "status", Of(STATUS))];
const ARTIFACT_UPDATE: Shape = &[
    text(1, "taskId"),
    text(2, "contextId"),
    field(3, "artifact", Of(ARTIFACT)),
    field(4, "append", Flag),
    field(5, "lastChunk", Flag),
];
/// The reply to a send is the first two of these.
pub const EVENT: Shape = &[
    field(1, "task", Of(TASK)),
    field(2, "message", Of(MESSAGE)),
    field(3, "statusUpdate", Of(STATUS_UPDATE)),
    field(4, "artifactUpdate", Of(ARTIFACT_UPDATE)),
];

const TENANT: Field = text(1, "tenant");
pub const TENANT_ONLY: Shape = &[TENANT];
pub const PUSH: Shape = &[
    TENANT,
    text(2, "id"),
    text(3, "taskId"),
    text(4, "url").required(),
    text(5, "token"),
    field(6, "authentication", Of(&[text(1, "scheme").required(), text(2, "credentials")])),
];
const CONFIGURATION: Shape = &[
    text(1, "acceptedOutputModes").list(),
    field(2, "taskPushNotificationConfig", Of(PUSH)),
    field(3, "historyLength", Integer).maybe(),
    field(4, "returnImmediately", Flag),
];
pub const SEND: Shape = &[
    TENANT,
    field(2, "message", Of(MESSAGE)).required(),
    field(3, "configuration", Of(CONFIGURATION)),
    field(4, "metadata", Object),
];
pub const GET: Shape =
    &[TENANT, text(2, "id").required(), field(3, "historyLength", Integer).maybe()];
pub const ONE_TASK: Shape = &[TENANT, text(2, "id").required()];
pub const LIST: Shape = &[
    TENANT,
    text(2, "contextId"),
    field(3, "status", STATE),
    field(4, "pageSize", Integer).maybe(),
    text(5, "pageToken"),
    field(6, "historyLength", Integer).maybe(),
    field(7, "statusTimestampAfter", Time),
    field(8, "includeArtifacts", Flag),
];
pub const TASKS: Shape = &[
    field(1, "tasks", Of(TASK)).list(),
    text(2, "nextPageToken"),
    field(3, "pageSize", Integer),
    field(4, "totalSize", Integer),
];
pub const ONE_PUSH: Shape = &[TENANT, text(2, "taskId").required(), text(3, "id")];
pub const LIST_PUSH: Shape = &[
    text(1, "taskId").required(),
    field(2, "pageSize", Integer),
    text(3, "pageToken"),
    text(4, "tenant"),
];
pub const PUSHES: Shape = &[field(1, "configs", Of(PUSH)).list(), text(2, "nextPageToken")];

const ABOUT: Field = text(1, "description");
const fn scopes(number: u64) -> Field {
    text(number, "scopes").map()
}
const BY_TOKEN: Shape = &[text(1, "tokenUrl"), text(2, "refreshUrl"), scopes(3)];
const BY_CODE: Shape = &[
    text(1, "authorizationUrl"),
    text(2, "tokenUrl"),
    text(3, "refreshUrl"),
    scopes(4),
    field(5, "pkceRequired", Flag),
];
const BY_DEVICE: Shape =
    &[text(1, "deviceAuthorizationUrl"), text(2, "tokenUrl"), text(3, "refreshUrl"), scopes(4)];
const FLOWS: Shape = &[
    field(1, "authorizationCode", Of(BY_CODE)),
    field(2, "clientCredentials", Of(BY_TOKEN)),
    field(3, "implicit", Of(&[text(1, "authorizationUrl"), text(2, "refreshUrl"), scopes(3)])),
    field(4, "password", Of(BY_TOKEN)),
    field(5, "deviceCode", Of(BY_DEVICE)),
];
const API_KEY: Shape = &[ABOUT, text(2, "location").required(), text(3, "name").required()];
const HTTP: Shape = &[ABOUT, text(2, "scheme").required(), text(3, "bearerFormat")];
const OAUTH: Shape =
    &[ABOUT, field(2, "flows", Of(FLOWS)).required(), text(3, "oauth2MetadataUrl")];
const SCHEME: Shape = &[
    field(1, "apiKeySecurityScheme", Of(API_KEY)),
    field(2, "httpAuthSecurityScheme", Of(HTTP)),
    field(3, "oauth2SecurityScheme", Of(OAUTH)),
    field(4, "openIdConnectSecurityScheme", Of(&[ABOUT, text(2, "openIdConnectUrl").required()])),
    field(5, "mtlsSecurityScheme", Of(&[ABOUT])),
];
const REQUIREMENT: Shape = &[field(1, "schemes", Of(&[text(1, "list").list()])).map()];
const INTERFACE: Shape = &[
    text(1, "url").required(),
    text(2, "protocolBinding").required(),
    text(3, "tenant"),
    text(4, "protocolVersion").required(),
];
const EXTENSION: Shape = &[
    text(1, "uri"),
    text(2, "description"),
    field(3, "required", Flag),
    field(4, "params", Object),
];
const CAPABILITIES: Shape = &[
    field(1, "streaming", Flag).maybe(),
    field(2, "pushNotifications", Flag).maybe(),
    field(3, "extensions", Of(EXTENSION)).list(),
    field(4, "extendedAgentCard", Flag).maybe(),
];
const SKILL: Shape = &[
    text(1, "id").required(),
    text(2, "name").required(),
    text(3, "description").required(),
    text(4, "tags").list().required(),
    text(5, "examples").list(),
    text(6, "inputModes").list(),
    text(7, "outputModes").list(),
    field(8, "securityRequirements", Of(REQUIREMENT)).list(),
];
const SIGNATURE: Shape =
    &[text(1, "protected").required(), text(2, "signature").required(), field(3, "header", Object)];
pub const CARD: Shape = &[
    text(1, "name").required(),
    text(2, "description").required(),
    field(3, "supportedInterfaces", Of(INTERFACE)).list().required(),
    field(4, "provider", Of(&[text(1, "url").required(), text(2, "organization").required()])),
    text(5, "version").required(),
    text(6, "documentationUrl").maybe(),
    field(7, "capabilities", Of(CAPABILITIES)).required(),
    field(8, "securitySchemes", Of(SCHEME)).map(),
    field(9, "securityRequirements", Of(REQUIREMENT)).list(),
    text(10, "defaultInputModes").list().required(),
    text(11, "defaultOutputModes").list().required(),
    field(12, "skills", Of(SKILL)).list().required(),
    field(13, "signatures", Of(SIGNATURE)).list(),
    text(14, "iconUrl").maybe(),
];

/// gRPC's own account of an error, and the one kind of detail that A2A puts in it.
pub const RPC_STATUS: Shape = &[
    field(1, "code", Integer),
    text(2, "message"),
    field(3, "details", Of(&[text(1, "type"), field(2, "value", Of(ERROR_INFO))])).list(),
];
const ERROR_INFO: Shape = &[text(1, "reason"), text(2, "domain"), text(3, "metadata").map()];
