//! Puts tools in order: those that a query names, then the rest by its words and its meaning.

use std::sync::Arc;

use cloakroom_core::operation::Operation;

use super::{
    index::{Index, Searcher},
    semantic::{Meaning, Skipped},
    typescript,
};

/// What words count for beside meaning. Chosen on half of MetaTool, where a weighted sum also beat
/// reciprocal rank fusion.
const WORDS_SHARE: f32 = 0.25;

#[derive(Clone)]
pub struct Ranking {
    /// Best first.
    pub hits: Vec<Hit>,
    /// Why meaning played no part, if it did not.
    pub skipped: Option<Skipped>,
    index: Arc<Index>,
}

/// Each score runs from 0 to 1, which is the best that any of the caller's tools has.
#[derive(Clone, serde::Serialize)]
pub struct Hit {
    #[serde(skip)]
    tool: usize,
    /// Whether the query is its name, which puts it first whatever its score.
    pub named: bool,
    pub score: f32,
    pub words: f32,
    pub meaning: Option<f32>,
}

impl Ranking {
    pub(super) fn new(
        index: Arc<Index>,
        query: &str,
        meaning: Result<Meaning, Skipped>,
        searcher: &Searcher,
        limit: usize,
    ) -> Self {
        let tools: Vec<_> =
            (0..index.tools.len()).filter(|&it| index.allows(searcher, it)).collect();
        let named = index.named(query, searcher);
        let words = index.lexical.scores(query);
        let most_words = tools.iter().map(|&tool| words[tool]).fold(f32::MIN_POSITIVE, f32::max);
        let meanings = (meaning.as_ref().ok())
            .map(|meaning| stretched(tools.iter().map(|&it| meaning.similarity(it)).collect()));

        let hits = tools.iter().enumerate().map(|(at, &tool)| {
            let (words, meaning) = (words[tool] / most_words, meanings.as_ref().map(|all| all[at]));
            let score = meaning.map_or(words, |it| WORDS_SHARE * words + (1.0 - WORDS_SHARE) * it);
            Hit { tool, named: named.contains(&tool), score, words, meaning }
        });
        let mut hits: Vec<_> = hits.filter(|hit| hit.named || hit.score > 0.0).collect();
        // Ties go by name, so that every frontend answers alike.
        let first = named.first().copied();
        let class = |hit: &Hit| (Some(hit.tool) != first, !hit.named);
        let order = |a: &Hit, b: &Hit| {
            class(a).cmp(&class(b)).then(b.score.total_cmp(&a.score)).then(a.tool.cmp(&b.tool))
        };
        if hits.len() > limit {
            hits.select_nth_unstable_by(limit, order);
            hits.truncate(limit);
        }
        hits.sort_unstable_by(order);
        Self { hits, skipped: meaning.err(), index }
    }

    pub fn tool(&self, hit: &Hit) -> &Operation {
        &self.index.tools[hit.tool]
    }

    pub(super) fn signatures(&self, limit: usize, most_bytes: usize) -> String {
        if self.hits.is_empty() {
            return "No tool matches. Try other words for the thing, or for what to do with it."
                .into();
        }
        let found = self.hits.iter().take(limit).map(|hit| self.index.signatures(hit.tool));
        typescript::fit(&Vec::from_iter(found), most_bytes)
    }
}

/// Spreads `scores` from 0 to 1, since each model has its own range of similarities.
fn stretched(mut scores: Vec<f32>) -> Vec<f32> {
    let least = scores.iter().copied().fold(f32::INFINITY, f32::min);
    let range = scores.iter().copied().fold(least, f32::max) - least;
    for score in &mut scores {
        *score = if range > 0.0 { (*score - least) / range } else { 1.0 };
    }
    scores
}
