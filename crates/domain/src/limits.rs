//! The sizes that Dyad accepts. `docs/api.md` lists them for users.

use crate::{Error, Result};

pub const DEFINITION_BODY_BYTES: usize = 64 << 20;
pub const BODY_BYTES: usize = 8 << 20;
pub const ACTIONS: usize = 100_000;
pub const NAME_BYTES: usize = 255;
pub const ENVIRONMENT_DESCRIPTION_BYTES: usize = 32_000;
pub const ACTION_TEXT_BYTES: usize = 32_000;
pub const PARAMETERS_BYTES: usize = 64_000;
pub const EXAMPLES: usize = 100;
pub const STATE_BYTES: usize = 1 << 20;
pub const STATE_TOKENS: usize = 32_000;
pub const BATCH_STATES: usize = 1_000;
/// Of reasoning, or of arguments, for one decision.
pub const WRITTEN_TOKENS: usize = 2_048;
pub const EPISODE_STEPS: i32 = 1_000;
/// That one step may choose from.
pub const STEP_ACTIONS: usize = 1_000;
pub const STEP_ACTION_BYTES: usize = 2 << 20;
pub const METADATA_BYTES: usize = 16_000;
/// States times listed actions, in one answer.
pub const LISTED_PROBABILITIES: usize = 1_000_000;

pub const DIALECT_BODY_BYTES: usize = 32 << 20;
pub const QUESTIONS: usize = 1_000;
/// Each answer is logged with its state, so this limits the state's size times the questions.
pub const LOGGED_STATE_BYTES: usize = 32 << 20;
/// Of one tenant: the environments that feedback has made of inline questions.
pub const QUESTION_ENVIRONMENTS: i64 = 10_000;

pub const IMPORT_BODY_BYTES: usize = 64 << 20;
pub const IMPORT_ROWS: usize = 100_000;
pub const FILE_COLUMNS: usize = 1_000;
/// Filled ones.
pub const FILE_CELLS: usize = 5_000_000;
/// A workbook's parts once they are unpacked, and also the text of all cells.
pub const FILE_EXPANDED_BYTES: usize = 128 << 20;
/// With aliases expanded.
pub const YAML_VALUES: usize = 2_000_000;
pub const TRAINED_ACTIONS: usize = 10_000;
/// Of one tenant.
pub const API_KEYS: usize = 1_000;
/// Of one tenant.
pub const USERS: usize = 1_000;
/// Of one key or user. The oldest end.
pub const SESSIONS: i64 = 100;
pub const PASSWORD_CHARACTERS: std::ops::RangeInclusive<usize> = 12..=256;

pub fn check_size(field: &str, size: usize, limit: usize, unit: &str) -> Result<()> {
    if size > limit {
        return Err(Error::invalid(
            field,
            format!("`{field}` has {size} {unit}, and the limit is {limit}."),
        ));
    }
    Ok(())
}

/// Checks a list that must have something in it.
pub fn check_entries(field: &str, count: usize, limit: usize) -> Result<()> {
    if count == 0 {
        return Err(Error::invalid(field, format!("`{field}` is empty. Send at least one.")));
    }
    check_size(field, count, limit, "entries")
}

/// Checks a name or an id that a caller chose.
pub fn check_name(field: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() {
        return Err(Error::invalid(field, format!("`{field}` is empty. Give it some text.")));
    }
    if name.contains(char::is_control) {
        let detail =
            format!("`{field}` has a control character, such as a line break or NUL. Remove it.");
        return Err(Error::invalid(field, detail));
    }
    check_size(field, name.len(), NAME_BYTES, "bytes")
}
