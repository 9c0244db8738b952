use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use dyad_domain::{Environment, State};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Row {
    #[serde(skip)]
    pub(super) line: usize,
    pub(super) state: State,
    /// Null when no action fits. It may not be left out, or a misspelt key would read as null.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(super) action: Option<String>,
    pub(super) candidates: Option<Vec<String>>,
}

pub(super) fn read(path: &Path, sample: Option<u32>, seed: u64) -> Result<Vec<Row>> {
    let file = path.display();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {file}"))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{file} is not UTF-8; save it in that encoding");

    // A stream of values, so blank lines and objects that span lines are fine too.
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<Row>();
    let (mut rows, mut line, mut offset) = (Vec::new(), 1, 0);
    while let Some(row) = values.next() {
        let row = row.map_err(|error| {
            anyhow!("{file}: {error}. Each line must be an object with `state` and `action`")
        })?;
        line += text[offset..values.byte_offset()].matches('\n').count();
        offset = values.byte_offset();
        row.state.text("state").with_context(|| format!("{file}, line {line}"))?;
        rows.push(Row { line, ..row });
    }
    ensure!(!rows.is_empty(), "{file} has no rows");
    if let Some(sample) = sample {
        rows.shuffle(&mut StdRng::seed_from_u64(seed));
        rows.truncate(sample as usize);
    }
    Ok(rows)
}

/// Replaces each label with its action's name. Case and padding may differ, where that leaves one.
pub(super) fn match_labels(rows: &mut [Row], environment: &Environment) -> Result<()> {
    let fold = |name: &str| name.trim().to_lowercase();
    let mut alike = HashMap::<_, Vec<&String>>::new();
    for action in &environment.definition.actions {
        alike.entry(fold(&action.name)).or_default().push(&action.name);
    }
    for Row { line, action, candidates, .. } in rows {
        for label in action.iter_mut().chain(candidates.iter_mut().flatten()) {
            match alike.get(&fold(label)).map(Vec::as_slice) {
                Some([only]) => label.clone_from(only),
                Some(names) if names.contains(&&*label) => {}
                Some(names) => bail!("line {line}: `{label}` could be any of {names:?}"),
                None => {
                    bail!("line {line}: `{}` has no action `{label}`", environment.summary.name)
                }
            }
        }
    }
    Ok(())
}
