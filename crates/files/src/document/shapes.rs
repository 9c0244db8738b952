//! Finds the records in the shapes that other programs write.

use dyad_domain::Result;
use serde::Deserializer as _;
use serde::de::{SeqAccess, Visitor};
use serde_json::value::{RawValue, to_raw_value};

use super::{Object, Records, object};
use crate::columns::Content;
use crate::malformed;

pub(crate) const EXAMPLE_LISTS: &[&str] = &["examples", "data", "rows", "records"];
/// Dyad's own; MCP's and OpenAI's; Aurelio's semantic-router's; vLLM Semantic Router's.
const ACTION_LISTS: &[&str] =
    &["actions", "tools", "functions", "routes", "categories", "decisions"];
/// JSON-RPC's, and that of a server-sent event, which reads as YAML.
const ENVELOPES: [&str; 2] = ["result", "data"];

impl Records<'_> {
    /// Adds the records of a list, of an object that has a list, or a single one.
    pub(super) fn unpack(&mut self, value: &RawValue, depth: usize) -> Result<()> {
        if is_list(value) {
            return for_each(value, |record| self.record(record, None));
        }
        let Some(mut fields) = object(value) else { return self.record(value, None) };
        if self.wanted.content == Content::Examples {
            let is_record = fields.keys().any(|key| self.wanted.recognises(key));
            return match list(&fields, EXAMPLE_LISTS).filter(|_| !is_record) {
                Some(list) => self.unpack(list, depth),
                None => self.add(value, fields),
            };
        }
        let is_noul = fields.get("type").is_some_and(|kind| kind.get() == r#""noul""#);
        if is_noul || fields.contains_key("actions") {
            let actions = fields.shift_remove("actions");
            self.envelope.settings = serde_json::to_string(&fields).ok();
            return actions.map_or(Ok(()), |actions| self.own_actions(actions));
        }
        if let Some(list) = list(&fields, ACTION_LISTS) {
            self.envelope.partial = fields.get("nextCursor").is_some_and(|at| at.get() != "null");
            return self.unpack(list, depth);
        }
        if let Some(error) = fields.get("error").filter(|_| fields.contains_key("jsonrpc")) {
            return Err(
                self.refuse(value, format!("this is an error, not a result: {:.200}", error.get()))
            );
        }
        match ENVELOPES.iter().find_map(|key| fields.get(*key)).filter(|_| depth < ENVELOPES.len())
        {
            Some(inner) => self.unpack(inner, depth + 1),
            None => match fields.iter().find(|(_, value)| lists_actions(value)) {
                Some((key, _))
                    if !fields.contains_key("utterances") && !fields.contains_key("type") =>
                {
                    Err(self.refuse(
                        value,
                        format!("if `{key:.60}` lists the actions, rename it to `actions`."),
                    ))
                }
                _ => self.record(value, None),
            },
        }
    }

    /// A list, or an object whose keys are the names and whose values are descriptions or actions.
    fn own_actions(&mut self, actions: &RawValue) -> Result<()> {
        if is_list(actions) {
            return self.unpack(actions, 0);
        }
        let named =
            object(actions).ok_or_else(|| self.refuse(actions, "`actions` must be a list."))?;
        named.into_iter().try_for_each(|(name, action)| {
            let name = quoted(&name)?;
            let mut fields = Object::from([("name".into(), &*name)]);
            fields
                .extend(object(action).unwrap_or_else(|| [("description".into(), action)].into()));
            self.add(action, fields)
        })
    }

    fn record(&mut self, record: &RawValue, namespace: Option<&str>) -> Result<()> {
        let fields = self.fields(record)?;
        if self.wanted.content == Content::Examples {
            return self.add(record, fields);
        }
        let mut fields = unwrap_tool(fields);
        let name = text(&fields, "name");
        if let (Some(tools), Some(name), None) = (list(&fields, &["tools"]), &name, namespace)
            && text(&fields, "type").as_deref() == Some("namespace")
        {
            return for_each(tools, |tool| self.record(tool, Some(name)));
        }
        let qualified = namespace.zip(name).map(|(space, name)| quoted(&format!("{space}.{name}")));
        let qualified = qualified.transpose()?;
        if let Some(name) = &qualified {
            fields.insert("name".into(), name);
        } else if !fields.keys().any(|key| self.wanted.recognises(key))
            && let Some(&built_in) = fields.get("server_label").or(fields.get("type"))
            && built_in.get() != r#""function""#
        {
            // OpenAI's built-in tools, such as `web_search`, have only a type.
            fields.insert("name".into(), built_in);
        }
        self.add(record, fields)
    }
}

/// Chat Completions nests a tool under its type, and a semantic-router route nests its function.
fn unwrap_tool(mut fields: Object) -> Object {
    let nested = ["function", "custom"].iter().find_map(|key| object(fields.get(*key)?));
    if let Some(nested) = nested {
        return nested;
    }
    let functions = fields.get("function_schemas").map(|list| serde_json::from_str(list.get()));
    if let Some(Ok::<[&RawValue; 1], _>([function])) = functions {
        let tool = object(function).and_then(|tool| object(tool.get("function")?).or(Some(tool)));
        fields.extend(tool.and_then(|mut tool| tool.shift_remove_entry("parameters")));
    }
    fields
}

fn is_list(value: &RawValue) -> bool {
    value.get().starts_with('[')
}

/// Whether it is a list that begins with something that has a name.
fn lists_actions(value: &RawValue) -> bool {
    let items = value.get().strip_prefix('[').map(serde_json::Deserializer::from_str);
    let first = items.and_then(|items| items.into_iter::<Object>().next()?.ok());
    first.is_some_and(|fields| fields.contains_key("name"))
}

fn list<'a>(fields: &Object<'a>, keys: &[&str]) -> Option<&'a RawValue> {
    keys.iter().filter_map(|key| fields.get(*key).copied()).find(|value| is_list(value))
}

fn text(fields: &Object, key: &str) -> Option<String> {
    serde_json::from_str(fields.get(key)?.get()).ok()
}

fn quoted(text: &str) -> Result<Box<RawValue>> {
    to_raw_value(text).map_err(dyad_domain::Error::internal)
}

/// Visits a list's items without collecting them, so that the limit on rows comes first.
fn for_each(list: &RawValue, visit: impl FnMut(&RawValue) -> Result<()>) -> Result<()> {
    struct Items<'a, F>(F, &'a mut Result<()>);

    impl<'de, F: FnMut(&RawValue) -> Result<()>> Visitor<'de> for Items<'_, F> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
            while self.1.is_ok()
                && let Some(item) = items.next_element()?
            {
                *self.1 = self.0(item);
            }
            Ok(())
        }
    }

    let mut outcome = Ok(());
    let read =
        serde_json::Deserializer::from_str(list.get()).deserialize_seq(Items(visit, &mut outcome));
    outcome.and(read.map_err(|error| malformed(format!("The file is not valid JSON: {error}."))))
}
