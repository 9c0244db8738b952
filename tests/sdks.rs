//! Published SDKs and `jevcompat`, unchanged. `cargo xtask test` installs them.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Server, in_repository, succeeds};

const PYTHON: &str = ".tools/python/bin/python";
const NODE: &str = ".tools/node/bin/node";

/// Each one's language in `docs/jev.md`, what runs it, and its file.
const EXAMPLES: [(&str, &str, &str); 3] = [
    ("python", PYTHON, "examples/jev/ticket.py"),
    ("ts", NODE, "examples/jev/ticket.ts"),
    ("sh", "/bin/sh", "examples/jev/ticket.sh"),
];

/// Runs a client that must succeed, and returns what it printed.
#[track_caller]
fn run(server: &Server, program: &str, arguments: &[&str]) -> String {
    // Nothing is inherited, such as a proxy or another server's address and key.
    succeeds(
        Command::new(in_repository(program))
            .args(arguments)
            .current_dir(in_repository("."))
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("TYPESAFE_BASE_URL", &server.api.url)
            .env("TYPESAFE_API_KEY", server.api_key()),
    )
}

#[test]
fn the_examples_the_sdks_and_jevcompat_pass() {
    let server = Server::start(&[]);
    for (_, program, file) in EXAMPLES {
        let printed = run(&server, program, &[file]);
        assert!(printed.contains("billing") && printed.contains("question-"), "{printed}");
    }
    for (program, file) in [
        (PYTHON, "tests/clients/check_typesafe.py"),
        (PYTHON, "tests/clients/check_openai.py"),
        (PYTHON, "tests/clients/check_mcp.py"),
        (NODE, "tests/clients/check_typesafe.ts"),
        (NODE, "tests/clients/check_ai_sdk.ts"),
    ] {
        run(&server, program, &[file]);
    }

    let (key, file) = (server.api_key(), server.folder.join("jevcompat.json"));
    let (url, report) = (server.api.url.as_str(), file.to_str().unwrap());
    let arguments = ["test", url, "--key", key.as_str(), "--json", report];
    let printed = run(&server, ".tools/python/bin/jevcompat", &arguments);
    let summary = &serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap()["summary"];
    // A run that left out a MUST, or lost a request, is `incomplete`.
    assert_eq!(summary["verdict"], "conformant", "{printed}");
    for level in ["MUST", "SHOULD"] {
        assert_eq!(summary[level]["failed"], 0, "{printed}");
    }
}

#[test]
fn a_question_asked_through_the_sdk_learns_from_feedback() {
    run(&Server::start(&[]), PYTHON, &["tests/clients/check_learning.py"]);
}

#[test]
fn the_page_shows_only_code_from_the_examples() {
    let read = |file: &str| fs::read_to_string(in_repository(file)).unwrap();
    let page = read("docs/jev.md");
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    let blocks = Vec::from_iter(blocks);
    for (language, code) in &blocks {
        let (.., file) = EXAMPLES.iter().find(|(own, ..)| own == language).unwrap();
        assert!(read(file).contains(*code), "{file} does not have:\n{code}");
    }
    for (language, _, file) in EXAMPLES {
        assert!(page.contains(file) && blocks.iter().any(|(own, _)| *own == language), "{file}");
    }
}
