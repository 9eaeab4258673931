use parlor_sdk::{Agent, Failure, Task, Worker};

async fn painter(task: Task) -> Result<String, Failure> {
    let sketch = task.step("sketch", async || Ok(format!("A sketch of {}", task.text()))).await?;
    let style = task.ask("style", "Ink or oil?").await?; // Ends the turn until there is an answer.
    Ok(format!("{sketch}, in {style}"))
}

fn main() -> std::process::ExitCode {
    Worker::new([Agent::new("painter", painter)]).run()
}
