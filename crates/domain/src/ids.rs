//! Ids are UUIDs of version 7, so they sort by time, and are written with a prefix for their type.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Digest;

macro_rules! id {
    ($name:ident, $prefix:literal) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            PartialEq,
            Eq,
            Hash,
            PartialOrd,
            Ord,
            Serialize,
            Deserialize,
            ToSchema,
        )]
        #[serde(into = "String", try_from = "String")]
        #[schema(value_type = String)]
        pub struct $name(pub Uuid);

        impl $name {
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }

            /// The same id for the same `seed`, so that creating something can be retried.
            pub fn derive(seed: &(impl Serialize + ?Sized)) -> Self {
                let digest = Digest::of(seed);
                Self(Uuid::from_bytes(std::array::from_fn(|index| digest.as_bytes()[index])))
            }

            /// When the id was generated.
            pub fn time(self) -> DateTime<Utc> {
                DateTime::from_timestamp_millis((self.0.as_u128() >> 80) as i64).unwrap_or_default()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0.simple())
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let uuid = text.strip_prefix($prefix).and_then(|rest| Uuid::try_parse(rest).ok());
                uuid.map(Self).ok_or(concat!("expected `", $prefix, "` and 32 hexadecimal digits"))
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }
    };
}

id!(TenantId, "ten_");
id!(EnvironmentId, "env_");
id!(ActionId, "act_");
id!(DecisionId, "dec_");
id!(EpisodeId, "epi_");
id!(ObservationId, "obs_");
id!(JobId, "job_");
id!(AdapterId, "ada_");
id!(CanaryId, "can_");
id!(KeyId, "key_");
id!(UserId, "usr_");
id!(AuditId, "aud_");

impl ActionId {
    /// The id of an inline action: the same in every request, and as old as can be.
    pub(crate) fn of_inline(name: &str) -> Self {
        Self(Uuid::from_u128(Self::derive(name).0.as_u128() >> 48))
    }
}

impl DecisionId {
    /// Sorts before the ids of this time and later, and after all others.
    pub fn first_at(time: DateTime<Utc>) -> Self {
        let milliseconds = time.timestamp_millis().clamp(0, (1 << 48) - 1);
        Self(Uuid::from_u128((milliseconds as u128) << 80))
    }

    /// The id of one of a request's answers, so that feedback finds it without a table.
    pub fn of_answer(request: Uuid, question: &str) -> Self {
        Self(Uuid::from_u128(request.as_u128() ^ u128::from(Digest::of(question).number() >> 2)))
    }

    /// Undoes [`Self::of_answer`].
    pub fn request(self, question: &str) -> Uuid {
        Self::of_answer(self.0, question).0
    }
}
