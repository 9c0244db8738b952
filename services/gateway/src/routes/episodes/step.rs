use std::time::Instant;

use anyhow::anyhow;
use dyad_domain::calls::{Player, Stepped, TakeStep};
use dyad_domain::limits::{
    EPISODE_STEPS, STEP_ACTION_BYTES, STEP_ACTIONS, check_entries, check_size,
};
use dyad_domain::{
    Action, ActionSpec, DefinitionSpec, Distribution, Effort, Episode, EpisodeStep, Error,
    ErrorKind, Inline, Permitted, Result, State, Writings,
};
use dyad_service::{Json, Path, Problem};
use dyad_store::{NewStep, StoredEpisode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{check_stores_text, find};
use crate::Gateway;
use crate::auth::{DECIDE, Within};
use crate::catalogue::IndexedDefinition;
use crate::decide::{LOGGED_PROBABILITIES, Writing};
use crate::headers::IdempotencyKey;
use crate::routes::Shared;

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StepRequest {
    /// Only what is new. Dyad has the history.
    observation: State,
    /// What this step may do, in place of the environment's own actions.
    actions: Option<Vec<ActionSpec>>,
    /// Or the names of those of the environment's actions that it may take. The default is all.
    allowed: Option<Vec<String>>,
    /// `standard`, which is also what `auto` gives, or `think`.
    effort: Option<Effort>,
    #[schema(minimum = 1, maximum = 2048, default = 128)]
    reasoning_tokens: Option<usize>,
    /// Also write the action's arguments, under its `parameters`.
    arguments: Option<bool>,
    #[schema(minimum = 1, maximum = 2048, default = 256)]
    argument_tokens: Option<usize>,
}

impl StepRequest {
    fn permitted(&mut self, indexed: &IndexedDefinition) -> Result<Permitted> {
        let positions = match (self.actions.take(), &self.allowed) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid("allowed", "Send `actions` or `allowed`, not both."));
            }
            (Some(actions), None) => {
                check_entries("actions", actions.len(), STEP_ACTIONS)?;
                let inline = Inline::new(DefinitionSpec { actions, ..Default::default() })?;
                return Ok(Permitted::Inline(inline.definition.actions.clone()));
            }
            (None, Some(allowed)) => indexed.positions(allowed)?,
            (None, None) => (0..indexed.definition.actions.len()).collect(),
        };
        let field = if positions.is_empty() { "actions" } else { "allowed" };
        check_entries(field, positions.len(), STEP_ACTIONS).map(|()| Permitted::Defined(positions))
    }

    /// The budgets for reasoning and for arguments, where they are wanted.
    fn budgets(&self) -> Result<[Option<usize>; 2]> {
        if self.effort == Some(Effort::Fast) {
            return Err(Error::invalid(
                "effort",
                "Only the language model reads the history, so a step cannot be `fast`.",
            ));
        }
        let Self { reasoning_tokens, argument_tokens, .. } = *self;
        let writing =
            Writing { reasoning_tokens, arguments: self.arguments == Some(true), argument_tokens };
        writing.check()?;
        Ok([
            (self.effort == Some(Effort::Think)).then(|| writing.reasoning_budget()),
            writing.arguments.then(|| writing.argument_budget()),
        ])
    }
}

