//! Random programs for agents. A task's request is the seed of its program, so that every turn
//! runs the same one from the top.

use std::time::Duration;

use parlor_board::*;

use crate::driver::Dice;
use crate::verbs::*;

const HOLDS: [&str; 3] = ["a", "b", "c"];

/// The program for a request, ending with how the task ends.
pub fn script(task: &Task) -> Vec<Report> {
    let dice = &mut Dice(task.title.parse().unwrap());
    // Some trees do little but fight over holds, since deadlocks need a crowd.
    let is_grabby = dice.0.is_multiple_of(2);
    let (mut reports, mut started) = (Vec::new(), Vec::new());
    for at in 0..2 + dice.below(6) {
        let key = format!("key{at}");
        let name = dice.pick(&HOLDS).unwrap();
        reports.push(match dice.below(if is_grabby { 9 } else { 16 }) {
            0..=2 => hold(name),
            3 => release(name),
            4..=7 if task.ancestors().len() < 2 => {
                started.push(key.clone());
                Report::Start(random_call(dice, &key, is_grabby))
            }
            4 | 5 => hold(name),
            6..=8 => sleep(&key, Duration::from_millis(dice.below(3) as u64 * 1_500)),
            9 => Report::Wait(started.clone()),
            10 | 11 => Report::Ask(random_question(dice, &key)),
            12 => step(&key, 0),
            13 => progress(name),
            14 => chunk(name, true, false),
            _ => Report::Usage(Spend { tokens: 10, cost: 1 }),
        });
    }
    if dice.percent(90) {
        reports.push(Report::Wait(started));
    }
    reports.push(match dice.below(20) {
        0 => crash("Poison"),
        1 => Report::End(Ending::Reject { message: None }),
        _ => completion(&task.title),
    });
    reports
}

fn random_call(dice: &mut Dice, key: &str, is_grabby: bool) -> Call {
    Call {
        message: Message::text((dice.roll() << 1 | u64::from(!is_grabby)).to_string()),
        answers: dice.percent(50),
        timeout: dice.percent(5).then_some(secs(30)),
        ..call(key, dice.pick(&AGENTS).unwrap())
    }
}

fn random_question(dice: &mut Dice, key: &str) -> Ask {
    let forms = [Form::Free, Form::Approval, Form::Choices(vec!["yes".into(), "never".into()])];
    Ask {
        timeout: dice.percent(20).then_some(secs(10)),
        to_operators: dice.percent(10),
        ..question(key, "Well?", dice.pick(&forms).unwrap())
    }
}

/// What the caller of a task that completed must have been sent, however many turns it took.
pub fn check_result(task: &Task, events: &[Event]) {
    let (mut progress, mut draft) = (Vec::new(), String::new());
    for report in script(task) {
        match report {
            Report::Progress(text) => progress.push(What::Progress(text)),
            Report::Artifact(chunk) => draft += &text_of(&chunk.parts),
            _ => {}
        }
    }
    let sent = events.iter().map(|event| event.what.clone());
    assert_eq!(Vec::from_iter(sent.filter(|what| matches!(what, What::Progress(_)))), progress);
    let expected = format!("{draft}\n\n{}", task.title);
    assert_eq!(Transcript::of(events).text(), expected.trim_start());
}
