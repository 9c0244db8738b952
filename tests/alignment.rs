use serde_json::{Value, json};

use crate::support::{Server, complains, dyad, succeeds};

const TASKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../alignment/tasks");

#[tokio::test]
async fn another_backbone_can_be_aligned_and_served() {
    let folder = tempfile::tempdir().unwrap();
    let first_lines = |file: &str, count| {
        let text = std::fs::read_to_string(format!("{TASKS}/{file}.jsonl")).unwrap();
        Vec::from_iter(text.lines().take(count).map(String::from))
    };
    let lines = [("routing-work", 8), ("questions", 10), ("choices", 4), ("ratings", 4)];
    let lines = lines.map(|(file, count)| first_lines(file, count)).concat();
    let [tasks, out, cache] =
        ["tasks.jsonl", "aligned", "cache"].map(|name| folder.path().join(name));
    std::fs::write(&tasks, lines.join("\r\n")).unwrap();
    let align = || {
        let mut command = dyad("align");
        command.arg(&tasks).arg("--out").arg(&out).arg("--cache").arg(&cache);
        command
    };
    let report = succeeds(align().args(["--pooling=attention", "--descriptions=mcp"]));
    let figure = |report: &str, row: &str| -> f64 {
        let line = report.lines().find(|line| line.contains(row)).expect(report);
        line.split('|').nth(4).unwrap().trim().parse().unwrap()
    };
    assert!(figure(&report, "projector") < figure(&report, "Keywords, weighted"), "{report}");

    // The tasks that it trained on must come out better through the server too.
    let task: Value = serde_json::from_str(&lines[0]).unwrap();
    let rows = task["rows"].as_array().unwrap();
    let likelihood = async |options: &[&str]| {
        let Server { api, .. } = &Server::start(options);
        api.define(
            "task",
            &json!({"description": task["description"], "actions": task["actions"]}),
        )
        .await;
        let request =
            json!({"states": Vec::from_iter(rows.iter().map(|row| &row[0])), "effort": "standard"});
        let decisions = api.decide_batch("task", request).await.ok();
        let of_label = |(at, row): (usize, &Value)| {
            decisions["decisions"][at]["probabilities"][row[1].as_str().unwrap()].as_f64()
        };
        rows.iter().enumerate().map(|row| of_label(row).unwrap().ln()).sum::<f64>()
    };
    let (unaligned, aligned) = (likelihood(&[]).await, ["--alignment", out.to_str().unwrap()]);
    assert!(likelihood(&aligned).await > unaligned + 1.0);
    let papers = succeeds(align().arg("--action-encoder=language-model"));
    assert!(figure(&papers, "projector") < figure(&papers, "Keywords, weighted"), "{papers}");
    assert!(likelihood(&aligned).await > unaligned + 1.0);

    let mut other = dyad("up");
    other.arg("--data-dir").arg(folder.path().join("data"));
    complains(
        other.arg(format!("--alignment={TASKS}/../default.safetensors")),
        "is for other models",
    );
    std::fs::write(&tasks, lines[0].replace(rows[0][1].as_str().unwrap(), " ")).unwrap();
    complains(&mut align(), "is empty");
}
