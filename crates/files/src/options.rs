//! What a caller may say about a file. These are both query parameters and command-line flags.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct Source {
    /// Its extension tells the format. Without one, the content does.
    #[arg(skip)]
    pub file_name: Option<String>,
    /// The workbook's sheet to read.
    #[arg(long)]
    pub sheet: Option<String>,
    /// The row with the columns' names, counted from 1, or 0 for none. The default is to find it.
    #[arg(long, value_name = "ROW")]
    pub header_row: Option<usize>,
    /// Such as `windows-1252`. The default is UTF-8, and a byte-order mark overrules both.
    #[arg(long)]
    pub encoding: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct ExampleOptions {
    /// The column of the states. Several make a JSON object.
    #[serde(default)]
    #[param(required = false)]
    #[arg(long, value_name = "COLUMN")]
    pub state: Vec<String>,
    /// The column of the labels.
    #[arg(long, value_name = "COLUMN")]
    pub action: Option<String>,
    /// Labels that are not yet actions become actions, and a new environment is created.
    #[serde(default)]
    #[param(required = false)]
    #[arg(skip)]
    pub add_actions: bool,
    /// What an empty label means.
    #[param(inline)]
    #[arg(long)]
    pub blank: Option<Blank>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Blank {
    /// No action fits.
    None,
    /// The row is not labelled yet.
    Skip,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct ActionOptions {
    /// The column of the names.
    #[arg(long, value_name = "COLUMN")]
    pub name: Option<String>,
    /// The column of the descriptions, or empty for none.
    #[arg(long, value_name = "COLUMN")]
    pub description: Option<String>,
    /// A column of example states, or empty for none. There may be several.
    #[serde(default)]
    #[param(required = false)]
    #[arg(long, value_name = "COLUMN")]
    pub examples: Vec<String>,
    /// The column of the JSON Schemas, or empty for none.
    #[arg(long, value_name = "COLUMN")]
    pub parameters: Option<String>,
    /// What becomes of the actions that the environment has. The default is `merge`.
    #[serde(default)]
    #[param(inline, required = false)]
    #[arg(long, default_value = "merge", hide_default_value = true)]
    pub mode: Mode,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Adds actions and updates those of the same name.
    #[default]
    Merge,
    /// Leaves only the file's actions.
    Replace,
}

/// The columns that are read, whether the caller named them or they were recognised.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Mapping {
    pub state: Vec<String>,
    #[schema(required)]
    pub action: Option<String>,
    #[schema(required)]
    pub name: Option<String>,
    #[schema(required)]
    pub description: Option<String>,
    pub examples: Vec<String>,
    #[schema(required)]
    pub parameters: Option<String>,
}
