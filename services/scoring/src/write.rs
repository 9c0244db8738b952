//! Writes the reasoning before a decision, or the arguments after it.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use dyad_domain::calls::{Brief, GetWritten, Write, Written};
use dyad_domain::{Error, ErrorKind, Result, TenantId};
use dyad_model::generation::{Generation, Rule};
use dyad_model::{Backbone, Prompt};
use moka::sync::Cache;
use uuid::Uuid;

use crate::writer::Progress;
use crate::{Scoring, compute};

/// The generations that a caller streams.
pub(crate) struct Watched(Cache<(TenantId, Uuid), (Arc<Backbone>, Progress)>);

impl Default for Watched {
    fn default() -> Self {
        Self(Cache::builder().time_to_idle(Duration::from_secs(10)).build())
    }
}

impl Watched {
    pub(crate) fn text(&self, GetWritten { tenant, watch }: GetWritten) -> Result<String> {
        let Some((backbone, progress)) = self.0.get(&(tenant, watch)) else { return Ok("".into()) };
        let tokens = progress.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(backbone.vocabulary().map_err(Error::internal)?.text(&tokens).trim().into())
    }
}

struct Assignment {
    prompt: Arc<Prompt>,
    /// After the prompt's prefix.
    tokens: Vec<u32>,
    rule: Rule,
}

pub(crate) async fn write(scoring: &Scoring, watched: &Watched, call: Write) -> Result<Written> {
    let (tenant, budget, id, engine) = (call.tenant, call.budget, call.watch, &scoring.engine);
    let (backbone, writer) = (engine.backbone.clone(), &engine.writer);
    let is_reasoning = matches!(call.brief, Brief::Reasoning { .. });
    let Assignment { prompt, tokens, rule } =
        match compute(tenant, true, move || assign(&backbone, &call)).await? {
            Ok(assignment) => assignment,
            Err(why) => return Ok(Written { text: Err(why), tokens: 0 }),
        };
    let read = tokens.len() + engine.reader.cold_tokens(tenant, &prompt);
    let _desk = writer.desk(tenant, prompt.prefix.len() + tokens.len() + budget).await?;
    let prefix = writer.prefix(tenant, &prompt).await?;
    let generation = Generation::new(engine.backbone.decoder(), prefix, tokens, budget, rule);
    let watch =
        |id| watched.0.get_with((tenant, id), || (engine.backbone.clone(), Progress::default())).1;
    let ended = writer.finish(tenant, generation.map_err(Error::internal)?, id.map(watch)).await?;

    let vocabulary = engine.backbone.vocabulary().map_err(Error::internal)?;
    let text = match is_reasoning {
        true => Ok(vocabulary.text(ended.written()).trim().into()),
        false => vocabulary.arguments(&ended),
    };
    Ok(Written { text, tokens: read + ended.written().len() })
}

/// The inner error says why no arguments can be written.
fn assign(backbone: &Backbone, call: &Write) -> Result<Result<Assignment, String>> {
    let Write { state, brief, budget, truncate, .. } = call;
    let vocabulary = backbone.vocabulary().map_err(Error::internal)?;
    let rule = match brief {
        Brief::Reasoning { .. } => Rule::Until(backbone.stops()),
        Brief::Arguments { action, .. } => match vocabulary.arguments_rule(action) {
            Ok(rule) => rule,
            Err(why) => return Ok(Err(why)),
        },
    };
    let prompt = backbone.briefing(brief).map_err(Error::internal)?;
    let tokens = backbone.state_tokens(&state.text, state.reasoning.as_deref());
    let tokens = tokens.map_err(Error::internal)?;
    let taken = prompt.prefix.len() + prompt.suffix.len() + budget;
    let (room, field) = (backbone.decoder().context().saturating_sub(taken), &state.field);
    if room == 0 || tokens.count() > room && !truncate {
        let detail = format!(
            "`{field}` has {} tokens, and the prompt and the {budget} tokens to write leave room for \
             {room}. Shorten it, ask for fewer, or send `truncate: true`.",
            tokens.count(),
        );
        return Err(Error::new(ErrorKind::TooManyTokens, detail).at(field));
    }
    let tokens = [&tokens.within(room)[..], &prompt.suffix].concat();
    Ok(Ok(Assignment { prompt: Arc::new(prompt), tokens, rule }))
}
