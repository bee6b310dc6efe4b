//! `search_tools`: finds the tools that a caller may use, and describes them and their types.
//!
//! `lexical` scores tools by a query's words and `semantic` by its meaning. `ranking` combines the
//! two, and `typescript` writes what was found.

mod index;
mod lexical;
mod lookup;
mod ranking;
mod semantic;
mod turns;
mod typescript;

use std::sync::Arc;

use cloakroom_core::{caller::Caller, error::CallError};
use cloakroom_proto::builtin::SearchToolsRequest;
use futures_util::future::BoxFuture;
use tokio::{sync::Mutex, time::Instant};

use self::{
    index::Index,
    turns::{Turns, off_thread},
};
pub use self::{
    index::Searcher,
    ranking::{Hit, Ranking},
    semantic::{EmbedError, Embedder, Embeddings, Skipped},
};
use super::{request, text_output};
use crate::{
    catalog::Registry,
    pipeline::{Admitted, BuiltinTool, Reply},
};

pub const DEFAULT_RESULTS: usize = 5;
pub const MOST_RESULTS: usize = 25;
/// Each word of a query is weighed against every tool that has it.
const QUERY_BYTES: usize = 1000;

pub struct Search {
    registry: Arc<Registry>,
    embeddings: Option<Embeddings>,
    /// `limits.result_bytes`. A search fits itself to it, so that no signature is cut.
    result_bytes: usize,
    /// Of the latest catalog. It is built at the first search, so other calls pay nothing for it.
    index: Arc<Mutex<Option<Arc<Index>>>>,
    turns: Turns,
}

impl BuiltinTool for Arc<Search> {
    fn call<'a>(&'a self, admitted: &'a Admitted<'a>) -> BoxFuture<'a, Result<Reply, CallError>> {
        Box::pin(answer(self, admitted))
    }
}

async fn answer(search: &Search, admitted: &Admitted<'_>) -> Result<Reply, CallError> {
    let SearchToolsRequest { query, limit, describe } = request(admitted)?;
    let (caller, deadline) = (&admitted.call.caller, admitted.deadline);
    let searcher =
        Searcher { caller: caller.clone(), controls: admitted.pipeline.controls().clone() };
    let text = match (query.trim(), describe.trim()) {
        ("", "") => return Err(CallError::invalid_argument("Give `query` or `describe`.")),
        (query, "") => {
            let limit = limit.map_or(DEFAULT_RESULTS, |limit| limit as usize);
            let ranking = search.rank(query, searcher, deadline).await?;
            search.signatures(ranking, limit.clamp(1, MOST_RESULTS), caller, deadline).await?
        }
        (_, name) => search.describe(name, searcher, deadline).await?,
    };
    Ok(Reply::Done { output: text_output(text, false), replayed: false })
}

impl Search {
    pub fn new(
        registry: Arc<Registry>,
        embeddings: Option<Embeddings>,
        result_bytes: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            registry,
            embeddings,
            result_bytes,
            index: Arc::default(),
            turns: Turns::new(),
        })
    }

    /// The best [`MOST_RESULTS`] of the tools that `searcher` may use.
    pub async fn rank(
        &self,
        query: &str,
        searcher: Searcher,
        deadline: Instant,
    ) -> Result<Ranking, CallError> {
        check_length("query", query)?;
        let index = self.index().await?;
        let meaning = match &self.embeddings {
            Some(embeddings) => embeddings.meaning(query, &index.catalog, deadline).await,
            None => Err(Skipped::NotConfigured),
        };
        let (query, caller) = (query.to_owned(), searcher.caller.clone());
        let rank = move || Ranking::new(index, &query, meaning, &searcher, MOST_RESULTS);
        self.turns.run(&caller.principal, deadline, rank).await
    }

    /// What a model is told of the first `limit` tools of `ranking`.
    pub async fn signatures(
        &self,
        ranking: Ranking,
        limit: usize,
        caller: &Caller,
        deadline: Instant,
    ) -> Result<String, CallError> {
        let most_bytes = self.result_bytes;
        self.turns
            .run(&caller.principal, deadline, move || ranking.signatures(limit, most_bytes))
            .await
    }

    async fn describe(
        &self,
        name: &str,
        searcher: Searcher,
        deadline: Instant,
    ) -> Result<String, CallError> {
        check_length("describe", name)?;
        let (index, name, most_bytes) = (self.index().await?, name.to_owned(), self.result_bytes);
        let caller = searcher.caller.clone();
        let describe = move || lookup::describe(&index, &name, &searcher, most_bytes);
        self.turns.run(&caller.principal, deadline, describe).await?
    }

    async fn index(&self) -> Result<Arc<Index>, CallError> {
        let mut latest = self.index.clone().lock_owned().await;
        let catalog = self.registry.current();
        if let Some(index) = latest.as_ref().filter(|index| Arc::ptr_eq(&index.catalog, &catalog)) {
            return Ok(index.clone());
        }
        // The lock goes with the work, so a caller that hangs up cannot make it start over.
        off_thread(move || latest.insert(Arc::new(Index::new(catalog))).clone()).await
    }
}

fn check_length(argument: &str, text: &str) -> Result<(), CallError> {
    if text.len() <= QUERY_BYTES {
        return Ok(());
    }
    Err(CallError::invalid_argument(format!("`{argument}` is longer than {QUERY_BYTES} bytes.")))
}
