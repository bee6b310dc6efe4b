//! One-time links, and the sessions that they begin.

use super::{Browser, audited, run, two_frontends};
use crate::harness::{Deployment, eventually};

#[tokio::test]
async fn a_link_signs_in_once_on_any_frontend_and_signing_out_ends_every_copy_of_the_cookie() {
    let deployment = two_frontends().await;
    let link = run(&deployment, &["console", "--subject", "alice"]).await;
    let stranger = Browser::new(&deployment.url());
    assert_eq!(stranger.get("/").await.header("location"), "/console");
    assert_eq!(stranger.get("/console").await.status, 401);

    let open = async |frontend: usize| {
        let browser = Browser::new(&deployment.frontends[frontend % 2].url());
        let answer = browser.send(browser.form("/console/sign-in", &[("link", &link)])).await;
        (answer.status == 303).then_some(browser)
    };
    let opened = futures_util::future::join_all((0..8).map(open)).await;
    let [alice] = &Vec::from_iter(opened.into_iter().flatten())[..] else { panic!("not once") };
    let copies = [0, 1].map(|frontend| alice.at(&deployment.frontends[frontend].url()));
    for copy in &copies {
        assert_eq!(copy.get("/console").await.header("location"), "/console/approvals");
    }

    alice.submit("/console/sign-out", &[]).await;
    assert_eq!(audited(&deployment, "sign_out").await["actor"], "cloakroom#alice");
    for copy in &copies {
        assert_eq!(copy.get("/console/approvals").await.status, 401);
    }
}

#[tokio::test]
async fn a_session_lapses_and_a_sign_in_leads_only_to_the_consoles_own_pages() {
    let deployment = Deployment::builder().config("console: { session_ttl: 1s }").start().await;
    let browser = Browser::new(&deployment.url());
    for (next, expected) in [
        ("/console/calls?tool=a", "/console/calls?tool=a"),
        ("https://example.com/console/", "/console"),
        ("//example.com/console/", "/console"),
        ("/console/\r\nx: y", "/console"),
    ] {
        let link = run(&deployment, &["console", "--admin"]).await;
        let form = browser.form("/console/sign-in", &[("link", &link), ("next", next)]);
        assert_eq!(browser.send(form).await.header("location"), expected);
    }
    let lapsed = async || (browser.get("/console/calls").await.status == 401).then_some(());
    eventually("the session lapses", lapsed).await;
}

#[tokio::test]
async fn a_token_that_can_call_tools_opens_nothing_and_nor_does_a_link_as_a_cookie() {
    let deployment = Deployment::builder().start().await;
    let token = deployment.token("olga", "read write admin");
    let link = run(&deployment, &["console", "--admin"]).await;
    let browser = Browser::new(&deployment.url());
    let request = browser.request("/console/approvals").bearer_auth(&token);
    assert_eq!(browser.send(request).await.status, 401);
    let form = browser.form("/console/sign-in", &[("link", &token)]);
    assert_eq!(browser.send(form).await.status, 401);

    let operator = Browser::operator(&deployment).await;
    let name = operator.cookies.lock().unwrap().keys().find(|n| n.contains("session")).cloned();
    let name = name.unwrap();
    for value in [&token, link.trim().rsplit('#').next().unwrap()] {
        operator.cookies.lock().unwrap().insert(name.clone(), format!("{name}={value}"));
        assert_eq!(operator.get("/console/approvals").await.status, 401);
    }
}
