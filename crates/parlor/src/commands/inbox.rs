//! `inbox`.

use parlor_sdk::Client;
use parlor_wire::Question;

use super::paging::PAGE;
use super::question;
use crate::args::Format;
use crate::exit::{Outcome, Status};
use crate::ui::Column::Whole;
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Table, Tone, note, print_json};

pub async fn inbox(format: Format) -> Outcome {
    let questions = Client::new()?.inbox().await?;
    if format.json {
        print_json(&questions)?;
    } else if let Some(oldest) = questions.first() {
        let mut page = Page::new(Out);
        if Out.is_terminal() {
            questions.iter().for_each(|question| letter(&mut page, question));
            page.say("To answer the oldest:");
            page.command(&question::answer_command(&Out.id(&oldest.id), oldest));
        } else {
            page.table(question_table(&questions));
        }
        page.print()?;
    } else {
        note(|page| page.say("No question is waiting for an answer."));
    }
    if questions.len() >= PAGE {
        note(|page| page.say(format!("Only the oldest {PAGE} questions are listed.")));
    }
    Ok(Status::DONE)
}

/// A question in full, since nobody should answer one that was cut short.
fn letter(page: &mut Page, question: &Question) {
    let (task, asked) = (Out.id(&question.task), Out.when(&question.asked_at));
    let about = format!(" asked {} {asked}, in task {task}", question.to);
    let heading = Line::from(&question.agent).add(Tone::Faint, about);
    page.item(Tone::Strong.of(Out.id(&question.id)).then("  "), heading);
    page.item("  ", Tone::Alert.of(&question.text));
    question::terms(page, question, "  ").blank();
}

fn question_table(questions: &[Question]) -> Table {
    let row = |question: &Question| {
        let Question { id, task, agent, to, asked_at, text, choices, .. } = question;
        [id, task, agent, to, asked_at, text, &choices.join(" | ")].map(Line::from)
    };
    let titles = ["ID", "TASK", "AGENT", "FOR", "ASKED", "QUESTION", "CHOICES"];
    Table::new(titles.map(Whole), questions.iter().map(row))
}
