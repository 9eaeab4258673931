//! A [`TaskQuery`] as SQL.

use parlor_board::State;

use crate::layout::signed;
use crate::{ByStatus, TaskQuery};

pub(crate) enum Value {
    Text(String),
    Number(i64),
}

pub(crate) struct Dialect {
    /// Goes before a parameter's number.
    pub mark: char,
    /// Goes before a column whose index is worse than another that the query can use.
    pub shun: &'static str,
    /// The function that finds a substring.
    pub find: &'static str,
}

/// The clauses that follow `FROM tasks`, and their parameters.
pub(crate) fn clauses(query: &TaskQuery, dialect: &Dialect) -> (String, Vec<Value>) {
    let (mut conditions, mut values) = (vec!["TRUE".to_owned()], Vec::new());
    let mut marks = |more: Vec<Value>| {
        let numbers = (values.len() + 1..).take(more.len());
        let marks: Vec<_> = numbers.map(|number| format!("{}{number}", dialect.mark)).collect();
        values.extend(more);
        if marks.is_empty() { "NULL".to_owned() } else { marks.join(", ") }
    };
    let text = |text: &str| Value::Text(text.to_owned());
    let number = |number: i64| vec![Value::Number(number)];
    let shun = |is_worse: bool| if is_worse { dialect.shun } else { "" };
    let ids = [
        ("thread", query.thread.map(|id| id.to_string())),
        ("parent", query.parent.map(|id| id.to_string())),
        ("root", query.root.map(|id| id.to_string())),
    ];
    let by_id = ids.iter().any(|(_, id)| id.is_some());
    for (column, id) in ids {
        conditions.extend(id.map(|id| format!("{column} = {}", marks(vec![Value::Text(id)]))));
    }
    let mut states = query.states.clone();
    if let Some(stalled) = &query.stalled {
        let reasons = marks(stalled.reasons.iter().map(|reason| text(reason.as_str())).collect());
        let agents = marks(stalled.ready_agents.iter().map(|agent| text(agent)).collect());
        conditions.push(format!(
            "(reason IN ({reasons}) OR (ready_at IS NOT NULL AND {}agent IN ({agents})))",
            shun(true)
        ));
        if states.is_empty() {
            states.extend(State::ALL.into_iter().filter(|state| state.is_live()));
        }
    }
    // Most tasks are completed, so that state narrows less than an agent does, and any other more.
    let by_state = !states.is_empty() && !states.contains(&State::Completed);
    if !states.is_empty() {
        let by_agent = query.agent.is_some() && !by_state;
        let marks = marks(states.iter().map(|state| text(state.as_str())).collect());
        conditions.push(format!("{}state IN ({marks})", shun(by_id || by_agent)));
    }
    if let Some(agent) = &query.agent {
        conditions.push(format!("{}agent = {}", shun(by_id || by_state), marks(vec![text(agent)])));
    }
    if let Some(since) = query.created_since {
        conditions.push(format!("created_at >= {}", marks(number(since.0))));
    }
    if query.roots_only {
        conditions.push("parent IS NULL".to_owned());
    }
    if let Some(lane) = &query.lane {
        conditions.push(format!("lane = {}", marks(vec![text(lane)])));
        // A partial index is used only by a query that repeats its condition.
        conditions.extend(lane.starts_with("person:").then(|| "lane LIKE 'person:%'".to_owned()));
    }
    for word in &query.words {
        conditions.push(format!("{}(title, {}) > 0", dialect.find, marks(vec![text(word)])));
    }
    if let Some(above) = query.above {
        conditions.push(format!("row > {}", marks(number(signed(above)))));
    }
    let (beyond, order) = if query.oldest_first { (">", "ASC") } else { ("<", "DESC") };
    if let Some(cursor) = query.cursor {
        conditions.push(format!("row {beyond} {}", marks(number(signed(cursor)))));
    }
    let mut order = format!("row {order}");
    if let Some(ByStatus { stage, since, after }) = &query.shown {
        order = "status_at DESC, id DESC".to_owned();
        conditions.push("status_at IS NOT NULL".to_owned());
        conditions.extend(stage.map(|it| format!("stage = {}", marks(vec![text(it.as_str())]))));
        conditions.extend(since.map(|since| format!("status_at >= {}", marks(number(since.0)))));
        if let Some((at, id)) = after {
            let place = marks(vec![Value::Number(at.0), Value::Text(id.to_string())]);
            conditions.push(format!("(status_at, id) < ({place})"));
        }
    }
    let (conditions, limit) = (conditions.join(" AND "), marks(number(signed(query.limit))));
    (format!("WHERE {conditions} ORDER BY {order} LIMIT {limit}"), values)
}
