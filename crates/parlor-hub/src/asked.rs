//! The questions that are put to a caller, for protocols that show several or name one alone.

use parlor_board::words::clip;
use parlor_board::{
    Addressee, Key, Prompt, Question, QuestionId, Refusal, Task, TaskId, Timestamp,
};

use crate::Visit;
use crate::door::screen;

/// How many are shown at once. The rest follow as these are answered.
const MOST_OPEN: usize = 100;

/// A question, with nothing that tells which task in the tree asked it.
#[derive(Clone, Debug)]
pub struct Asked {
    pub id: QuestionId,
    /// The caller's own task.
    pub task: TaskId,
    pub prompt: Prompt,
    pub deadline: Option<Timestamp>,
    pub is_open: bool,
}

impl From<Question> for Asked {
    fn from(Question { id, root, prompt, deadline, closure, .. }: Question) -> Self {
        Self { id, task: root, prompt, deadline, is_open: closure.is_none() }
    }
}

impl Visit {
    /// Oldest first.
    pub async fn open_questions(&self, task: TaskId) -> Result<Vec<Asked>, Refusal> {
        let task = self.own(&task.to_string()).await.map_err(screen)?;
        let keys = task.questions.for_caller.into_iter().take(MOST_OPEN).map(Key::Question);
        let found = self.hub.records::<Question>(keys).await.map_err(screen)?;
        Ok(found.into_iter().flatten().map(Asked::from).filter(|asked| asked.is_open).collect())
    }

    /// One that was put to the caller in this thread, whether or not it is still open.
    pub async fn question(&self, thread: &str, id: &str) -> Result<Asked, Refusal> {
        let unknown = || Refusal::no_question(clip(id, 60));
        let key = Key::Question(QuestionId::parse(id).ok_or_else(|| screen(unknown()))?);
        let question = self.hub.record::<Question>(key).await.map_err(screen)?;
        let question = question.filter(|it| matches!(it.addressee, Addressee::Caller(_)));
        let question = question.ok_or_else(|| screen(unknown()))?;
        let root = self.hub.record::<Task>(Key::Task(question.root)).await.map_err(screen)?;
        // A thread has one caller and one agent.
        let thread = self.thread_id(thread).await?;
        root.filter(|root| root.thread == thread).ok_or_else(|| screen(unknown()))?;
        Ok(question.into())
    }
}
