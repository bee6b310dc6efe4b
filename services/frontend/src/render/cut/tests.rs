use std::time::Duration;

use cloakroom_proto::v1::content::Kind;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{size, whole};
use crate::{
    auth::Principal,
    catalog::{Effect::State, Operation},
    config::Limits,
    error::Code,
    render::{
        Output,
        pages::Pages,
        properties::text,
        tests::{data, encode, render},
    },
    schema::fixture::Fixture,
    signing::Keys,
    store::Store,
};

const RESPONSE: &str = "
    message Row { int64 id = 1; string text = 2; repeated Row rows = 3; map<string, string> tags = 4; }
    repeated Row rows = 1; string text = 2; int32 total = 3; GiftCart cart = 4;
    repeated cloakroom.v1.Content content = 5;";

struct Desk {
    operation: Operation,
    store: Store,
    keys: Keys,
    limits: Limits,
    alice: Principal,
}

impl Desk {
    fn new(response: &str) -> Self {
        Self {
            operation: Fixture::of("", response).effect(State).operation(),
            store: Store::in_memory(),
            keys: Keys::generate(),
            limits: Limits::default(),
            alice: Principal::new("test", "alice"),
        }
    }

    fn pages(&self) -> Pages<'_> {
        Pages { store: &self.store, keys: &self.keys, limits: &self.limits, principal: &self.alice }
    }

    fn output(&self, reply: &Value) -> Output {
        render(&self.operation, &encode(&self.operation, reply)).unwrap()
    }

    async fn cut(&self, output: Output) -> Output {
        self.pages().shorten(output, &self.operation.shape, soon()).await
    }

    async fn read_all(&self, cut: &Output) -> String {
        let (id, mut all) = (output_id(cut), String::new());
        loop {
            let page = self.pages().read(&id, all.len(), soon()).await.unwrap();
            assert!(page.text.len() + 1 + page.footer.len() <= self.limits.result_bytes);
            assert_eq!(page.untrusted, cut.untrusted);
            all += &page.text;
            if page.footer.ends_with("This is the end.]") {
                return all;
            }
            assert!(page.footer.ends_with(&format!("Continue with offset {}.]", all.len())));
        }
    }
}

fn soon() -> Instant {
    Instant::now() + Duration::from_secs(60)
}

fn output_id(cut: &Output) -> String {
    let text = whole(cut);
    let (_, rest) = text.split_once("with output_id ").expect("a notice with an id");
    rest.split('"').next().unwrap().into()
}

fn many(rng: &mut StdRng, most: &[usize], mut one: impl FnMut(&mut StdRng) -> Value) -> Vec<Value> {
    let most = *most.choose(rng).unwrap();
    (0..rng.random_range(0..=most)).map(|_| one(rng)).collect()
}

fn some_text(rng: &mut StdRng) -> String {
    let max_chars = *[0, 5, 5, 5, 40, 40, 300, 1_500].choose(rng).unwrap();
    text(rng, max_chars)
}

fn row(rng: &mut StdRng, depth: usize) -> Value {
    let rows = many(rng, if depth < 3 { &[0, 0, 1, 4] } else { &[0] }, |rng| row(rng, depth + 1));
    let tags: Value =
        (0..rng.random_range(0..3)).map(|_| (some_text(rng), some_text(rng))).collect();
    json!({"id": i64::MAX.to_string(), "text": some_text(rng), "rows": rows, "tags": tags})
}

fn block(rng: &mut StdRng) -> Value {
    match rng.random_range(0..5) {
        0 => json!({"image": {"data": "AAAA"}}),
        1 => json!({"resource_link": {"uri": "a://b", "name": some_text(rng)}}),
        2 => json!({"resource": {"uri": some_text(rng), "text": some_text(rng)}}),
        _ => json!({"text": some_text(rng)}),
    }
}

