//! Who a caller is, and what it may do.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::limits::check_name;
use crate::{ApiKey, AuditId, Digest, EnvironmentName, Error, Result, TenantId, UserId};

/// A kind of route. None includes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Make decisions.
    Decide,
    /// Say what came of them.
    Feedback,
    /// Read and export environments, the log, jobs and adapters.
    Read,
    /// Edit, import, train, promote and delete.
    Write,
    /// Manage keys, users and the tenant's settings, and read the audit trail.
    Admin,
}

impl Scope {
    pub const ALL: [Self; 5] = [Self::Decide, Self::Feedback, Self::Read, Self::Write, Self::Admin];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Decide => "decide",
            Self::Feedback => "feedback",
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Has the scope `read`.
    Viewer,
    /// Has every scope but `admin`.
    Editor,
    /// Has every scope.
    Owner,
}

impl Role {
    pub fn scopes(self) -> &'static [Scope] {
        match self {
            Self::Viewer => &[Scope::Read],
            Self::Editor => &[Scope::Decide, Scope::Feedback, Scope::Read, Scope::Write],
            Self::Owner => &Scope::ALL,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct User {
    pub id: UserId,
    pub email: String,
    pub role: Role,
    /// False until the user has followed a sign-in link and chosen one.
    pub has_password: bool,
    pub created_at: DateTime<Utc>,
}

/// An address in lower case. Dyad sends no mail, so it is only a name to sign in with.
#[derive(Clone, Debug, Serialize)]
pub struct Email(String);

impl Email {
    pub fn new(typed: &str) -> Result<Self> {
        let address = typed.trim().to_lowercase();
        check_name("email", &address)?;
        let parts = address.rsplit_once('@').filter(|_| !address.contains(char::is_whitespace));
        if parts.is_none_or(|(name, domain)| name.is_empty() || domain.is_empty()) {
            return Err(Error::invalid("email", "`email` must be an address, with an `@`."));
        }
        Ok(Self(address))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&("email", self))
    }
}

/// Whom a credential stands for.
#[derive(Clone, Debug)]
pub enum Holder {
    Key(ApiKey),
    User(User),
    /// Someone whom the identity provider vouches for.
    Token {
        subject: String,
        name: String,
        role: Role,
    },
}

impl Holder {
    pub fn scopes(&self) -> &[Scope] {
        match self {
            Self::Key(key) => &key.scopes,
            Self::User(User { role, .. }) | Self::Token { role, .. } => role.scopes(),
        }
    }

    /// The only one that it reaches.
    pub fn environment(&self) -> Option<&EnvironmentName> {
        if let Self::Key(key) = self { key.environment.as_ref() } else { None }
    }

    pub fn actor(&self) -> Actor {
        let (id, name) = match self {
            Self::Key(key) => (key.id.to_string(), &key.name),
            Self::User(user) => (user.id.to_string(), &user.email),
            Self::Token { subject, name, .. } => (format!("oidc:{subject}"), name),
        };
        Actor { id, name: name.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct Credential {
    pub tenant: TenantId,
    pub holder: Holder,
    /// It is a session that began with a sign-in link, and no password has been chosen in it.
    pub by_link: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Actor {
    /// A key's or a user's id, `oidc:` and a token's subject, or `operator`.
    pub id: String,
    pub name: String,
}

/// A request that changed or exported something, or tried to.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AuditEntry {
    pub id: AuditId,
    pub created_at: DateTime<Utc>,
    pub actor: Actor,
    /// The route's `operationId`, such as `create_key`.
    pub operation: String,
    pub path: String,
    #[schema(value_type = String)]
    pub request_id: uuid::Uuid,
    /// Null if the request was cut off. It may still have had its effect.
    #[schema(required)]
    pub status: Option<u16>,
    /// What the path does not say.
    #[schema(required)]
    pub note: Option<String>,
}
