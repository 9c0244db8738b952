//! The calls that services make to each other.

mod registry;
mod scoring;

use std::collections::HashSet;

pub use registry::*;
pub use scoring::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Digest, EnvironmentId, TenantId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Registry,
    Scoring,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Registry => "registry",
            Self::Scoring => "scoring",
        }
    }
}

pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const PATH: &'static str;
    type Reply: Serialize + DeserializeOwned + Send;
}

macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? } -> $reply:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type),*
        }

        impl Call for $name {
            const PATH: &'static str = concat!("/calls/", stringify!($name));
            type Reply = $reply;
        }
    )*};
}

pub(crate) use calls;

/// Names a tenant's definition by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DefinitionKey {
    pub tenant: TenantId,
    pub digest: Digest,
}

/// Tells every service to drop something that was deleted from its memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forget {
    pub tenant: TenantId,
    /// These two are `None` if the whole tenant was deleted.
    pub environment: Option<EnvironmentId>,
    pub definitions: Option<HashSet<Digest>>,
}

impl Forget {
    pub fn covers(&self, key: DefinitionKey) -> bool {
        key.tenant == self.tenant
            && self.definitions.as_ref().is_none_or(|digests| digests.contains(&key.digest))
    }
}
