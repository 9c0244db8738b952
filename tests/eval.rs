use serde_json::Value;

use crate::support::{Server, dyad, support};

#[tokio::test]
async fn reports_on_a_file_and_names_a_bad_line() {
    let server = Server::start(&[]);
    server.api.define("support", &support()).await;
    let eval = |name: &str, rows: &[u8], options: &[&str]| {
        let file = server.folder.join(name);
        std::fs::write(&file, rows).unwrap();
        let mut command = dyad("eval");
        command.arg("support").arg(file).arg("--data-dir").arg(&server.folder);
        let output = command
            .args(["--url", &server.api.url, "--effort=fast"])
            .args(options)
            .output()
            .unwrap();
        String::from_utf8(if output.status.success() { output.stdout } else { output.stderr })
            .unwrap()
    };

    let rows = r#"{"state": "My parcel is late.", "action": "shipping"}
        {"state": "My parcel is late.", "action": "billing"}

        {"state": "My parcel is late.", "action": "sales", "candidates": ["sales"]}
        {"state": "Refund my invoice.", "action": "billing"}
        {"state": "Name the moons of Neptune.", "action": null}"#;
    let windows =
        format!("\u{feff}{}", rows.replace('\n', "\r\n").replace("shipping", " Shipping"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [rows.as_bytes(), windows.as_bytes(), &utf16] {
        let report: Value =
            serde_json::from_str(&eval("rows.jsonl", file, &["--json", "--concurrency=3"]))
                .unwrap();
        let figures = ["rows", "accuracy", "abstained_out_of_scope"]
            .map(|name| report[name].as_f64().unwrap());
        assert_eq!(figures, [5.0, 0.75, 1.0]);
    }
    let table = "Message;Team\nMy parcel is late.;Shipping\nRefund my invoice.;sales\n";
    assert!(eval("rows.csv", table.as_bytes(), &[]).contains("Accuracy           50.0%"));
    assert!(
        eval("rows.jsonl", include_bytes!("../examples/support.jsonl"), &["--sample=3"])
            .contains("Rows               3 (")
    );

    for (from, to, words) in [
        (r#""sales","#, r#""legal","#, "line 4: there is no action `legal`"),
        (r#""action": null"#, r#""lable": null"#, "line 6: `action` is empty"),
        (r#"["sales"]"#, r#"["legal"]"#, "line 4: `candidates` must be a list"),
        ("Refund my invoice.", "", "line 5"),
    ] {
        let message = eval("rows.jsonl", rows.replace(from, to).as_bytes(), &[]);
        assert!(message.contains(words), "{message}");
    }
}