/// Give the agent an observation, and get its next action
///
/// A step that fails leaves no trace. To repeat one safely, send an `Idempotency-Key`.
#[utoipa::path(
    post, path = "/v1/episodes/{id}/steps", tag = "episodes",
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = StepRequest, responses((status = OK, body = EpisodeStep)),
)]
pub(super) async fn take_step(
    gateway: Shared,
    Within(tenant, reach): Within<DECIDE>,
    Path(id): Path<String>,
    key: IdempotencyKey,
    Json(mut body): Json<StepRequest>,
) -> Result<axum::Json<EpisodeStep>, Problem> {
    let (began, once) = (Instant::now(), key.once("step", &(&id, &body)));
    let (profile, account) = gateway.accounts.of(tenant).await?;
    let mut tx = gateway.database.tenant(tenant).await?;
    // A copy of this request may be under way, so the episode is read after the wait for that.
    let earlier = tx.earlier_reply(once.as_ref()).await?;
    let StoredEpisode { episode, history: after, .. } = find(&mut tx, &reach, &id).await?;
    if let Some(reply) = earlier {
        return Ok(axum::Json(reply));
    }
    check_open(&episode).and(check_stores_text(&profile))?;
    let adapter = tx.adapter_files(episode.adapter).await?;
    let (_, indexed) = gateway
        .catalogue
        .version(&mut tx, tenant, &episode.environment, Some(episode.version))
        .await?;
    drop(tx);

    let (definition, permitted) = (&*indexed.definition, body.permitted(&indexed)?);
    let (actions, [reasoning, arguments]) = (permitted.actions(definition), body.budgets()?);
    let (bytes, held) = (actions.iter().map(|action| action.bytes()).sum(), account.hold());
    check_size("actions", bytes, STEP_ACTION_BYTES, "bytes for one step").and(held.add(bytes))?;
    let (backbone, description) = (definition.backbone.clone(), definition.description.clone());
    let call = TakeStep {
        player: Player { tenant, backbone, adapter, description, goal: episode.goal.clone() },
        episode: episode.id,
        after,
        history: None,
        observation: body.observation.text("observation")?,
        actions: actions.iter().copied().cloned().collect(),
        temperature: episode.temperature,
        reasoning,
        arguments,
    };
    // What is given up before its end has kept the cores busy too.
    let budgets = reasoning.into_iter().chain(arguments).sum();
    gateway.rates.charge_tokens(&profile, budgets);
    let stepped = ask(&gateway, call, episode.steps).await?;
    gateway.rates.charge_tokens(&profile, stepped.tokens.saturating_sub(budgets));

    let (step, latency_ms) =
        (answer(&episode, &actions, &stepped), began.elapsed().as_secs_f32() * 1e3);
    let mut logged = step.clone();
    logged.probabilities.truncate(LOGGED_PROBABILITIES);
    let mut tx = gateway.database.tenant(tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(axum::Json(reply));
    }
    let new =
        NewStep { answer: &logged, stepped: &stepped, permitted: &permitted, after, latency_ms };
    let detail =
        "Another request took this step, or ended the episode. Send its steps one at a time.";
    let bytes = tx.add_step(new).await?.ok_or_else(|| Error::new(ErrorKind::Conflict, detail))?;
    let step = tx.commit_reply(once.as_ref(), step).await?;
    account.count(|used| {
        used.counts.decisions += 1;
        used.counts.tokens += stepped.tokens as i64;
        used.bytes += bytes as i64;
    });
    Ok(axum::Json(step))
}

fn check_open(episode: &Episode) -> Result<()> {
    let detail = match episode.ended_at {
        Some(_) => "The episode has ended. Start another.".into(),
        None if episode.steps >= EPISODE_STEPS => {
            format!("An episode has at most {EPISODE_STEPS} steps. End it.")
        }
        None => return Ok(()),
    };
    Err(Error::new(ErrorKind::Conflict, detail))
}

/// Sends the history only if scoring does not hold it.
async fn ask(gateway: &Gateway, mut call: TakeStep, steps: i32) -> Result<Stepped> {
    let scoring = gateway.scoring.sticky(&call.episode);
    if let Some(stepped) = scoring.call(&call).await? {
        return Ok(stepped);
    }
    let mut tx = gateway.database.tenant(call.player.tenant).await?;
    call.history = Some(tx.turns(call.episode, steps).await?);
    drop(tx);
    scoring
        .call(&call)
        .await?
        .ok_or_else(|| Error::internal(anyhow!("scoring ignored the history")))
}

fn answer(episode: &Episode, actions: &[&Action], stepped: &Stepped) -> EpisodeStep {
    let (turn, chances) = (&stepped.turn, Distribution::new(&stepped.logits, None));
    let reasoning = turn.thought.as_ref().map(|thought| thought.text.clone());
    let mut writings =
        Writings { reasoning, arguments: None, arguments_error: stepped.arguments_error.clone() };
    turn.arguments.iter().for_each(|text| writings.set_arguments(text));
    let likeliest = chances.top(actions.len(), |at| &actions[at].name).into_iter();
    EpisodeStep {
        episode: episode.id,
        environment: episode.environment.clone(),
        number: episode.steps + 1,
        action: turn.action.clone(),
        probabilities: likeliest.map(|(at, chance)| (actions[at].name.clone(), chance)).collect(),
        confidence: chances.choice_confidence(),
        effort: if turn.thought.is_some() { Effort::Think } else { Effort::Standard },
        writings,
    }
}
