//! The command-line client, from a file to a trained and promoted environment.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::learning::{messages, unseen};
use crate::support::{Server, dyad};

struct Ran {
    code: i32,
    /// Standard output, and then standard error.
    text: String,
}

impl Ran {
    #[track_caller]
    fn says(&self, code: i32, words: &str) {
        assert!(self.code == code && self.text.contains(words), "{}: {}", self.code, self.text);
    }

    #[track_caller]
    fn json(&self) -> Value {
        self.says(0, "");
        serde_json::from_str(&self.text).unwrap()
    }
}

/// Runs a command line in the server's folder. A `~` in it is a space within an argument.
fn run(server: &Server, line: &str) -> Ran {
    let mut words = line.split(' ').map(|word| word.replace('~', " "));
    let mut command = server.command(&words.next().unwrap());
    let output = command.args(words).current_dir(&server.folder).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Ran { code: output.status.code().unwrap(), text }
}

#[tokio::test]
async fn a_file_becomes_a_trained_environment() {
    let server = Server::start(&[]);
    let run = |line: &str| run(&server, line);
    let write = |name: &str, text: &str| std::fs::write(server.folder.join(name), text).unwrap();

    write("desks.yaml", "description: Route a message.\nactions: [north, south, spare]\n");
    run("apply desks.yaml --dry-run").says(0, "`desks` would be created.\n  add north");
    server.api.get("/v1/environments/desks").await.refused(404, "There is no");
    run("apply desks.yaml").says(0, "Created `desks`.");
    assert_eq!(run("apply desks.yaml --json").json()["changed"], false);
    write("desks.yaml", "actions: [north, south]\n");
    let changes = json!(["set description to \"\"", "remove spare"]);
    assert_eq!(run("apply desks.yaml --dry-run --json").json()["changes"], changes);
    run("apply desks.yaml").says(0, "now at version 2");
    write("typo.yaml", "name: desks\ndescription: No actions.\n");
    run("apply typo.yaml").says(1, "has no `actions`");
    write("more.csv", "Desk\neast\n");
    run("import actions desks more.csv --name desk").says(0, "3 actions, at version 3");

    let rows = messages(0..160).into_iter().map(|(text, desk)| format!("{text};{desk}\n"));
    write("tickets.csv", &format!("Message;Team\n{}Unsorted;\n", String::from_iter(rows)));
    let preview = run("import examples desks tickets.csv --preview");
    preview.says(1, "40  \"west\" (not yet an action)");
    preview.says(1, "In row 5: there is no action `west`");
    run("import examples desks tickets.csv --add-actions").says(1, "See --blank.");
    run("import examples desks tickets.csv --add-actions --blank skip")
        .says(0, "160 examples, and skipped 1");

    run("promote desks").says(1, "has no adapter");
    let job = run("train desks --no-language --promote never --json").json();
    assert_eq!(run("promote desks --json").json()["adapter"], job["adapter"]);
    run("rollback desks").says(0, "the untrained model");
    run("train desks --no-language").says(0, "is promoted");
    run("train desks --no-language").says(3, "is not promoted");

    run("decide desks Where~is~my~refund? --effort fast").says(0, "north\n");
    let allowed = run(
        r#"decide desks {"about":"refund"} --json-state --allowed west --source playground --json"#,
    )
    .json();
    assert_eq!(allowed["action"], "west");
    let (states, desks): (Vec<_>, Vec<_>) = unseen().into_iter().unzip();
    write("new.txt", &states.join("\n"));
    let lines = run("decide desks --file new.txt --batch-size 16 --json").text;
    let decided =
        Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(Vec::from_iter(decided.iter().map(|row| row["state"].clone())), states);
    assert!(decided.iter().zip(desks).filter(|(row, desk)| row["action"] == *desk).count() >= 36);
    write("long.csv", &format!("text\n=A1\n{}", "word ".repeat(40_000)));
    let refused = run("decide desks --file long.csv --batch-size 1");
    refused.says(1, "\n'=A1,");
    refused.says(1, "long.csv: row 3: ");

    run("export environment desks --output saved.yml").says(0, "Wrote");
    run("apply saved.yml --environment desks").says(0, "unchanged");
    assert_eq!(run("export examples desks").text.lines().count(), 161);
    assert_eq!(
        run("export decisions desks --filter source=playground --json").json()["id"],
        allowed["id"]
    );
    run("export examples nowhere").says(1, "There is no");

    let usual = states[0].replace(',', "");
    write("open.csv", &format!("ID,Message,Note\n007,{usual},=1+1\n008,My refund is late,\n"));
    let routed = run("decide desks --file open.csv --effort fast --several").text;
    let routed = Vec::from_iter(routed.lines().map(|line| Vec::from_iter(line.split(','))));
    assert_eq!(routed[0][7..], ["chosen", "input_ID", "Note"]);
    assert_eq!(routed[1][7..], [r#""[""north""]""#, "007", "'=1+1"]);
    assert_eq!(routed[2][8..], ["008", ""]);
    let feedback = |rest: &str| run(&format!("feedback {} {rest}", routed[1][5]));
    feedback("south --reward 0").says(0, "Stored for `desks`");
    assert_eq!(feedback("--reward 0.5 --json").json()["correct_action"], "south");
    assert_eq!(feedback("--none-fits --json").json().get("correct_action"), Some(&Value::Null));
    feedback("nowhere").says(1, "no action `nowhere`");
    feedback("--json").says(2, "required");

    let alarm = json!({"required": ["hour"], "properties": {"hour": {"const": 7}}});
    server.api.define("tools", &json!({"actions": [{"name": "wake", "parameters": alarm}]})).await;
    write("one.txt", "Wake me at seven");
    let called = run("decide tools --file one.txt --arguments --effort think");
    called.says(0, ",reasoning,arguments,arguments_error");
    called.says(0, r#","{""hour"":7}","#);

    run("sign-in").says(0, &format!("{}/", server.api.url));
    run("sign-in --api-key wrong").says(1, "not known");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let script = dyad("completions").arg("zsh").output().unwrap().stdout;
    assert!(String::from_utf8(script).unwrap().contains("--add-actions"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended =
        dyad("completions").arg("zsh").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}
