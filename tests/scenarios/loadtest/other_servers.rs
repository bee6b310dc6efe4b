//! Servers that are not Cloakroom.

use std::{collections::HashSet, fs};

use serde_json::json;

use super::{
    finish, keys,
    mock::{HOSTILE_TEXT, Mock, Quirk},
    number, run, start,
};
use crate::harness::{Signal, eventually};

#[tokio::test]
async fn a_url_alone_calls_no_tool_even_of_a_server_that_looks_like_the_shop() {
    let mock = Mock::start(Quirk::None).await;
    let report = run("--json --calls 50", &[&mock.url]).await.report(0);
    assert_eq!(keys(&report["tools"]), ["tools/list"]);
    assert!(report["notes"][0].as_str().unwrap().contains("--tool"));
    assert!(mock.shop().calls.is_empty());
}

#[tokio::test]
async fn an_older_server_is_reached_through_sessions_that_are_ended_afterwards() {
    let mock = Mock::start(Quirk::Older).await;
    let report = run("--json -c 3 --calls 60 --scenario shop", &[&mock.url]).await.report(0);
    assert_eq!(report["protocol"], "2025-06-18");
    assert_eq!(report["checks"]["payments"], mock.shop().payments.len());
    assert_eq!(mock.shop().sessions, 0);
}

#[tokio::test]
async fn tls_works_in_both_versions_of_http_and_only_with_a_trusted_certificate() {
    let (mock, certificate) = Mock::start_with_tls().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let trusting = [&mock.url, "--ca-file", file.path().to_str().unwrap()];
    fs::write(&file, certificate).unwrap();
    run("-c 2 --calls 10", &trusting).await.exited_with(0);
    run("-c 2 --calls 10 --http2", &trusting).await.exited_with(0);

    fs::write(&file, Mock::start_with_tls().await.1).unwrap();
    assert!(run("--calls 10", &trusting).await.exited_with(2).stderr.contains("certificate"));
}

#[tokio::test]
async fn any_tool_can_be_called_across_urls_with_its_header_parameters() {
    let mocks = [Mock::start(Quirk::None).await, Mock::start(Quirk::None).await];
    let arguments = json!({"region": "west", "note": "n-${unique}"}).to_string();
    let more = [&mocks[0].url, &mocks[1].url, "--args", &arguments, "-H", "X-Key: k"];
    run("-c 1 --calls 20 --tool echo", &more).await.exited_with(0);

    let calls = mocks.each_ref().map(|mock| mock.shop().calls.clone());
    assert!(calls[0].len() >= 10 && calls[0].len().abs_diff(calls[1].len()) <= 1);
    let mut notes = HashSet::new();
    for (headers, params) in calls.concat() {
        let sent = ["mcp-name", "mcp-param-region", "x-key"].map(|name| &headers[name]);
        assert_eq!(sent, ["echo", "west", "k"]);
        assert!(notes.insert(params["arguments"]["note"].to_string()));
    }

    let misspelt = run("--tool ecko", &[&mocks[0].url]).await.exited_with(2);
    assert!(misspelt.stderr.contains("no tool ecko") && misspelt.stderr.contains("echo"));
}

#[tokio::test]
async fn steps_pass_values_on_and_hold_results_to_what_is_expected() {
    let mock = Mock::start(Quirk::None).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let more = [&mock.url, "--file", file.path().to_str().unwrap()];
    let steps = r#"
        setup:
          - { tool: echo, args: { n: 3 }, save: { three: /structuredContent/n } }
        steps:
          - { tool: create_basket, save: { basket: /structuredContent/basket_id } }
          - { tool: add_item, keyed: true, args: { basket_id: "${basket}", quantity: "${three}" } }
          - tool: view_basket
            args: { basket_id: "${basket}" }
            expect: { /structuredContent/view/item_count: COUNT }"#;

    fs::write(&file, steps.replace("COUNT", "3")).unwrap();
    let report = run("--json -c 2 --calls 30", &more).await.report(0);
    assert_eq!(keys(&report["tools"]), ["create_basket", "add_item", "view_basket"]);

    fs::write(&file, steps.replace("COUNT", "4")).unwrap();
    let report = run("--json -c 2 --calls 30", &more).await.report(1);
    assert_eq!(report["tools"]["view_basket"]["succeeded"], 0);
    let example = &report["checks"]["violations"]["unexpected_result"]["example"];
    assert!(example.as_str().unwrap().ends_with("item_count is 3, not 4."), "{example}");
}

