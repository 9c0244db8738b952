use dyad_domain::calls::GetBackbones;
use dyad_service::Problem;
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use crate::auth::{ANY, Within};

#[derive(Serialize, ToSchema)]
pub(super) struct BackboneList {
    backbones: Vec<Backbone>,
}

#[derive(Serialize, ToSchema)]
struct Backbone {
    /// For an environment's `backbone`.
    name: String,
    model: String,
    sentence_model: String,
    /// The digest that its adapters carry.
    features: String,
}

/// List the backbones that an environment can choose
#[utoipa::path(get, path = "/v1/backbones", tag = "environments", responses((status = OK, body = BackboneList)))]
pub(super) async fn list_backbones(
    gateway: Shared,
    _: Within<ANY>,
) -> Result<axum::Json<BackboneList>, Problem> {
    // A model may be a folder, and where that lies is the operator's business.
    let short =
        |model: &str| model.rsplit('/').find(|part| !part.is_empty()).unwrap_or(model).into();
    let backbones =
        gateway.scoring.call(&GetBackbones {}).await?.0.into_iter().map(|own| Backbone {
            model: short(&own.model),
            sentence_model: short(&own.sentence_model),
            features: own.features.into(),
            name: own.name,
        });
    Ok(axum::Json(BackboneList { backbones: backbones.collect() }))
}
