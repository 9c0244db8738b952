use serde::{Deserialize, Serialize};

use crate::{Digest, Error, ErrorKind, Result};

/// The backbone of an environment that names none.
pub const DEFAULT_BACKBONE: &str = "default";

/// A language model and a sentence encoder that scoring has loaded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServedBackbone {
    pub name: String,
    /// These two are repositories or folders.
    pub model: String,
    pub sentence_model: String,
    pub features: Digest,
}

/// The default comes first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backbones(pub Vec<ServedBackbone>);

impl Backbones {
    pub fn position(&self, name: Option<&str>) -> Result<usize> {
        let name = name.unwrap_or(DEFAULT_BACKBONE);
        self.0.iter().position(|own| own.name == name).ok_or_else(|| {
            let names = Vec::from_iter(self.0.iter().map(|own| format!("`{}`", own.name)));
            let detail = format!("There is no backbone `{name:.255}`. Use {}.", names.join(" or "));
            Error::new(ErrorKind::Invalid, detail).at("backbone")
        })
    }

    pub fn find(&self, name: Option<&str>) -> Result<&ServedBackbone> {
        Ok(&self.0[self.position(name)?])
    }

    /// Changes whenever any name stands for other features.
    pub fn digest(&self) -> Digest {
        Digest::of(&Vec::from_iter(self.0.iter().map(|own| (&own.name, own.features))))
    }
}
