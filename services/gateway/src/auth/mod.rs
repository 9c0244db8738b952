//! A handler gets a tenant's id only from an extractor here, so it cannot skip the checks. Each
//! names the scope that it needs, and puts the request under the tenant's limits.

mod credentials;
mod oidc;
pub(crate) mod passwords;
mod session;
mod sign_in;

use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
pub(crate) use credentials::{Credentials, Member};
use dyad_domain::{Actor, EnvironmentName, Error, ErrorKind, Holder, Result, Scope, TenantId};
use dyad_service::Problem;
pub use oidc::OidcOptions;
pub(crate) use session::{Browser, Session};
pub use sign_in::SignInLink;

use crate::admission::{Attendance, Pass};
use crate::{Gateway, audit};

pub(crate) const DECIDE: u8 = Scope::Decide as u8;
pub(crate) const FEEDBACK: u8 = Scope::Feedback as u8;
pub(crate) const READ: u8 = Scope::Read as u8;
pub(crate) const WRITE: u8 = Scope::Write as u8;
pub(crate) const ADMIN: u8 = Scope::Admin as u8;
/// Any credential of a tenant's will do.
pub(crate) const ANY: u8 = u8::MAX;

/// The caller has the scope. A key for one environment passes only if the path names that.
pub(crate) struct Tenant<const SCOPE: u8>(pub(crate) TenantId);

/// The caller has the scope, and the handler must keep to the [`Reach`].
pub(crate) struct Within<const SCOPE: u8>(pub(crate) TenantId, pub(crate) Reach);

/// The same, with the credential.
pub(crate) struct Signed<const SCOPE: u8>(pub(crate) Member);

/// The caller holds the operator key.
pub(crate) struct Operator;

/// The same, on a route whose `{id}` is this tenant's.
pub(crate) struct OperatorOf(pub(crate) TenantId);

/// The only environment that the caller may touch, if it is held to one.
pub(crate) struct Reach(pub(crate) Option<EnvironmentName>);

impl Reach {
    /// `None` stands for an inline question.
    pub(crate) fn includes(&self, environment: Option<&str>) -> bool {
        self.0.as_ref().is_none_or(|own| environment == Some(own.as_str()))
    }

    pub(crate) fn check(&self, environment: Option<&str>) -> Result<()> {
        match &self.0 {
            Some(own) if !self.includes(environment) => {
                Err(forbidden(format!("This key is only for the environment `{own}`.")))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn unauthenticated(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unauthenticated, detail).at("Authorization")
}

pub(crate) fn forbidden(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::Forbidden, detail).at("Authorization")
}

pub(crate) fn operator() -> Actor {
    Actor { id: "operator".into(), name: "Operator".into() }
}

async fn parameter(request: &mut Parts, wanted: &str) -> Option<String> {
    let parameters = RawPathParams::from_request_parts(request, &()).await.ok()?;
    parameters.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into())
}

fn check_scope(holder: &Holder, scope: Scope) -> Result<()> {
    if holder.scopes().contains(&scope) {
        return Ok(());
    }
    let name = scope.as_str();
    Err(forbidden(match (holder, scope) {
        (Holder::Key(_), _) => format!("This needs a key with the scope `{name}`."),
        (_, Scope::Admin) => format!("This needs the scope `{name}`, which only an owner has."),
        _ => format!("This needs the scope `{name}`, which a viewer lacks. Ask an owner."),
    }))
}

impl Gateway {
    /// `by_path`: the path must name the environment of a key that is held to one.
    async fn authorise(&self, request: &mut Parts, scope: u8, by_path: bool) -> Result<Member> {
        let member = self.credentials.identify(request).await?;
        let member = member.ok_or_else(|| {
            forbidden("This route takes a tenant's API key, not the operator key.")
        })?;
        let (tenant, holder) = (member.credential.tenant, &member.credential.holder);
        let account = self.accounts.of(tenant).await.map_err(|error| match error.kind {
            ErrorKind::NotFound => unauthenticated("The credential's tenant does not exist."),
            _ => error,
        })?;
        let (scope, attendance) =
            (Scope::ALL.get(usize::from(scope)).copied(), Attendance::of(request)?);
        scope.map(|scope| check_scope(holder, scope)).transpose()?;
        if let Some(own) = holder.environment() {
            let named = parameter(request, "name").await;
            if by_path || named.is_some() {
                Reach(Some(own.clone())).check(named.as_deref())?;
            }
        }
        let pass = attendance
            .pass
            .get_or_init(|| Pass::new(account, self.rates.clone(), scope, &request.method));
        pass.admit().await?;
        let changes =
            matches!(scope, Some(Scope::Write | Scope::Admin)) && !request.method.is_safe();
        if changes || audit::is_export(request) {
            self.begin_audit(request, tenant, holder.actor()).await?;
        }
        Ok(member)
    }

    async fn begin_audit(&self, request: &Parts, tenant: TenantId, actor: Actor) -> Result<()> {
        let entry = self.operations.entry(actor, request);
        self.audit(tenant, &entry).await?;
        Attendance::of(request)?.audited.get_or_init(|| (tenant, entry));
        Ok(())
    }
}

impl<const SCOPE: u8> FromRequestParts<Arc<Gateway>> for Tenant<SCOPE> {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        Ok(Self(gateway.authorise(request, SCOPE, true).await?.credential.tenant))
    }
}

impl<const SCOPE: u8> FromRequestParts<Arc<Gateway>> for Signed<SCOPE> {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        Ok(Self(gateway.authorise(request, SCOPE, false).await?))
    }
}

impl<const SCOPE: u8> FromRequestParts<Arc<Gateway>> for Within<SCOPE> {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        let credential = gateway.authorise(request, SCOPE, false).await?.credential;
        Ok(Self(credential.tenant, Reach(credential.holder.environment().cloned())))
    }
}

impl FromRequestParts<Arc<Gateway>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        match gateway.credentials.identify(request).await? {
            None => Ok(Self),
            Some(_) => {
                Err(forbidden("This route takes the operator key, not a tenant's API key.").into())
            }
        }
    }
}

impl FromRequestParts<Arc<Gateway>> for OperatorOf {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        Operator::from_request_parts(request, gateway).await?;
        let tenant = parameter(request, "id").await.and_then(|id| id.parse().ok());
        let tenant = tenant.ok_or_else(|| Error::missing("tenant"))?;
        if !request.method.is_safe() {
            gateway.begin_audit(request, tenant, operator()).await?;
        }
        Ok(Self(tenant))
    }
}
