//! What makes a backbone decide well before any tenant has trained it. `dyad align` writes it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dyad_domain::Digest;
use dyad_kernels::Matrix;
use serde::{Deserialize, Serialize};

use crate::weights_file::{self, WeightsFile};
use crate::{ActionEncoder, Descriptions, Layout, Pooling, SentenceEncoder};

const FORMAT: u32 = 1;
const SHIPPED: &[u8] = include_bytes!("../../../alignment/default.safetensors");

/// The parts of an untrained action's logit, or a weight for each.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Terms<T> {
    /// The cosine of the sentence vectors.
    pub sentence: T,
    /// BM25, over the actions' texts.
    pub lexical: T,
    /// The language model's state against the rows of the action's name, and of all its words.
    pub name: T,
    pub words: T,
    /// The same for a blank state, which shows what the model would say whatever it read.
    pub blank_name: T,
    pub blank_words: T,
    /// For being `yes` or the lowest level, and the highest.
    pub ends: [T; 2],
}

impl<T> Terms<T> {
    pub fn to_array(self) -> [T; 8] {
        let Self { sentence, lexical, name, words, blank_name, blank_words, ends: [first, last] } =
            self;
        [sentence, lexical, name, words, blank_name, blank_words, first, last]
    }

    pub fn from_array(
        [sentence, lexical, name, words, blank_name, blank_words, first, last]: [T; 8],
    ) -> Self {
        Self { sentence, lexical, name, words, blank_name, blank_words, ends: [first, last] }
    }
}

impl Layout {
    /// For a backbone that has not been aligned.
    pub fn usual_weights(self) -> Terms<f32> {
        Terms::from_array(match self {
            Self::YesNo => [0.9, 0.0, 1.0, 0.0, 0.0, 0.0, -1.0, 0.0],
            Self::Labels => [11.0, 0.0, 0.5, 0.0, -0.2, 0.0, 0.0, 0.0],
            Self::Levels => [4.0, 0.0, 0.8, 0.0, -0.6, 0.0, 0.0, 0.0],
            Self::Keywords => [14.0, 0.25, 0.0, 0.3, 0.0, 0.0, 0.0, 0.0],
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct AlignmentSettings {
    /// Of the two models' files and the features' format.
    pub backbone: Digest,
    #[serde(default)]
    pub encoder: ActionEncoder,
    pub descriptions: Descriptions,
    /// In the order of [`Layout::ALL`].
    pub weights: [Terms<f32>; 4],
}

/// The rest is for [`Layout::Keywords`], where the language model never sees the actions.
pub struct Alignment {
    pub settings: AlignmentSettings,
    /// One row: the usual hidden state, which stands for the blank one.
    pub centre: Matrix,
    pub pooling: Arc<Pooling<Matrix>>,
    /// From a pooled description to what is added to the action's row.
    pub projector: Matrix,
}

impl Alignment {
    /// `choice` is `auto`, `none` or a file.
    pub(crate) fn load(choice: &str, backbone: Digest) -> Result<Option<Self>> {
        let fits = |alignment: &Self| alignment.settings.backbone == backbone;
        match choice {
            "none" => Ok(None),
            "auto" => Ok(Some(Self::from_bytes(SHIPPED)?).filter(fits)),
            path => {
                let read = || Self::from_bytes(&std::fs::read(path)?);
                let alignment =
                    read().with_context(|| format!("cannot use the alignment {path}"))?;
                ensure!(fits(&alignment), "{path} is for other models; run `dyad align` for these");
                Ok(Some(alignment))
            }
        }
    }

    /// Whether the pooled description is the action's sentence vector, and needs no pass of its own.
    pub fn reuses_sentence_vector(&self, sentence: &SentenceEncoder) -> bool {
        let flat = self.pooling.query.values().iter().all(|value| *value == 0.0);
        let AlignmentSettings { encoder, descriptions, .. } = self.settings;
        flat && sentence.is_plain_mean()
            && self.pooling.mlp.is_none()
            && (encoder, descriptions) == (ActionEncoder::Sentence, Descriptions::Natural)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let matrices = [("centre", &self.centre), ("projector", &self.projector)];
        weights_file::write(FORMAT, &self.settings, &self.pooling, &matrices)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (file, settings) = WeightsFile::read(bytes, FORMAT)?;
        let (centre, projector) = (file.matrix("centre")?, file.matrix("projector")?);
        Ok(Self { settings, centre, pooling: Arc::new(file.pooling()?), projector })
    }
}
