use crate::is_default;

json_types! {
    /// Makes a key. With no scope, it may call every agent that has a door.
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct NewKey {
        /// Its holder's name on the board.
        pub name: String,
        /// The agents that it may call.
        #[serde(default, skip_serializing_if = "is_default")]
        pub agents: Vec<String>,
        /// The agents that it may serve.
        #[serde(default, skip_serializing_if = "is_default")]
        pub workers: Vec<String>,
        /// It may do everything.
        #[serde(default, skip_serializing_if = "is_default")]
        pub operator: bool,
        /// It may read `/metrics`, and nothing else.
        #[serde(default, skip_serializing_if = "is_default")]
        pub metrics: bool,
        /// A time, or a duration from now such as `90d`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub expires: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub limits: KeyLimits,
    }

    /// What is left out is as `[callers]` says. A day ends at midnight UTC.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct KeyLimits {
        #[serde(skip_serializing_if = "is_default")]
        pub open_tasks: Option<u64>,
        #[serde(skip_serializing_if = "is_default")]
        pub daily_tasks: Option<u64>,
        #[serde(skip_serializing_if = "is_default")]
        pub daily_tokens: Option<u64>,
        #[serde(skip_serializing_if = "is_default")]
        pub daily_cost: Option<f64>,
    }

    pub struct Key {
        pub name: String,
        /// `caller`, `worker`, `operator` or `metrics`.
        pub kind: String,
        /// Whom it may call or serve. A caller's key with none may call any that has a door.
        #[serde(default, skip_serializing_if = "is_default")]
        pub agents: Vec<String>,
        pub created_at: String,
        #[serde(default, skip_serializing_if = "is_default")]
        pub expires_at: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub limits: KeyLimits,
        /// The secret. It is given only as the key is made.
        #[serde(default, skip_serializing_if = "is_default")]
        pub token: Option<String>,
    }
}
