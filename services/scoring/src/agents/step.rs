//! One step: read the observation, perhaps think, draw an action, and perhaps write its arguments.

use std::sync::Arc;

use dyad_domain::calls::{Purpose, Stepped, TakeStep};
use dyad_domain::{Action, Digest, Distribution, Error, Floats, Result, Thought, Turn};
use dyad_model::Backbone;
use dyad_model::agent::AgentAdapter;
use dyad_model::generation::{Generation, Rule};
use dyad_model::networks::Prefix;

use super::history::{History, check_length};
use crate::metrics::METRICS;
use crate::{Scoring, compute};

/// Text of about a millisecond's work.
const HEAVY_BYTES: usize = 2_000;

/// What a step has to read.
struct Input {
    /// The observation, after any history that is not held.
    tokens: Vec<u32>,
    cue: Vec<u32>,
    /// The observation's, and the goal's unless the history is held.
    windows: Vec<Vec<u32>>,
}

fn tokenise(
    backbone: &Backbone,
    call: &TakeStep,
    is_held: bool,
    block: Digest,
) -> anyhow::Result<Input> {
    let (goal, thinks) = (call.player.goal.as_deref(), call.reasoning.is_some());
    // It takes a while to make, and this may be its first use.
    thinks.then(|| backbone.vocabulary()).transpose()?;
    let turns = call.history.as_deref().filter(|_| !is_held).unwrap_or_default();
    let mut tokens = backbone.transcribe(goal, turns, block)?.tokens;
    tokens.extend(backbone.observed(
        goal.filter(|_| call.after.is_none()),
        &call.observation,
        thinks,
    )?);
    let first = turns.first().map_or(&call.observation, |turn| &turn.observation);
    let texts = [Some(&call.observation[..]), (!is_held).then(|| goal.unwrap_or(first))];
    let windows = texts.into_iter().flatten().map(|text| backbone.sentence.first_window(text));
    Ok(Input {
        tokens,
        cue: backbone.action_cue(thinks)?,
        windows: windows.collect::<anyhow::Result<_>>()?,
    })
}

pub(crate) async fn take_step(scoring: &Scoring, call: TakeStep) -> Result<Option<Stepped>> {
    let (call, engine) = (Arc::new(call), &scoring.engine);
    let (tenant, backbone) = (call.player.tenant, &engine.backbone);
    let held = scoring.histories.get((tenant, call.episode), call.after);
    if call.after.is_some() && call.history.is_none() {
        METRICS.count_lookup("episode", held.is_some());
        if held.is_none() {
            return Ok(None);
        }
    }
    let agent = scoring.agent(tenant, &call.player.adapter).await?;
    let (shared, is_held, block) = ((backbone.clone(), call.clone()), held.is_some(), agent.block);
    let input = move || tokenise(&shared.0, &shared.1, is_held, block).map_err(Error::internal);
    let Input { tokens, cue, windows } = compute(
        tenant,
        !is_held || call.reasoning.is_some() || call.observation.len() > HEAVY_BYTES,
        input,
    )
    .await?;
    let (mut prefix, mut unread) = match &held {
        Some(history) => (history.prefix.clone(), history.unread.clone()),
        None => scoring.open(&call.player, &agent).await?,
    };
    unread.extend(tokens);
    let (before, new) = (prefix.tokens, unread.len() + call.reasoning.unwrap_or(0) + cue.len());
    check_length(backbone, before + new)?;
    let rows = scoring.action_rows(tenant, &agent, &call.actions).await?;
    let _desk = engine.writer.desk(tenant, new + call.arguments.unwrap_or(0)).await?;

    let sentence_tokens = windows.iter().map(Vec::len).sum::<usize>();
    let sentences = engine.embed_states(tenant, windows, Purpose::Decide).await?;
    let mut thought = None;
    if let Some(budget) = call.reasoning {
        let (ended, own) = think(scoring, &call, (prefix, unread), budget).await?;
        (prefix, unread, thought) = (ended.so_far().0, ended.so_far().1.into(), Some(own));
    }
    let (prefix, hidden) = engine.writer.read(tenant, prefix, &[unread, cue].concat()).await?;

    let goal = held.map_or_else(|| sentences[1].clone(), |history| history.goal.clone());
    let state = AgentAdapter::state(&goal, &sentences[0], &hidden);
    let logits = agent.adapter.logits(&state, rows.iter().map(|own| &**own), call.temperature);
    let answer = Distribution::new(&logits, None);
    let (chosen, _) =
        if call.temperature > 0.0 { answer.sample(&mut rand::rng()) } else { answer.mode() };
    let action = &call.actions[chosen];
    let (written, argument_tokens) = arguments(scoring, &call, action, prefix.clone()).await?;
    let (arguments, arguments_error) =
        written.map_or((None, None), |own| (own.clone().ok(), own.err()));

    let [acted, closing] =
        backbone.acted(&action.name, arguments.as_deref()).map_err(Error::internal)?;
    let turn = Turn {
        observation: call.observation.clone(),
        response_tokens: acted.len()
            + thought.as_ref().map_or(0, |own| own.tokens.len().max(own.draws.len())),
        action: action.name.clone(),
        thought,
        arguments,
        block,
    };
    let tokens = prefix.tokens - before + sentence_tokens + argument_tokens;
    let history = History {
        digest: Some(turn.after(call.after)),
        prefix,
        unread: [acted, closing].concat(),
        goal,
    };
    scoring.histories.keep((tenant, call.episode), history);
    Ok(Some(Stepped { logits, chosen, turn, arguments_error, vector: Floats(state), tokens }))
}