#[tokio::test]
async fn a_tool_error_is_no_success_and_its_text_stays_text() {
    let mock = Mock::start(Quirk::None).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let url = format!("{}?key=hidden", mock.url);
    let more = [&url, "--html", file.path().to_str().unwrap(), "--token", "hidden"];
    let summary =
        run("--calls 10 --tool fail --max-errors 100%", &more).await.exited_with(1).stdout;
    assert!(summary.contains("tool_error") && summary.contains("No call succeeded"), "{summary}");

    let page = fs::read_to_string(&file).unwrap();
    assert!(HOSTILE_TEXT.contains("<script>") && page.contains("&#60;script&#62;alert(1)"));
    assert!(!page.contains("<script"));
    assert!([summary, page].iter().all(|text| !text.contains('\x1b') && !text.contains("hidden")));
}

#[tokio::test]
async fn a_fixed_rate_is_never_exceeded() {
    let mock = Mock::start(Quirk::None).await;
    let report = run("--json --rate 50 --calls 25", &[&mock.url]).await.report(0);
    assert!(number(&report["seconds"]) >= 0.4, "{report}");
}

#[tokio::test]
async fn a_ramp_that_no_rate_satisfies_steps_down_and_fails() {
    let mock = Mock::start(Quirk::None).await;
    let report = run("--json --ramp 1us --step 100ms --rate 8", &[&mock.url]).await.report(1);
    let steps = report["ramp"].as_array().unwrap();
    let rates: Vec<_> = steps.iter().map(|step| number(&step["offered_per_second"])).collect();
    assert_eq!(rates, [8.0, 4.0, 2.0, 1.0]);
}

#[tokio::test]
async fn a_ramp_reports_its_highest_sustained_step() {
    let mock = Mock::start(Quirk::Slow).await;
    let report = run("--json -c 1 --ramp 1m --step 500ms --rate 16", &[&mock.url]).await.report(0);
    let steps = report["ramp"].as_array().unwrap();
    let best = steps.iter().rfind(|step| step["sustained"] == true).unwrap();
    assert_eq!(report["offered_per_second"], best["offered_per_second"]);
    assert_eq!(report["calls_per_second"], best["calls_per_second"]);
    assert!(number(&report["offered_per_second"]) <= 22.0, "{report}");
}

#[tokio::test]
async fn calls_that_queue_for_a_slow_server_count_their_wait() {
    let mock = Mock::start(Quirk::Slow).await;
    let report = run("--json -c 1 --rate 1000 --calls 10", &[&mock.url]).await.report(0);
    // The tenth was due after 9 ms, and cannot have ended before 500 ms.
    assert!(number(&report["latency_ms"]["max"]) >= 490.0, "{report}");
    assert!(report["notes"].to_string().contains("The rate was not reached"));
}

#[tokio::test]
async fn a_signal_ends_the_load_and_the_checks_still_run() {
    let mock = Mock::start(Quirk::PaysTwice).await;
    let mut process = start("--json -c 2 --duration 1h --scenario shop", &[&mock.url]);
    let paid = async || (mock.shop().payments.len() > 5).then_some(());
    eventually("orders are paid", paid).await;
    process.signal(Signal::TERM);
    let report = finish(process).await.report(1);
    assert_eq!(keys(&report["checks"]["violations"]), ["duplicate_payment"]);
}
