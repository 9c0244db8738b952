//! Imports and exports over HTTP. `crates/files` tests the formats themselves.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Client, Reply, Server, complains, support};

const WORKBOOK: &[u8] = include_bytes!("fixtures/tickets.xlsx");

impl Client {
    async fn upload(&self, path: &str, file: impl Into<reqwest::Body>) -> Reply {
        self.send("POST", &format!("/v1/environments/{path}"), file).await
    }

    async fn download(&self, path: &str) -> String {
        let reply = self.get(&format!("/v1/environments/{path}")).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        assert!(reply.headers["content-disposition"].as_bytes().starts_with(b"attachment"));
        reply.text
    }

    async fn exported_examples(&self, name: &str) -> BTreeSet<String> {
        let lines = self.download(&format!("{name}/examples/export?format=jsonl")).await;
        let rows = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        rows.map(|row| json!([row["state"], row["action"]]).to_string()).collect()
    }
}

fn names(environment: &Value) -> Vec<&str> {
    let actions = environment["actions"].as_array().unwrap();
    actions.iter().map(|action| action["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn files_go_in_and_come_out() {
    let server = Server::start(&[]);
    server.api.define("support", &support()).await;
    a_preview_shows_the_problem_and_stores_nothing(&server.api).await;
    examples_are_imported_whole_or_not_at_all(&server.api).await;
    imports_of_actions_lose_no_edit(&server.api).await;
    exports_import_again(&server.api).await;
    a_failed_export_does_not_look_whole(&server).await;
}

async fn a_preview_shows_the_problem_and_stores_nothing(api: &Client) {
    let preview = async |query: &str, file: &'static [u8]| {
        api.send("POST", &format!("/v1/imports/preview?{query}"), file).await
    };
    let shown = preview("kind=examples&environment=support&state=subject&state=opened", WORKBOOK)
        .await
        .ok();
    assert_eq!(
        (&shown["sheet"], &shown["header_row"], &shown["rows"]),
        (&json!("Tickets"), &json!(3), &json!(3))
    );
    assert_eq!(
        shown["examples"][0],
        json!({"state": {"Subject": "Late", "Opened": "2024-03-13"}, "action": "shipping"})
    );
    assert_eq!(shown["problem"], Value::Null);

    let shown =
        preview("kind=examples&environment=support", b"text,label\na,legal\nb,legal\nc,Sales")
            .await
            .ok();
    let labels = json!([{"name": "legal", "rows": 2, "known": false}, {"name": "sales", "rows": 1, "known": true}]);
    assert_eq!((&shown["labels"], &shown["problem"]["field"]), (&labels, &json!("add_actions")));
    assert_eq!(
        preview("kind=actions", b"name\ncaf\xe9").await.ok()["problem"]["field"],
        "encoding"
    );
    let shown = preview("kind=actions&description=", b"name,description\na,b").await.ok();
    assert_eq!(
        (&shown["mapping"]["name"], &shown["mapping"]["description"]),
        (&json!("name"), &Value::Null)
    );
    preview("kind=actions&colour=red", b"name\na").await.refused(422, "no parameter `colour`");
    assert!(api.exported_examples("support").await.is_empty());
}

async fn examples_are_imported_whole_or_not_at_all(api: &Client) {
    let file = "text,label\nSue them,legal\nHello,\nRefund me,billing\n";
    api.upload("new/examples", file).await.refused(404, "There is no");
    api.upload("new/examples?add_actions=true", file).await.refused(422, "In row 3");
    api.get("/v1/environments/new").await.refused(404, "There is no");

    let once = api.with_header("idempotency-key", "tickets");
    let path = "new/examples?add_actions=true&blank=skip";
    for _ in 0..2 {
        assert_eq!(once.upload(path, file).await.ok(), json!({"imported": 2, "skipped": 1}));
    }
    once.upload(path, WORKBOOK).await.refused(422, "different request");
    assert_eq!(api.upload(path, WORKBOOK).await.ok()["imported"], 3);
    assert_eq!(names(&api.environment("new").await), ["legal", "billing", "Shipping"]);
    assert_eq!(api.exported_examples("new").await.len(), 5);
}

async fn imports_of_actions_lose_no_edit(api: &Client) {
    let imports = (0..6).map(|n| api.upload("tools/actions", format!("name\ntool_{n}")));
    futures::future::join_all(imports).await.into_iter().for_each(|reply| drop(reply.ok()));
    assert_eq!(names(&api.environment("tools").await).len(), 6);

    let (path, file) = ("tools/actions?mode=replace", r#"{"tools": [{"name": "only"}]}"#);
    api.with_header("if-match", "\"5\"").upload(path, file).await.refused(412, "version 6");
    api.with_header("if-none-match", "*").upload(path, file).await.refused(412, "exists already");
    let once = api.with_header("if-match", "\"6\"").with_header("idempotency-key", "tools");
    for _ in 0..2 {
        let reply = once.upload(path, file).await;
        assert_eq!(reply.headers["etag"], "\"7\"");
        assert_eq!(names(&reply.ok()), ["only"]);
    }
}

async fn exports_import_again(api: &Client) {
    // More than a page of them.
    let odd = [
        json!("=1+1"),
        json!("'=quoted"),
        json!({"n": -1}),
        json!("{\"n\":-1}"),
        json!(" padded\r\n"),
    ];
    let states = odd.into_iter().chain((0..2_500).map(|n| json!(format!("Case {n}"))));
    let examples = states.zip([json!("sales"), json!(null)].into_iter().cycle());
    let examples =
        Vec::from_iter(examples.map(|(state, action)| json!({"state": state, "action": action})));
    api.post_to("support", "examples", json!({"examples": examples})).await;
    let expected = api.exported_examples("support").await;
    assert_eq!(expected.len(), 2_505);
    assert!(api.download("support/examples/export").await.contains("\n'=1+1,sales,"));

    let definition = api.download("support/export").await;
    for (rules, rows) in [("json", "jsonl"), ("yaml", "csv"), ("csv", "csv")] {
        let file = api.download(&format!("support/export?format={rules}")).await;
        for name in ["support", rules] {
            assert_eq!(
                api.upload(&format!("{name}/actions"), file.clone()).await.ok()["version"],
                1
            );
        }
        assert_eq!(api.download(&format!("{rules}/export")).await, definition);
        let file = api.download(&format!("support/examples/export?format={rows}")).await;
        api.upload(&format!("{rules}/examples"), file).await.ok();
        assert_eq!(api.exported_examples(rules).await, expected);
    }

    let states = json!({"states": ["=cmd()", "My parcel is late."], "effort": "fast"});
    let decisions = api.decide_batch("support", states).await.ok();
    let correction =
        json!({"decision_id": decisions["decisions"][0]["id"], "correct_action": "sales"});
    api.post("/v1/feedback", correction).await.ok();
    assert_eq!(api.download("support/decisions/export?format=jsonl").await.lines().count(), 2);
    let corrected = api.download("support/decisions/export?feedback=any").await;
    assert!(corrected.contains(",'=cmd(),") && corrected.lines().count() == 2, "{corrected}");
    api.upload("csv/examples", corrected.clone()).await.refused(422, "`action`, `correct_action`");
    api.upload("csv/examples?action=correct_action", corrected).await.ok();
    assert!(api.exported_examples("csv").await.contains(r#"["=cmd()","sales"]"#));
}

async fn a_failed_export_does_not_look_whole(server: &Server) {
    // The last row of the last page is no longer JSON.
    let damage = "UPDATE observations SET state = '{' WHERE id = (
        SELECT observations.id FROM observations JOIN environments ON environments.id = environment_id
        WHERE name = 'yaml' ORDER BY 1 DESC LIMIT 1) RETURNING state";
    assert_eq!(server.sql::<String>(damage).await, ["{"]);
    let output = server.folder.join("examples.csv");
    complains(
        server.command("export").args(["examples", "yaml", "--output"]).arg(&output),
        "broke off",
    );
    assert!(!output.exists());
}