async fn think(
    scoring: &Scoring,
    call: &TakeStep,
    (prefix, unread): (Arc<Prefix>, Vec<u32>),
    budget: usize,
) -> Result<(Generation, Thought)> {
    let (backbone, writer) = (&scoring.engine.backbone, &scoring.engine.writer);
    let stops = backbone.thought_stops().map_err(Error::internal)?;
    let rule = if call.temperature > 0.0 {
        Rule::Sampled(stops, call.temperature)
    } else {
        Rule::Until(stops)
    };
    let generation = Generation::new(backbone.decoder(), prefix, unread, budget, rule);
    let ended =
        writer.finish(call.player.tenant, generation.map_err(Error::internal)?, None).await?;
    let text = backbone.vocabulary().map_err(Error::internal)?.text(ended.written()).trim().into();
    let thought = Thought { text, tokens: ended.written().into(), draws: ended.draws().into() };
    Ok((ended, thought))
}

/// If they were asked for: they or why there are none. Also the tokens that they took.
async fn arguments(
    scoring: &Scoring,
    call: &TakeStep,
    action: &Action,
    prefix: Arc<Prefix>,
) -> Result<(Option<Result<String, String>>, usize)> {
    let Some(budget) = call.arguments else { return Ok((None, 0)) };
    let (backbone, tenant) = (&scoring.engine.backbone, call.player.tenant);
    let shared = (backbone.clone(), action.clone());
    let prepare = move || {
        anyhow::Ok((
            shared.0.vocabulary()?.arguments_rule(&shared.1),
            shared.0.argument_cue(&shared.1)?,
        ))
    };
    let (rule, cue) =
        match compute(tenant, true, move || prepare().map_err(Error::internal)).await? {
            (Ok(rule), cue) => (rule, cue),
            (Err(why), _) => return Ok((Some(Err(why)), 0)),
        };
    let read = cue.len();
    if prefix.tokens + read + budget > backbone.decoder().context() {
        let why =
            "The history and the action's definition leave too little room for `argument_tokens`.";
        return Ok((Some(Err(why.into())), 0));
    }
    let generation = Generation::new(backbone.decoder(), prefix, cue, budget, rule);
    let ended =
        scoring.engine.writer.finish(tenant, generation.map_err(Error::internal)?, None).await?;
    let text = backbone.vocabulary().map_err(Error::internal)?.arguments(&ended);
    Ok((Some(text), read + ended.written().len()))
}
