//! Lists, shows and answers approvals.

use std::cmp::Reverse;

use cloakroom_core::clean::{abridge, clean, tidy};
use futures_util::future::try_join_all;

use super::{Actor, Approval, ApprovalSummary, Error, GrantRequest, Operator, Status, deadline};
use crate::{
    approvals::{Book, Decision, Found, Id, State, index, origin, prompt},
    telemetry::OperatorAction,
};

/// A list stops at about this many.
const MOST_LISTED: usize = 1000;
const PRINCIPALS_AT_ONCE: usize = 32;
const DENIAL_CHARS: usize = 500;
const NOT_FOUND: Error = Error::NotFound("approval");

impl Operator {
    /// The pending approvals that `actor` may see, newest first.
    pub async fn approvals(&self, actor: &Actor) -> Result<Vec<ApprovalSummary>, Error> {
        let mut books = Vec::new();
        for store in self.stores() {
            let mut principals = match actor {
                Actor::Person(_) if self.config.approvers.is_empty() => Vec::new(),
                _ => index::principals(&store, deadline()).await?,
            };
            principals.retain(|principal| self.may_decide(actor, principal.name()));
            if let Actor::Person(person) = actor {
                principals.retain(|principal| principal != person);
                principals.insert(0, person.clone());
            }
            books
                .extend(principals.iter().map(|principal| Book::of(&store, principal, deadline())));
        }
        let mut summaries = Vec::new();
        for books in books.chunks(PRINCIPALS_AT_ONCE) {
            let pending = try_join_all(books.iter().map(Book::pending)).await?;
            for (book, found) in books.iter().zip(pending) {
                summaries.extend(found.into_iter().map(|found| ApprovalSummary::new(book, found)));
            }
            if summaries.len() >= MOST_LISTED {
                break;
            }
        }
        summaries.sort_by_key(|summary| Reverse(summary.created));
        Ok(summaries)
    }

    /// One approval, which can be seen for a while after it has ended.
    pub async fn approval(&self, actor: &Actor, id: &str) -> Result<Approval, Error> {
        let (book, found) = self.find(actor, id).await?;
        let details = book.details(found.nonce).await?;
        let (summary, arguments) = (ApprovalSummary::new(&book, found), details.arguments());
        let urls = arguments.iter().filter(|(_, value)| origin(value).is_some());
        let mut preview = details.preview.and_then(|json| serde_json::from_str(&json).ok());
        let is_caller = matches!(actor, Actor::Person(it) if it.name() == summary.principal);
        let preview_withheld = is_caller && details.prompt.contains(prompt::PREVIEW_WITHHELD);
        preview.take_if(|_| preview_withheld);
        Ok(Approval {
            grantable: GrantRequest::is_offered(&self.config, &summary.reasons),
            fixable_hosts: urls.map(|(name, _)| name.clone()).collect(),
            fixable: details.parameters,
            program: details.program,
            prompt: match &preview {
                Some(all) => {
                    details.prompt.replace(prompt::PREVIEW_WITHHELD, &prompt::preview(all))
                }
                None => details.prompt,
            },
            preview,
            preview_withheld,
            summary,
            arguments,
        })
    }

    /// Lets the call run once when it is repeated, and with `grant` further calls too.
    pub async fn approve(
        &self,
        actor: &Actor,
        id: &str,
        grant: Option<&GrantRequest>,
    ) -> Result<(), Error> {
        let (book, found) = self.find_to_decide(actor, id).await?;
        let mut decision = Decision::new(State::Approved, Some(actor.name()));
        if let Some(request) = grant {
            let details = book.details(found.nonce).await?;
            decision.grant = request
                .prepare(&self.config, &found.record, &details)
                .map_err(Error::InvalidGrant)?;
            decision.grants_program = decision.grant.is_none();
        }
        self.decide(actor, "approve", &book, &found, &decision).await
    }

    /// The caller is told `reason`.
    pub async fn deny(&self, actor: &Actor, id: &str, reason: Option<&str>) -> Result<(), Error> {
        let (book, found) = self.find_to_decide(actor, id).await?;
        let denial = reason.map(|text| abridge(&tidy(&clean(text)), DENIAL_CHARS));
        let denial = denial.filter(|text| !text.is_empty());
        let decision = Decision { denial, ..Decision::new(State::Denied, Some(actor.name())) };
        self.decide(actor, "deny", &book, &found, &decision).await
    }

    async fn find(&self, actor: &Actor, id: &str) -> Result<(Book, Found), Error> {
        let id = Id::of_approval(id).ok_or(NOT_FOUND)?;
        let book = self.book(id).ok_or(NOT_FOUND)?;
        let found = book.find(id.nonce).await?;
        let found = found.filter(|found| self.may_see(actor, &found.record.principal));
        Ok((book, found.ok_or(NOT_FOUND)?))
    }

    async fn find_to_decide(&self, actor: &Actor, id: &str) -> Result<(Book, Found), Error> {
        let (book, found) = self.find(actor, id).await?;
        let allowed = self.may_decide(actor, &found.record.principal);
        allowed.then_some((book, found)).ok_or(Error::Forbidden)
    }

    async fn decide(
        &self,
        actor: &Actor,
        action: &'static str,
        book: &Book,
        found: &Found,
        decision: &Decision,
    ) -> Result<(), Error> {
        if !book.decide(found.nonce, decision).await? {
            let now = book.find(found.nonce).await?;
            return Err(Error::NotPending(now.map_or(Status::Expired, |found| found.status)));
        }
        let (id, granted) =
            (book.id(found.nonce), decision.grant.is_some() || decision.grants_program);
        self.audit.operator_acted(&OperatorAction {
            tool: Some(&found.record.tool),
            approval: Some(&id.approval()),
            grant: granted.then(|| id.grant()).as_deref(),
            ..OperatorAction::new(actor.name(), action, &found.record.principal)
        });
        Ok(())
    }
}
