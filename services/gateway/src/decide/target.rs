//! What decides one of a request's questions.

use std::sync::Arc;

use dyad_domain::calls::{self, Served};
use dyad_domain::limits::{LISTED_PROBABILITIES, check_size};
use dyad_domain::{ActionId, DecisionId, Digest, Error, Inline, Kind, Result, Source, TenantId};

use super::write::OPTIONS;
use super::{Fresh, Question, Request};
use crate::catalogue::{Catalogue, IndexedDefinition};

/// Up to this many allowed actions, an answer lists them all.
const LIST_ALL_UP_TO: usize = 255;
const LISTED_OF_MANY: usize = 20;

pub(super) struct Target {
    pub(super) served: Arc<Served>,
    pub(super) indexed: Arc<IndexedDefinition>,
    /// The question, if it has no environment.
    pub(super) inline: Option<Inline>,
    pub(super) decision_id: Option<DecisionId>,
    /// These two are set by [`Self::narrow`].
    pub(super) allowed: Option<Vec<usize>>,
    pub(super) allowed_ids: Option<(Digest, Arc<[ActionId]>)>,
}

impl Target {
    pub(super) async fn resolve(
        catalogue: &Catalogue,
        tenant: TenantId,
        request: &Request,
        question: &Question,
    ) -> Result<Self> {
        let ((served, indexed), inline, decision_id) = match question {
            Question::Environment(name) => {
                (catalogue.resolve(tenant, name, request.pin).await?, None, None)
            }
            Question::Inline(inline, id) => match catalogue.adopted(tenant, inline).await? {
                Some(adopted) if !request.pin.untrained => (adopted, None, *id),
                _ => (untrained(inline), Some(inline.clone()), *id),
            },
        };
        Ok(Self { served, indexed, inline, decision_id, allowed: None, allowed_ids: None })
    }

    /// Applies the request's options. A replay needs none of them to hold any more.
    pub(super) fn narrow(&mut self, request: &Request) -> Result<()> {
        let definition = &self.indexed.definition;
        definition.check_not_agent()?;
        if request.several && definition.kind != Kind::Choice {
            return Err(Error::invalid("several", "Only a `choice` can have several answers."));
        }
        let names = request.allowed.as_deref();
        self.allowed = names.map(|names| self.indexed.positions(names)).transpose()?;
        self.allowed_ids = self.allowed.as_ref().map(|positions| {
            let ids: Arc<[_]> = positions.iter().map(|&at| definition.actions[at].id).collect();
            (Digest::of(&ids), ids)
        });
        let listed = self.top_k(request) * request.items.len();
        check_size("top_k", listed, LISTED_PROBABILITIES, "probabilities over the batch")
    }

    pub(super) fn top_k(&self, request: &Request) -> usize {
        let count = self.allowed.as_ref().map_or(self.indexed.definition.actions.len(), Vec::len);
        let usual = if count > LIST_ALL_UP_TO { LISTED_OF_MANY } else { count };
        request.top_k.unwrap_or(usual).min(count)
    }

    /// The states of `arm` all go to the canary, or none does.
    pub(super) fn question(
        &self,
        request: &Request,
        arm: &[Fresh],
        has_text: bool,
    ) -> calls::Question {
        let canary = self.served.canary.as_ref().filter(|_| arm[0].is_tried());
        let may_think = self.indexed.definition.may_think(request.effort);
        calls::Question {
            digest: self.served.digest,
            definition: Some(self.indexed.definition.clone()),
            inline: self.inline.is_some(),
            adapter: canary.map_or(&self.served.adapter, |canary| &canary.adapter).clone(),
            states: arm.iter().map(|fresh| fresh.item).collect(),
            allowed: self.allowed.clone(),
            top_k: self.top_k(request).max(usize::from(may_think) * OPTIONS),
            several: request.several,
            // From a text, a job can make those that it needs.
            with_vectors: !has_text || request.source == Source::Live && self.inline.is_none(),
        }
    }
}

/// The first version of the environment that the question may become.
fn untrained(inline: &Inline) -> (Arc<Served>, Arc<IndexedDefinition>) {
    let (environment, digest) = (inline.environment(), inline.digest);
    let served = Served { environment, version: 1, digest, adapter: Vec::new(), canary: None };
    (Arc::new(served), Arc::new(IndexedDefinition::new(inline.definition.clone())))
}
