//! A frontend is killed or paused at each step of an ACTION, and two others take the retries.
//!
//! A proxy between that frontend and Redis stops it at the step.

use std::fs;

use futures_util::future::join_all;
use tokio::task::JoinHandle;

use super::{Bank, COMMIT, TIMEOUT, on_tab, open_tab, persist, settle, three_frontends};
use crate::harness::{Deployment, Flow, Proxy, Reply};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    BeforeTheClaim,
    AfterTheClaim,
    AfterTheWorkerActs,
    AfterTheCommit,
}
use Step::*;

impl Step {
    fn has_acted(self) -> bool {
        matches!(self, AfterTheWorkerActs | AfterTheCommit)
    }
}

struct Case {
    step: Step,
    tool: &'static str,
    /// Each case has its own principal, so that all can run at once.
    subject: String,
    victim: Deployment,
    proxy: Proxy,
    tab: String,
}

type FirstCall = JoinHandle<reqwest::Result<Reply>>;

impl Case {
    async fn each(bank: &Bank, survivors: &Deployment) -> Vec<Self> {
        let steps = [BeforeTheClaim, AfterTheClaim, AfterTheWorkerActs, AfterTheCommit];
        let cases = steps.into_iter().flat_map(|step| [(step, "pay"), (step, "pay_idempotently")]);
        join_all(cases.map(async |(step, tool)| {
            let proxy = Proxy::to(survivors.redis().address()).await;
            let victim = three_frontends()
                .frontends(1)
                .store(format!("redis://{}", proxy.address()))
                .worker("bank", bank.worker.address())
                .file("key.pem", fs::read(survivors.path("key.pem")).unwrap())
                .start()
                .await;
            let subject = format!("{step:?}-{tool}");
            let tab = open_tab(&victim.client(&subject)).await;
            Self { step, tool, subject, victim, proxy, tab }
        }))
        .await
    }

    /// Starts the call, and returns once it is held at the step.
    async fn reach_step(&self, budget_ms: u32) -> FirstCall {
        match self.step {
            BeforeTheClaim => self.proxy.requests_from(COMMIT, 0, Flow::Hold),
            AfterTheClaim => self.proxy.replies_from(COMMIT, 0, Flow::Hold),
            AfterTheWorkerActs => self.proxy.requests_from(COMMIT, 1, Flow::Hold),
            AfterTheCommit => self.proxy.replies_from(COMMIT, 1, Flow::Hold),
        }
        let call = on_tab(&self.victim.client(&self.subject), self.tool, &self.tab);
        let call = tokio::spawn(call.meta(TIMEOUT, budget_ms).try_send());
        self.proxy.caught().await;
        call
    }

    /// Retries on the other frontends, with an operator's help where it must have it.
    async fn find_the_way_forward(&self, bank: &Bank, survivors: &Deployment) {
        let Self { step, tool, subject, tab, .. } = self;
        let acted = step.has_acted();
        assert_eq!(bank.effects(subject), usize::from(acted), "{subject}");
        let client = survivors.client(subject);
        let retry = persist(|| on_tab(&client, tool, tab)).await;
        if *tool == "pay" && matches!(step, AfterTheClaim | AfterTheWorkerActs) {
            assert_eq!(retry.outcome(), "outcome_unknown", "{subject}");
            assert_eq!(bank.effects(subject), usize::from(acted), "{subject}");
            settle(survivors, &retry, if acted { "--done" } else { "--not-done" }).await;
            assert_eq!(on_tab(&client, tool, tab).await.outcome(), "ok", "{subject}");
        } else {
            assert_eq!(bank.receipts(subject), [retry.data().clone()], "{subject}");
        }
    }

    async fn assert_paid_once(&self, bank: &Bank, survivors: &Deployment) {
        let Self { tool, subject, tab, .. } = self;
        let client = survivors.client(subject);
        assert!(on_tab(&client, tool, tab).await.replayed(), "{subject}");
        assert_eq!(on_tab(&client, "add", tab).await.outcome(), "handle_expired", "{subject}");
        assert_eq!(bank.effects(subject), 1, "{subject}");
    }
}

async fn start() -> (Bank, Deployment, Vec<Case>) {
    let bank = Bank::start();
    let survivors = three_frontends().frontends(2).worker("bank", bank.worker.address());
    let survivors = survivors.start().await;
    let cases = Case::each(&bank, &survivors).await;
    (bank, survivors, cases)
}

#[tokio::test]
async fn a_frontend_killed_at_any_step_causes_no_second_effect() {
    let (bank, survivors, mut cases) = start().await;
    for case in &mut cases {
        let first = case.reach_step(30_000).await;
        case.victim.frontends[0].kill();
        assert!(first.await.unwrap().is_err());
    }
    // In place of waiting out the leases, as the next test does.
    let leases: Vec<String> = survivors.redis().query(&["KEYS", "cloakroom:lease:*"]).await;
    assert_eq!(leases.len(), 4, "the cases between claim and commit hold one each");
    for lease in leases {
        survivors.redis().query::<()>(&["PEXPIRE", &lease, "1"]).await;
    }
    join_all(cases.iter().map(async |case| {
        case.find_the_way_forward(&bank, &survivors).await;
        // What the dead frontend had sent reaches Redis only now.
        case.proxy.heal();
        case.assert_paid_once(&bank, &survivors).await;
    }))
    .await;
}

#[tokio::test]
async fn a_frontend_paused_at_any_step_and_resumed_causes_no_second_effect() {
    let (bank, survivors, mut cases) = start().await;
    let mut first_calls = Vec::new();
    for case in &mut cases {
        first_calls.push(case.reach_step(4000).await);
        case.victim.frontends[0].pause();
    }
    join_all(cases.iter_mut().zip(first_calls).map(async |(case, first)| {
        case.find_the_way_forward(&bank, &survivors).await;
        case.proxy.heal();
        let victim = &mut case.victim.frontends[0];
        victim.resume();
        let late = first.await.unwrap().unwrap();
        let honest = match case.step.has_acted() {
            true => &["ok", "outcome_unknown"][..],
            false => &["ok", "unavailable", "deadline_exceeded"],
        };
        assert!(honest.contains(&late.outcome()), "{}", late.body);
        // A drain waits for whatever it still means to do.
        victim.terminate();
        victim.process.wait().await;
        case.assert_paid_once(&bank, &survivors).await;
    }))
    .await;
}
