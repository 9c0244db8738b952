//! Whatever Dyad stores comes back unchanged from its own export, and is never a formula on the way.

use dyad_domain::{LabelledState, State};
use dyad_files::export::{self, DefinitionFormat, Record, RowFormat};
use dyad_files::{ExampleFile, ExampleOptions, Mode, Source};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::actions::{import, written};
use crate::{define, pairs};

const SEEDS: u64 = 500;
const PRINTABLE: &[&str] = &[
    "=", "+", "-", "@", "＝", "'", "'", "\"", " ", " ", "\u{a0}", ",", ";", "|", "\\", "#", ": ",
    "a", "A", "e\u{301}", "語", "1", "0.50", "null", "true", "no", "{}", "[1]", "state", "action",
    "name", "\u{feff}",
];
const CONTROL: &[&str] = &["\n", "\r", "\r\n", "\t", "\0", "\u{85}"];

fn text(random: &mut StdRng, control: bool) -> String {
    let pieces = if control { [PRINTABLE, CONTROL].concat() } else { PRINTABLE.into() };
    loop {
        let length = random.random_range(1..5);
        let text = String::from_iter((0..length).map(|_| *pieces.choose(random).unwrap()));
        if State(json!(text).into()).text("state").is_ok() {
            return text;
        }
    }
}

fn state(random: &mut StdRng) -> Value {
    match random.random_range(0..8) {
        0 => json!({text(random, true): text(random, true), "n": [1.5, null]}),
        1 => json!([text(random, true)]),
        2 => json!(random.random_range(-9..9)),
        3 => json!(random.random::<bool>()),
        _ => json!(text(random, true)),
    }
}

fn definition(random: &mut StdRng) -> Value {
    let mut names = Vec::from_iter((0..6).map(|_| text(random, false)));
    names.sort_by_key(|name| name.trim().to_owned());
    names.dedup_by_key(|name| name.trim().to_owned());
    let description = text(random, true);
    let actions = names.into_iter().map(|name| {
        let examples = Vec::from_iter((0..random.random_range(0..3)).map(|_| text(random, true)));
        let description = random.random::<bool>().then(|| text(random, true));
        let parameters = random.random::<bool>().then(|| json!({text(random, true): state(random)}));
        json!({"name": name, "description": description, "parameters": parameters, "examples": examples})
    });
    json!({"description": description, "exploration": 0.25, "actions": Vec::from_iter(actions)})
}

#[track_caller]
fn assert_no_formula(file: &[u8]) {
    for row in csv::Reader::from_reader(file).records() {
        for cell in &row.unwrap() {
            assert!(!cell.trim_start().starts_with(['=', '+', '-', '@', '＝']), "{cell:?}");
        }
    }
}

#[test]
fn examples_survive() {
    for seed in 0..SEEDS {
        let random = &mut StdRng::seed_from_u64(seed);
        let definition = define(definition(random));
        let rows = Vec::from_iter((0..20).map(|_| {
            let action = definition.actions.choose(random).filter(|_| random.random_bool(0.8));
            let (state, action) = (State(state(random).into()), action.map(|a| a.name.clone()));
            LabelledState { state, action, imported: true, created_at: Default::default() }
        }));
        let expected = Value::from_iter(rows.iter().map(|row| json!([row.state, row.action])));
        for format in [RowFormat::Csv, RowFormat::Jsonl] {
            let file = [format.header(LabelledState::COLUMNS), format.rows(&rows)]
                .map(Result::unwrap)
                .concat();
            if format == RowFormat::Csv {
                assert_no_formula(&file);
            }
            let (source, options) = (Source::default(), ExampleOptions::default());
            let read = ExampleFile::read(&file, &source, &options, Some(&definition), 20);
            assert_eq!(pairs(read), expected, "seed {seed}");
        }
    }
}

#[test]
fn definitions_survive() {
    for seed in 0..SEEDS {
        let original = define(definition(&mut StdRng::seed_from_u64(seed)));
        for format in [DefinitionFormat::Json, DefinitionFormat::Yaml, DefinitionFormat::Csv] {
            let file = export::definition(&original, format).unwrap();
            if format == DefinitionFormat::Csv {
                assert_no_formula(&file);
            }
            let shown = format!("seed {seed}: {}", String::from_utf8_lossy(&file));
            for mode in [Mode::Merge, Mode::Replace] {
                assert_eq!(
                    import(&file, Some(&original), mode).expect(&shown),
                    original,
                    "{shown}"
                );
                assert_eq!(
                    written(&import(&file, None, mode).unwrap()),
                    written(&original),
                    "{shown}"
                );
            }
        }
    }
}
