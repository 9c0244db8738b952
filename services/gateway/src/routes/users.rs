use axum::Extension;
use axum::http::StatusCode;
use dyad_domain::{Email, Error, Result, Role, User};
use dyad_service::{Json, Path, Problem};
use dyad_store::{Bearer, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::audit::Note;
use crate::auth::{ADMIN, SignInLink, Tenant};
use crate::headers::IdempotencyKey;

#[derive(Serialize, ToSchema)]
pub(super) struct UserList {
    users: Vec<User>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewUser {
    email: String,
    role: Role,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewRole {
    role: Role,
}

#[derive(Serialize, ToSchema)]
pub(super) struct InvitedUser {
    #[serde(flatten)]
    user: User,
    /// Pass it on: Dyad sends no mail. A replay has null here.
    #[schema(required)]
    link: Option<SignInLink>,
}

fn note(User { email, role, .. }: &User) -> Extension<Note> {
    Extension(Note(format!("{email} ({})", format!("{role:?}").to_lowercase())))
}

/// List the users, by address
#[utoipa::path(get, path = "/v1/users", tag = "users", responses((status = OK, body = UserList)))]
pub(super) async fn list_users(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
) -> Result<axum::Json<UserList>, Problem> {
    Ok(axum::Json(UserList { users: gateway.database.tenant(tenant).await?.users(None).await? }))
}

/// Add a user
///
/// The answer has a link with which the user signs in and chooses a password, within three days.
#[utoipa::path(
    post, path = "/v1/users", tag = "users", params(("Idempotency-Key" = Option<String>, Header)),
    request_body = NewUser, responses((status = OK, body = InvitedUser)),
)]
pub(super) async fn create_user(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    key: IdempotencyKey,
    Json(new): Json<NewUser>,
) -> Result<(Extension<Note>, axum::Json<InvitedUser>), Problem> {
    let (once, mut tx) = (key.once("user", &new), gateway.database.tenant(tenant).await?);
    let invited = match tx.earlier_reply(once.as_ref()).await? {
        Some(user) => InvitedUser { user, link: None },
        None => {
            tx.lock_profile().await?;
            let user = tx.add_user(&Email::new(&new.email)?, new.role).await?;
            let link = Some(SignInLink::create(&mut tx, Bearer::User(user.id)).await?);
            InvitedUser { user: tx.commit_reply(once.as_ref(), user).await?, link }
        }
    };
    Ok((note(&invited.user), axum::Json(invited)))
}

/// Make a new sign-in link for a user who has no password, or has forgotten it
#[utoipa::path(
    post, path = "/v1/users/{id}/sign-in-links", tag = "users",
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    responses((status = OK, body = InvitedUser)),
)]
pub(super) async fn create_user_link(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    Path(id): Path<String>,
    key: IdempotencyKey,
) -> Result<(Extension<Note>, axum::Json<InvitedUser>), Problem> {
    let (once, mut tx) = (key.once("link", &id), gateway.database.tenant(tenant).await?);
    let (user, mut link) = (find(&mut tx, &id).await?, None);
    if tx.earlier_reply::<()>(once.as_ref()).await?.is_none() {
        link = Some(SignInLink::create(&mut tx, Bearer::User(user.id)).await?);
        tx.commit_reply(once.as_ref(), ()).await?;
    }
    Ok((note(&user), axum::Json(InvitedUser { user, link })))
}

/// Change a user's role
#[utoipa::path(
    put, path = "/v1/users/{id}/role", tag = "users", params(("id" = String, Path)),
    request_body = NewRole, responses((status = OK, body = User)),
)]
pub(super) async fn set_role(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    Path(id): Path<String>,
    Json(NewRole { role }): Json<NewRole>,
) -> Result<(Extension<Note>, axum::Json<User>), Problem> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let user = User { role, ..find(&mut tx, &id).await? };
    tx.set_role(user.id, role).await?;
    gateway.commit_change(tx, tenant).await?;
    Ok((note(&user), axum::Json(user)))
}

/// Remove a user
///
/// The user's sessions end within 5 seconds. Keys belong to the tenant, so they stay.
#[utoipa::path(
    delete, path = "/v1/users/{id}", tag = "users",
    params(("id" = String, Path)), responses((status = NO_CONTENT)),
)]
pub(super) async fn remove_user(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    Path(id): Path<String>,
) -> Result<(StatusCode, Extension<Note>, ()), Problem> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let user = find(&mut tx, &id).await?;
    tx.remove_user(user.id).await?;
    gateway.commit_change(tx, tenant).await?;
    Ok((StatusCode::NO_CONTENT, note(&user), ()))
}

async fn find(tx: &mut TenantTx, id: &str) -> Result<User> {
    tx.user(id.parse().map_err(|_| Error::missing("user"))?).await
}
