//! The MCP server. Each tool is a request to the public API with the caller's own key, so scopes,
//! limits and the log are the API's.

mod tools;

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{FromRequest, Request};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use dyad_domain::{AnyJson, Error, Result};
use dyad_service::{Json, Problem, ProblemDocument};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tools::ApiCall;
use tower::ServiceExt;

use crate::Gateway;
use crate::auth::{ANY, Within, unauthenticated};

/// A message becomes a tree in memory, many times its size.
const MESSAGE_BYTES: usize = 2 << 20;

/// It must be put under [`crate::admission::attend`].
pub(crate) fn router(gateway: Arc<Gateway>, api: Router) -> Router {
    // Every request needs a key in a header, which a page that rebinds its name does not have.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let server = move || Ok(Server(api.clone()));
    let service =
        StreamableHttpService::new(server, Arc::new(NeverSessionManager::default()), config);
    Router::new().route_service("/mcp", service).route_layer(from_fn_with_state(gateway, admit))
}

async fn admit(_: Within<ANY>, request: Request, next: Next) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    if !parts.headers.contains_key(AUTHORIZATION) {
        return Err(unauthenticated(
            "MCP takes a key in the header `Authorization`, and no session.",
        )
        .into());
    }
    let message =
        Json::<AnyJson, MESSAGE_BYTES>::from_request(Request::from_parts(parts.clone(), body), &());
    // rmcp would obey the key with which `serde_json` lifts its limit on nesting, and this refuses it.
    let message = String::from(message.await?.0.as_str());
    Ok(next.run(Request::from_parts(parts, message.into())).await)
}

struct Server(Router);

impl Server {
    async fn send(&self, call: ApiCall, caller: Option<&Parts>) -> Result<CallToolResult> {
        let mut request = Request::builder().method(call.method).uri(call.path);
        if let Some(key) = caller.and_then(|parts| parts.headers.get(AUTHORIZATION)) {
            request = request.header(AUTHORIZATION, key);
        }
        let request = request.body(Body::from(call.body)).map_err(Error::internal)?;
        let Ok(response) = self.0.clone().oneshot(request).await;
        let succeeded = response.status().is_success();
        let body = to_bytes(response.into_body(), usize::MAX).await.map_err(Error::internal)?;
        let answer = serde_json::from_slice(&body).map_err(Error::internal)?;
        Ok(if succeeded {
            CallToolResult::structured(answer)
        } else {
            CallToolResult::structured_error(answer)
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("dyad", env!("CARGO_PKG_VERSION")))
            .with_instructions("Makes typed decisions, and learns from feedback on them.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = tools::translate(&request.name, request.arguments.unwrap_or_default())
            .ok_or_else(|| ErrorData::invalid_params("There is no such tool.", None))?;
        let sent = context
            .ct
            .run_until_cancelled(async { self.send(call?, context.extensions.get()).await });
        let result =
            sent.await.ok_or_else(|| ErrorData::internal_error("It was cancelled.", None))?;
        let refusal = |error| CallToolResult::structured_error(json!(ProblemDocument::from(error)));
        Ok(result.unwrap_or_else(refusal).into())
    }
}
