use serde_json::json;

use crate::{assert_says, pairs, read_examples};

#[test]
fn every_ordinary_form_of_a_table_reads_the_same() {
    let expected = json!([["Refund, please", "billing"], ["It crashed", "tech_support"]]);
    let plain = "text,label\n\"Refund, please\",billing\nIt crashed,tech_support\n";
    for file in [
        plain,
        &plain.replace('\n', "\r"),
        &format!("\u{feff}{}", plain.replace('\n', "\r\n\r\n")),
        &format!("Tickets\nExported,today\n\n{plain},\n,\n"),
        &format!("Exported: today\n{plain}"),
        &plain.replace("\nIt", "\ntext,label\nIt"),
        &plain.replace('\n', ",\n"),
        "sep=;\nMessage;Team\nRefund, please;billing\nIt crashed;tech_support",
        " LABEL \tId\tText\nBilling.\t1\tRefund, please\n Tech Support \t2\tIt crashed",
        "label, text\nbilling, \"Refund, please\" \ntech_support, It crashed",
        "Nachricht;Abteilung\nRefund, please;billing\nIt crashed;tech_support",
        "Refund, please|billing\nIt crashed|tech_support",
        r#"[{"text": "Refund, please", "intent": "billing"}, {"intent": "tech_support", "text": "It crashed"}]"#,
        "{\"state\": \"Refund, please\", \"action\": \"ｂilling\"}\n\n{\"state\": \"It crashed\", \"action\": \"tech_support\"}",
    ] {
        assert_eq!(pairs(read_examples(file, json!({}))), expected, "{file}");
    }
}

#[test]
fn data_made_of_known_words_is_not_the_header() {
    let file = "text,label,channel,kind\nquestion,billing,email,ticket\n";
    assert_eq!(pairs(read_examples(file, json!({}))), json!([["question", "billing"]]));
}

#[test]
fn a_fault_is_named_with_its_row() {
    for (file, words) in [
        ("text,label\na,billing\n\"b,billing\nc,billing\n", "row 3: a cell begins with a quote"),
        ("text,label\n\"a,billing\n\"b\",billing\n", "row 2: a cell begins with a quote"),
        ("text,label\nHi, you,billing\nb,billing\nc,billing", "row 2: there are 3 cells"),
        ("text,label\nHi, you,\nb,billing\nc,billing", "row 2: there are 3 cells"),
        ("text,label\na,billing\nb\n", "row 3: there is 1 cell"),
        ("Title\n\ntext,label\n\"a\nb\",billing\n\nc,legal", "row 6: there is no action `legal`"),
        ("text,label\n,billing", "row 2: `text` is empty"),
        ("text,label\na,", "row 2: `label` is empty. Give `blank=none`"),
        ("text,label,label\na,billing,billing", "could be in any of `label`, `label (3)`"),
        ("state,summary,team\nOpen,It broke,billing", "could be in any of `state`, `summary`"),
        ("id,label\n1,billing", "No column is recognised as the state"),
        ("text,label\n", "no rows below its header"),
        (" \n", "The file is empty"),
        (
            "[\n{\"state\": \"a\", \"action\": null},\n{\"state\": \"b\", \"action\": [1]}]",
            "line 3: `action`",
        ),
        ("[\n{\"state\": \"a\", \"action\": null},\n]", "Line 2 has a comma after the last item"),
        ("{\"state\": \"a\", \"action\": null}\n{\"state\": \"b\"\n{}", "begins in line 2"),
        (&format!("text,label\n{}", "a,billing\n".repeat(1_001)), "over 1000 rows"),
    ] {
        assert_says(read_examples(file, json!({})).problem, words);
    }
}

#[test]
fn the_encoding_is_stated_and_never_guessed() {
    let (file, expected) = (b"text,label\ncaf\xe9,billing", json!([["café", "billing"]]));
    assert_says(read_examples(file, json!({})).problem, "Line 2 is not UTF-8");
    assert_eq!(pairs(read_examples(file, json!({"encoding": "windows-1252"}))), expected);
    let wide = "\u{feff}text\tlabel\ncafé\tbilling".encode_utf16().flat_map(u16::to_le_bytes);
    let wide = Vec::from_iter(wide);
    assert_eq!(pairs(read_examples(&wide, json!({"encoding": "windows-1252"}))), expected);
    assert_says(read_examples(&wide[2..], json!({})).problem, "`encoding`");
}

#[test]
fn the_caller_settles_what_is_ambiguous() {
    let file = "a,b,c\nLate,Where is it?,billing\nHi,,\n";
    let read =
        |blank| read_examples(file, json!({"state": ["A", "b"], "action": "c", "blank": blank}));
    let first = json!([{"a": "Late", "b": "Where is it?"}, "billing"]);
    assert_eq!(pairs(read("none")), json!([first, [{"a": "Hi"}, null]]));
    assert_eq!((read("skip").skipped, pairs(read("skip"))), (1, json!([first])));
    let headless = json!({"header_row": 0, "state": ["B"], "action": "A"});
    assert_eq!(pairs(read_examples("billing,text", headless)), json!([["text", "billing"]]));
}

#[test]
fn a_new_label_takes_its_most_frequent_spelling() {
    let file = "text,label\na,LEGAL\nb,Legal\nc,Legal \nd,billing";
    let file = read_examples(file, json!({"add_actions": true}));
    let extended = file.extend(Some(&crate::teams())).unwrap().unwrap();
    let names = Vec::from_iter(extended.actions.iter().map(|action| &*action.name));
    assert_eq!(names, ["billing", "tech_support", "Legal"]);
    assert_eq!(pairs(file)[0], json!(["a", "Legal"]));
}
