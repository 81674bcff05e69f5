//! What operators change.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, WWW_AUTHENTICATE};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;

use super::{not_found, refusal, wrong_method};
use crate::api::{Lift, NewThrottle};
use crate::folder::Folder;
use crate::publisher::{ChangeError, Publisher};
use crate::secrets::AdminToken;

const MAX_BODY_BYTES: usize = 16 * 1024;
/// Longer than the database waits for a lock, so in practice only a slow sender meets it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

type Shared = State<Arc<Publisher>>;

/// Knows the token. It reads the file for each request, so that replacing it revokes the old token at once.
pub struct Door {
    folder: Folder,
    /// For while the file is missing or damaged.
    last_good: ArcSwap<AdminToken>,
}

impl Door {
    pub fn new(folder: Folder) -> anyhow::Result<Self> {
        Ok(Self { last_good: ArcSwap::from_pointee(folder.admin_token()?), folder })
    }

    fn opens_to(&self, guess: &str) -> bool {
        if let Ok(token) = self.folder.admin_token() {
            self.last_good.store(Arc::new(token));
        }
        self.last_good.load().matches(guess)
    }
}

pub fn routes(publisher: Arc<Publisher>, door: Door) -> Router {
    Router::new()
        .route("/v1/status", get(status))
        .route("/v1/throttles", get(list).post(add).delete(lift_all))
        .route("/v1/throttles/{id}", delete(lift_one))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(Arc::new(door), guard))
        .with_state(publisher)
}

/// Runs before any of the body is read.
async fn guard(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    let credentials =
        request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    if !credentials
        .is_some_and(|(scheme, guess)| scheme.eq_ignore_ascii_case("bearer") && door.opens_to(guess.trim()))
    {
        let refused = refusal(StatusCode::UNAUTHORIZED, "the admin token is missing or wrong");
        return ([(WWW_AUTHENTICATE, "Bearer")], refused).into_response();
    }
    match tokio::time::timeout(REQUEST_TIMEOUT, next.run(request)).await {
        Ok(response) => ([(CACHE_CONTROL, "no-store")], response).into_response(),
        Err(_) => refusal(
            StatusCode::REQUEST_TIMEOUT,
            "the request took too long; see `status` for whether it took effect",
        ),
    }
}

async fn status(State(publisher): Shared) -> Response {
    Json(publisher.status()).into_response()
}

async fn list(State(publisher): Shared) -> Response {
    Json(json!({ "throttles": publisher.status().throttles })).into_response()
}

async fn add(State(publisher): Shared, request: Result<Json<NewThrottle>, JsonRejection>) -> Response {
    match request {
        Ok(Json(request)) => change(StatusCode::CREATED, move || publisher.add_throttle(request)).await,
        Err(rejection) => refusal(rejection.status(), rejection.body_text()),
    }
}

async fn lift_all(State(publisher): Shared, query: Result<Query<Lift>, QueryRejection>) -> Response {
    lift(publisher, None, query).await
}

async fn lift_one(
    State(publisher): Shared,
    Path(id): Path<String>,
    query: Result<Query<Lift>, QueryRejection>,
) -> Response {
    lift(publisher, Some(id), query).await
}

async fn lift(
    publisher: Arc<Publisher>,
    id: Option<String>,
    query: Result<Query<Lift>, QueryRejection>,
) -> Response {
    match query {
        Ok(Query(lift)) if lift.all == id.is_none() => {
            change(StatusCode::OK, move || publisher.lift(id.as_deref(), lift.over_ms)).await
        }
        Ok(_) => refusal(StatusCode::BAD_REQUEST, "name one throttle in the path, or pass all=true"),
        Err(rejection) => refusal(rejection.status(), rejection.body_text()),
    }
}

async fn change<T: Serialize + Send + 'static>(
    success: StatusCode,
    work: impl FnOnce() -> Result<T, ChangeError> + Send + 'static,
) -> Response {
    match tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(ChangeError::Storage(error.into())))
    {
        Ok(result) => (success, Json(result)).into_response(),
        Err(error @ ChangeError::Invalid(_)) => refusal(StatusCode::UNPROCESSABLE_ENTITY, error),
        Err(error @ ChangeError::NoSuchThrottle) => refusal(StatusCode::NOT_FOUND, error),
        Err(error @ ChangeError::Storage(_)) => {
            tracing::error!("{error}");
            refusal(StatusCode::INTERNAL_SERVER_ERROR, error)
        }
    }
}
