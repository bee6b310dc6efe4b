//! How `search_tools` ranks a query, and what it gives a model.

use std::{sync::Arc, time::Duration};

use cloakroom_core::{caller::Caller, error::CallError};
use cloakroom_engine::builtin::search::{DEFAULT_RESULTS, Searcher};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    console::Console,
    page::{Page, Result},
    visitor::Admin,
};

const TIMEOUT: Duration = Duration::from_secs(30);

pub async fn show(Admin(visitor): Admin) -> Result {
    let query = visitor.fields.get("q").trim();
    let mut data = match query {
        "" => json!({}),
        _ => (ranking(&visitor.console, query).await)
            .map_err(|error| Page::failure(StatusCode::BAD_REQUEST, error.cause))?,
    };
    data["q"] = query.into();
    Ok(Page::new("search.html", data))
}

/// For a caller with every scope.
async fn ranking(console: &Console, query: &str) -> std::result::Result<Value, CallError> {
    let search = &console.search;
    let (caller, deadline) = (Arc::new(Caller::local()), Instant::now() + TIMEOUT);
    let searcher =
        Searcher { caller: caller.clone(), controls: console.pipeline.controls().clone() };
    let ranking = search.rank(query, searcher, deadline).await?;
    let hits = ranking.hits.iter().map(|hit| {
        let (mut row, tool) = (json!(hit), ranking.tool(hit));
        row["name"] = tool.name.as_str().into();
        row["description"] = tool.description.as_str().into();
        row
    });
    let (hits, skipped) = (Vec::from_iter(hits), ranking.skipped);
    let result = search.signatures(ranking, DEFAULT_RESULTS, &caller, deadline).await?;
    Ok(
        json!({ "hits": hits, "skipped": skipped, "tokens": result.len().div_ceil(4), "result": result }),
    )
}
