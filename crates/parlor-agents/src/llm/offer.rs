//! The tools that the model is offered, under names that every provider takes.

use parlor_hub::board::Fingerprint;
use parlor_hub::board::words::{clip, suggest};
use parlor_hub::local::LocalTurn;
use parlor_openai::caller::Tool;
use parlor_wire::frames::Report;
use serde_json::json;

use super::builtins::Builtin;
use super::{Llm, subagents};
use crate::tools::{self, Patterns, Toolbox};

const LONGEST_NAME: usize = 64;

pub(super) enum Target {
    Builtin(Builtin),
    Subagent(String),
    Tool(Box<tools::Tool>),
}

impl Target {
    /// Its name in the configuration, if it is something that `approve` can name.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Builtin(_) => None,
            Self::Subagent(agent) => Some(agent),
            Self::Tool(tool) => Some(&tool.name),
        }
    }
}

#[derive(Default)]
pub(super) struct Offer {
    pub tools: Vec<Tool>,
    targets: Vec<Target>,
    /// A pattern in `approve` that matches nothing. It may be misspelt, or its tool renamed.
    pub idle_guard: Option<String>,
}

impl Offer {
    pub async fn gather(
        settings: &Llm,
        toolbox: &Toolbox,
        turn: &LocalTurn,
    ) -> Result<Self, Report> {
        let mut offer = Self::default();
        for builtin in Builtin::chosen(&settings.builtins) {
            offer.add(builtin.tool(), Target::Builtin(builtin));
        }
        for agent in &turn.hub.fleet().rules.policy(&turn.frame.agent).calls {
            let tool = subagents::tool(agent, &turn.hub.description(agent).await);
            offer.add(tool, Target::Subagent(agent.clone()));
        }
        for tool in toolbox.tools().await? {
            let (name, description) = (tool.name.clone(), tool.description.clone());
            let mut schema = tool.schema.clone();
            // OpenAI refuses an object that does not say which properties it has.
            if let Some(fields) = schema.as_object_mut() {
                fields.entry("properties").or_insert(json!({}));
            }
            offer.add(Tool { name, description, schema }, Target::Tool(Box::new(tool)));
        }
        let is_idle = |pattern: &&String| {
            let alone = Patterns(vec![pattern.to_string()]);
            !offer.targets.iter().filter_map(Target::name).any(|name| alone.allow(name))
        };
        offer.idle_guard = settings.approve.0.iter().find(is_idle).cloned();
        Ok(offer)
    }

    fn add(&mut self, mut tool: Tool, target: Target) {
        let is_odd = |letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter);
        let plain = tool.name.replacen('.', "__", 1);
        let mut name = plain.replace(is_odd, "_");
        // A name depends on the tool's own alone where it can, so that it outlasts a changed list.
        if name != plain || name.len() > LONGEST_NAME || self.find(&name).is_some() {
            name.truncate(LONGEST_NAME - 9);
            name += &format!("_{}", &Fingerprint::of(&tool.name).to_string()[1..9]);
        }
        tool.name = name;
        self.tools.push(tool);
        self.targets.push(target);
    }

    pub fn find(&self, name: &str) -> Option<&Target> {
        self.tools.iter().position(|tool| tool.name == name).map(|at| &self.targets[at])
    }

    /// What to tell a model that called `name`, which is not here.
    pub fn lacks(&self, name: &str) -> String {
        let hint = suggest(name, self.tools.iter().map(|tool| tool.name.as_str()));
        let hint = hint.unwrap_or("You have no tools.".to_owned());
        format!("There is no tool named `{}`. {hint}", clip(name, LONGEST_NAME))
    }

    /// What people call the tool that the model calls `name`.
    pub fn title<'a>(&'a self, name: &'a str) -> &'a str {
        self.find(name).and_then(Target::name).unwrap_or(name)
    }

    /// It has more than the built-in tools.
    pub fn reaches_out(&self) -> bool {
        self.targets.iter().any(|target| target.name().is_some())
    }
}
