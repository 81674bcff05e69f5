//! What clients, caches and probes read.

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS,
    ACCESS_CONTROL_MAX_AGE, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};

use super::{not_found, refusal, wrong_method};
use crate::published::{Form, Published};
use crate::service::Service;

/// Long enough for a cache to soak up a fleet; every second here is added to the time that a brake takes.
const BRIEFLY: &str = "public, max-age=1";

type Shared = State<Arc<Service>>;

pub fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/config", get(signed).options(preflight))
        .route("/v1/config.json", get(plain).options(preflight))
        .route("/v1/keys", get(keys).options(preflight))
        .route("/healthz", get(alive))
        .route("/readyz", get(ready))
        .fallback(not_found)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::map_response(allow_any_page))
        .with_state(service)
}

async fn signed(State(service): Shared, headers: HeaderMap) -> Response {
    document(&service, &headers, "application/jose", |published| &published.signed)
}

async fn plain(State(service): Shared, headers: HeaderMap) -> Response {
    document(&service, &headers, "application/json", |published| &published.plain)
}

fn document(
    service: &Service,
    request: &HeaderMap,
    content_type: &'static str,
    form: fn(&Published) -> &Form,
) -> Response {
    let published = service.publisher.published.load();
    let Some(form) = published.as_deref().map(form) else { return nothing_published() };
    let caching = [(ETAG, form.etag.clone()), (CACHE_CONTROL, HeaderValue::from_static(BRIEFLY))];
    let held = is_held(request, &form.etag);
    service.fetches.count(held);
    if held {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, [(CONTENT_TYPE, HeaderValue::from_static(content_type))], form.body.clone()).into_response()
}

/// Compared weakly, because a proxy that compresses turns `"x"` into `W/"x"`.
fn is_held(request: &HeaderMap, etag: &HeaderValue) -> bool {
    let listed = request.get_all(IF_NONE_MATCH).iter().filter_map(|value| value.to_str().ok());
    listed
        .flat_map(|tags| tags.split(','))
        .map(str::trim)
        .any(|tag| tag == "*" || tag.trim_start_matches("W/") == etag)
}

async fn keys(State(service): Shared) -> Response {
    ([(CACHE_CONTROL, BRIEFLY)], Json(service.publisher.keys.jwk_set())).into_response()
}

async fn alive() -> Response {
    ([(CACHE_CONTROL, "no-store")], "ok\n").into_response()
}

async fn ready(State(service): Shared) -> Response {
    if service.publisher.published.load().is_some() { alive().await } else { nothing_published() }
}

/// An empty document in its place would wipe the policy that the fleet holds.
fn nothing_published() -> Response {
    refusal(StatusCode::SERVICE_UNAVAILABLE, "nothing has been published yet")
}

async fn preflight() -> Response {
    (StatusCode::NO_CONTENT, [(ACCESS_CONTROL_ALLOW_HEADERS, "*"), (ACCESS_CONTROL_MAX_AGE, "86400")])
        .into_response()
}

async fn allow_any_page(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Date, Age, ETag, Retry-After"));
    response
}
