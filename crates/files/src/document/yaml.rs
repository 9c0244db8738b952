//! Rewrites YAML as JSON with each value on the line that it had, so that errors name that line.

use std::fmt;

use dyad_domain::Result;
use dyad_domain::limits::{IMPORT_BODY_BYTES, YAML_VALUES};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::format::line_breaks;
use crate::{malformed, too_large};

pub(super) fn to_json(text: &str) -> Result<String> {
    let options = serde_saphyr::options! {
        // `yes`, `no` and `007` are names.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: YAML_VALUES,
            max_events: 2 * YAML_VALUES,
            max_total_scalar_bytes: IMPORT_BODY_BYTES,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    let root = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        match error.budget_breach() {
            Some(_) => too_large(format!(
                "With its aliases expanded, the YAML has over {YAML_VALUES} values, {} MiB or 128 levels.",
                IMPORT_BODY_BYTES >> 20,
            )),
            None => {
                let why = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                let hint = text.find(":\u{a0}").map(|at| {
                    let line = 1 + line_breaks(&text[..at]);
                    format!(" Line {line} has a no-break space after a colon. Make it a plain one.")
                });
                malformed(format!("The file is not valid YAML: {why:.300}.{}", hint.unwrap_or_default()))
            }
        }
    })?;
    let mut writer = Writer { json: String::new(), line: 1 };
    writer.write(&root);
    Ok(writer.json)
}

enum Node {
    /// As JSON.
    Scalar(String),
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

struct Writer {
    json: String,
    line: u64,
}

impl Writer {
    fn write(&mut self, node: &Spanned<Node>) {
        while self.line < node.referenced.line() {
            self.json.push('\n');
            self.line += 1;
        }
        match &node.value {
            Node::Scalar(json) => self.json.push_str(json),
            Node::List(items) => self.enclose(['[', ']'], items.iter().map(|item| (None, item))),
            Node::Map(entries) => {
                self.enclose(['{', '}'], entries.iter().map(|(key, value)| (Some(&**key), value)));
            }
        }
    }

    fn enclose<'a>(
        &mut self,
        [open, close]: [char; 2],
        entries: impl Iterator<Item = (Option<&'a str>, &'a Spanned<Node>)>,
    ) {
        self.json.push(open);
        for (index, (key, value)) in entries.enumerate() {
            self.json.extend((index > 0).then_some(','));
            self.json.extend(key.map(|key| format!("{}:", Value::from(key))));
            self.write(value);
        }
        self.json.push(close);
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Scalar(Value::from(value).to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a number, a list or a map")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar("null".into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Node::Map)
    }
}
