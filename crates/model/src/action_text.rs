//! How an action is put into words for the models.

use std::sync::LazyLock;

use dyad_domain::{Action, AnyJson};
use regex::Regex;

/// `getCardPIN` and `get_card_pin` both become `get card pin`.
pub(crate) fn spoken(name: &str) -> String {
    static JOINTS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"([\p{Ll}\d])(\p{Lu})", r"(\p{Lu})(\p{Lu}\p{Ll}{2})", r"(\p{L})[-./](\p{L})"]
            .map(|joint| Regex::new(joint).expect("a valid pattern"))
    });
    let spaced = JOINTS
        .iter()
        .fold(name.replace('_', " "), |name, joint| joint.replace_all(&name, "$1 $2").into_owned());
    match spaced.split_whitespace().collect::<Vec<_>>().join(" ") {
        words if words.is_empty() => name.to_owned(),
        words => words.to_lowercase(),
    }
}

/// The action's name, description and the names of its parameters.
pub fn summary(action: &Action) -> String {
    let mut text = spoken(&action.name);
    if let Some(description) = &action.description {
        text = format!("{text}: {}", description.trim());
    }
    let schema = action.parameters.as_ref().map(AnyJson::parse);
    let properties = schema.as_ref().and_then(|schema| schema.get("properties")?.as_object());
    if let Some(properties) = properties.filter(|properties| !properties.is_empty()) {
        text = format!(
            "{text} ({})",
            properties.keys().map(|name| spoken(name)).collect::<Vec<_>>().join(", ")
        );
    }
    text
}

/// All that an action's sentence vector depends on: its summary and its examples.
pub fn action_texts(action: &Action) -> Vec<String> {
    std::iter::once(summary(action)).chain(action.examples.iter().cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::spoken;

    #[test]
    fn names_become_words() {
        for (name, words) in [
            ("getCardPIN", "get card pin"),
            ("PDFReader", "pdf reader"),
            ("CANCEL_ORDER", "cancel order"),
            ("files.read-text", "files read text"),
            ("C++", "c++"),
            ("1.5", "1.5"),
            ("Überweisung", "überweisung"),
            ("_", "_"),
        ] {
            assert_eq!(spoken(name), words);
        }
    }
}
