use std::io::{Cursor, Read, Write};

use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::{assert_says, pairs, read_examples};

/// A cover sheet, and then tickets below a title, with dates and a label merged across two rows.
const TICKETS: &[u8] = include_bytes!("../../../tests/fixtures/tickets.xlsx");

/// The tickets with more XML after their last row.
fn with_rows(xml: &str) -> Vec<u8> {
    let mut original = ZipArchive::new(Cursor::new(TICKETS)).unwrap();
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..original.len() {
        let (mut part, mut text) = (original.by_index(index).unwrap(), String::new());
        part.read_to_string(&mut text).unwrap();
        let name = String::from_utf8_lossy(part.name_raw());
        if name.ends_with("sheet2.xml") {
            text = text.replace("</sheetData>", &format!("{xml}</sheetData>"));
        }
        copy.start_file(name, SimpleFileOptions::default()).unwrap();
        copy.write_all(text.as_bytes()).unwrap();
    }
    copy.finish().unwrap().into_inner()
}

#[test]
fn the_sheet_the_header_and_the_columns_are_found() {
    let file = read_examples(TICKETS, json!({"add_actions": true}));
    assert_eq!((file.layout.sheet.as_deref(), file.layout.header_row), (Some("Tickets"), Some(3)));
    assert_eq!(
        pairs(file)[2],
        json!([{"Subject": "404", "BODY": "Where is my invoice?"}, "billing"])
    );

    let dates = read_examples(
        TICKETS,
        json!({"add_actions": true, "sheet": "tickets", "state": ["opened"]}),
    );
    assert_eq!(
        pairs(dates).as_array().unwrap()[..2],
        [json!(["2024-03-13", "Shipping"]), json!(["2024-03-14 09:30:00", "billing"])]
    );
    assert_says(read_examples(TICKETS, json!({"sheet": "May"})).problem, "`Read me`, `Tickets`");
}

#[test]
fn what_cannot_be_a_table_is_refused() {
    let cell =
        |name: &str, rest: &str| with_rows(&format!(r#"<row><c r="{name}"{rest}</c></row>"#));
    for (file, words) in [
        (cell("A1048576", "><v>1</v>"), "Cell A1048576 of `Tickets` is far"),
        (cell("XFD7", "><v>1</v>"), "Row 7 reaches column XFD"),
        (cell("D7", r#" t="e"><v>#N/A</v>"#), "row 7: `Assigned Team` holds the error #N/A"),
        (cell("D7", "><f>D6</f>"), "row 7: `Assigned Team` holds a formula"),
        (cell("D7", r#" t="s"><v>999</v>"#), "not a readable workbook"),
        (with_rows(&" ".repeat(129 << 20)), "expands past 128 MiB"),
        (TICKETS[..1_000].into(), "not a readable workbook"),
    ] {
        assert_says(read_examples(file, json!({"add_actions": true})).problem, words);
    }
}