#[tokio::test]
async fn random_results_stay_valid_within_the_cap_and_recoverable_in_full() {
    let mut desk = Desk::new(RESPONSE);
    let schema = jsonschema::validator_for(&desk.operation.shape.output_schema().unwrap()).unwrap();
    let images = |output: &Output| {
        output.content.iter().filter(|block| matches!(block.kind, Some(Kind::Image(_)))).count()
    };
    let mut were_cut = 0;
    for seed in 0..150 {
        let rng = &mut StdRng::seed_from_u64(seed);
        desk.limits.result_bytes = *[1_024, 1_500, 4_096, 32_768].choose(rng).unwrap();
        desk.operation.untrusted = rng.random_ratio(1, 5);
        let longest = *[10, 40_000].choose(rng).unwrap();
        let output = desk.output(&json!({
            "rows": many(rng, &[1, 5, 30], |rng| row(rng, 0)),
            "text": text(rng, longest),
            "content": many(rng, &[0, 2, 60], block),
        }));
        if size(&output) <= desk.limits.result_bytes {
            continue;
        }
        were_cut += 1;
        let cut = desk.cut(output.clone()).await;
        assert!(whole(&cut).len() <= desk.limits.result_bytes, "seed {seed}");
        assert!(schema.is_valid(&data(&cut)), "seed {seed}");
        assert_eq!(data(&cut)["cart_id"], "gift_cart_x", "seed {seed}");
        assert_eq!(images(&cut), images(&output), "seed {seed}");
        assert!(desk.read_all(&cut).await == whole(&output), "seed {seed}");
    }
    assert!(were_cut > 100, "{were_cut}");
}

#[tokio::test]
async fn a_long_list_keeps_whole_items_from_both_ends_and_says_where_the_gap_is() {
    let desk = Desk::new(RESPONSE);
    let rows: Vec<_> = (0..2_000).map(|id| json!({"id": id, "text": "x".repeat(200)})).collect();
    let cut = desk.cut(desk.output(&json!({"rows": rows, "text": "short", "total": 2_000}))).await;
    assert!((31_000..=32_768).contains(&cut.structured.len()), "{}", cut.structured.len());

    let data = data(&cut);
    let rows = data["rows"].as_array().unwrap();
    assert_eq!((&data["total"], &data["text"]), (&json!(2_000), &json!("short")));
    assert_eq!(rows.last().unwrap()["id"], "1999");
    assert!(rows.iter().all(|row| row["text"] == "x".repeat(200)));
    let head = rows.iter().zip(0..).take_while(|(row, id)| row["id"] == format!("{id}")).count();
    let gap = format!("rows lacks {} of 2000 items, after the first {head}.", 2_000 - rows.len());
    assert!(
        head > 50 && data["_truncated"].as_str().unwrap().contains(&gap),
        "{}",
        data["_truncated"]
    );
}

#[tokio::test]
async fn plain_text_keeps_its_head_and_tail_and_gets_a_notice_block() {
    let desk = Desk::new("cloakroom.v1.Content content = 1;");
    let long = format!("first{}last", "語".repeat(50_000));
    let cut = desk.cut(desk.output(&json!({"content": {"text": long}}))).await;
    let text = whole(&cut);
    assert!(text.starts_with("first語") && text.contains("語last\nCut short from 150009 bytes."));
    assert!(cut.structured.is_empty() && (32_000..=32_768).contains(&text.len()));
    assert!(desk.read_all(&cut).await == long);

    // Byte 65,536 opens a chunk, and is the last byte of a character.
    let page = desk.pages().read(&output_id(&cut), 65_536, soon()).await.unwrap();
    assert!(page.text.starts_with('語') && page.footer.starts_with("[Bytes 65534 to "));
    let past = desk.pages().read(&output_id(&cut), long.len(), soon()).await;
    assert_eq!(past.err().unwrap().code, Code::InvalidArgument);
}

#[tokio::test]
async fn outputs_are_stored_once_and_leave_half_of_the_allowance_free() {
    let mut desk = Desk::new(RESPONSE);
    desk.limits.principal_bytes = 250_000;
    let output = |letter: &str| desk.output(&json!({"text": letter.repeat(100_000)}));
    let first = desk.cut(output("a")).await;
    assert!(desk.cut(output("a")).await == first);
    let second = desk.cut(output("b")).await;
    assert!(data(&second)["_truncated"].as_str().unwrap().contains("limits.principal_bytes"));
    assert!(desk.read_all(&first).await == output("a").structured);
}

#[tokio::test]
async fn an_output_id_works_only_whole_for_its_owner_and_while_the_output_is_kept() {
    let desk = Desk::new(RESPONSE);
    let id = output_id(&desk.cut(desk.output(&json!({"text": "a".repeat(50_000)}))).await);
    let (bob, empty) = (Principal::new("test", "bob"), Store::in_memory());
    for (pages, id, code) in [
        (desk.pages(), &id[..id.len() - 1], Code::HandleInvalid),
        (Pages { principal: &bob, ..desk.pages() }, &id, Code::HandleInvalid),
        (Pages { store: &empty, ..desk.pages() }, &id, Code::HandleExpired),
    ] {
        assert_eq!(pages.read(id, 0, soon()).await.err().unwrap().code, code);
    }
}
