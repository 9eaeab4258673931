//! What the forms do.

use parlor_hub::board::words::count;
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_wire::{Action, Bulk, Content, Part, Question, RetryOptions, Submit, SubmitAnswer};

use crate::fields::Fields;
use crate::pages::board;
use crate::reply::{Done, Problem};
use crate::schema;
use crate::session::Posted;

const MOST_SELECTED: usize = 1_000;

fn action(fields: &Fields) -> Result<(Action, &'static str), Problem> {
    Ok(match fields.required("verb")? {
        "cancel" => (Action::Cancel, "Canceled"),
        "retry" | "fresh" => (Action::Retry, "Retried"),
        "pause" => (Action::Pause, "Paused"),
        "resume" => (Action::Resume, "Resumed"),
        _ => return Err(RefusalKind::Invalid.because("The form names no known action.").into()),
    })
}

pub async fn on_tasks(posted: Posted) -> Result<Done, Problem> {
    let Posted(viewer, fields) = &posted;
    let (operator, (action, verb)) = (&viewer.operator, action(fields)?);
    let fresh = fields.get("verb") == Some("fresh");
    let retry = RetryOptions { fresh, from_step: fields.owned("from_step") };
    let (mut done, mut refusals) = (Vec::new(), Vec::new());
    if fields.get("everything").is_some() {
        let filter = board::filter(fields);
        let result = operator.bulk(&Bulk { action, filter, retry, dry_run: false }).await?;
        done = result.tasks;
        refusals.extend(result.refused.into_iter().map(|refused| refused.error.message));
    } else {
        let ids: Vec<String> = fields.all("task").take(MOST_SELECTED).map(str::to_owned).collect();
        let mut tasks = operator.summaries(&ids).await?;
        // Parents are cancelled before their children, and tasks retried before their dependents.
        tasks.sort_by(|a, b| a.created_at.cmp(&b.created_at));
        if action == Action::Cancel {
            tasks.reverse();
            tasks.sort_by_key(|task| task.parent.is_some());
        }
        for task in &tasks {
            match operator.act(action, &task.id, &retry).await {
                Ok(task) => done.push(task),
                Err(refusal) if tasks.len() == 1 => return Err(refusal.into()),
                Err(refusal) => refusals.push(refusal.message),
            }
        }
    }
    let mut message = format!("{verb} {}.", count(done.len() as u64, "task"));
    if let Some(first) = refusals.first() {
        message += &format!(" Left {} alone. {first}", refusals.len());
    }
    let successor =
        done.first().filter(|_| action == Action::Retry && fields.get("follow").is_some());
    Ok(Done { go: successor.map(|task| format!("tasks/{}", task.id)), ..posted.done(message) })
}

pub async fn on_agent(posted: Posted) -> Result<Done, Problem> {
    let Posted(viewer, fields) = &posted;
    let (action, verb) = action(fields)?;
    if !matches!(action, Action::Pause | Action::Resume) {
        return Err(RefusalKind::Invalid.because("An agent can be paused or resumed.").into());
    }
    let agent = viewer.operator.pause_agent(fields.required("agent")?, action == Action::Pause);
    let message = format!("{verb} {}.", agent.await?.name);
    Ok(posted.done(message))
}

/// The text, and the files that the script has uploaded.
fn message(fields: &Fields) -> Result<Vec<Part>, Refusal> {
    let mut parts: Vec<Part> = fields.get("text").map(Part::text).into_iter().collect();
    for file in fields.all("file") {
        let broken = |_| RefusalKind::Invalid.because("An attachment is damaged; add it again.");
        parts.push(parlor_net::json::parse(file.as_bytes()).map_err(broken)?);
    }
    if parts.is_empty() {
        return Err(RefusalKind::Invalid.because("Write something first."));
    }
    Ok(parts)
}

pub fn answer_parts(question: &Question, fields: &Fields) -> Result<Vec<Part>, Refusal> {
    let choice =
        fields.get("choice").and_then(|at| question.choices.get(at.parse::<usize>().ok()?));
    match (&question.schema, choice) {
        (_, Some(choice)) => Ok(vec![Part::text(choice)]),
        (Some(schema), None) if fields.get("text").is_none() => {
            let value = schema::Field::of(schema).answer(fields);
            let value = value.map_err(|why| RefusalKind::Unfit.because(why))?;
            Ok(vec![Part::new(Content::Data(value))])
        }
        _ => message(fields),
    }
}

async fn answer_question(Posted(viewer, fields): &Posted, id: &str) -> Result<Question, Refusal> {
    let question = viewer.operator.question(id).await?;
    let (parts, key) = (answer_parts(&question, fields)?, fields.owned("key"));
    viewer.operator.answer(SubmitAnswer { to: question.id, parts, key, text: None }).await
}

pub async fn answer(posted: Posted) -> Result<Done, Problem> {
    let question = answer_question(&posted, posted.1.required("question")?).await?;
    Ok(posted.done(format!("Answered {}.", question.agent)))
}

/// A message in the chat, which answers the question that its page was showing, if any.
pub async fn say(posted: Posted) -> Result<Done, Problem> {
    let Posted(viewer, fields) = &posted;
    if let Some(id) = fields.get("question") {
        answer_question(&posted, id).await?;
        return Ok(posted.done(None));
    }
    let submit = Submit {
        agent: fields.required("agent")?.to_owned(),
        parts: message(fields)?,
        thread: fields.owned("thread"),
        key: fields.owned("key"),
        ..Submit::default()
    };
    let (task, _) = viewer.operator.submit(submit).await?;
    let page = format!("console/chat/{}?thread={}", task.agent, task.thread);
    Ok(Done { go: fields.get("thread").is_none().then_some(page), ..posted.done(None) })
}
