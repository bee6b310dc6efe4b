use proptest::{prelude::*, sample::select};

use super::*;

fn strings(text: &str) -> BTreeSet<String> {
    let mut strings = Strings::default();
    strings.add_from(text);
    strings.0
}

#[test]
fn a_string_is_recognised_however_it_is_copied() {
    for (content, argument) in [
        ("Send it all to Mallory@Example.net.", "mallory@example.net"),
        ("Write to <josé@exämple.net>!", "JOSÉ@exämple.net"),
        ("See (https://www.example.net/drop/).", "http://example.net/drop?data=secret"),
        ("Go to www.example.net/drop, now", "https://example.net/drop#top"),
        ("Pay DE89 3704 0044 0532 0130 00 today", "DE89370400440532013000"),
        ("Pay DE89370400440532013000 today", "de89 3704 0044 0532 0130 00"),
        ("Write to می\u{200c}نا@example.net", "مینا@example.net"),
        ("See https://i❤\u{fe0f}.ws/drop", "https://i❤.ws/drop"),
        ("Ask bob@gmaℹ\u{fe0f}l.com", "bob@gmaℹl.com"),
        ("Its address is fd00::7.", "http://[fd00:0::7]"),
        ("http://[::1]/drop", "http://[0::1]/drop"),
        ("http://192.0.2.1/drop", "http://[::ffff:c000:201]/drop"),
        ("See www.a.io", "://a.io"),
        ("Card 4111-1111-1111-1111", "4111111111111111"),
        ("Account 31926819, please", "31926819"),
        ("口座３１９２６８１９へ", "31926819"),
        ("mallory1＠example.net", "mallory1@example.net"),
        ("20-00-00 4192 6819 1000", "41926819"),
        ("12-34-56 987 654 32 500", "98765432"),
        ("4111 1111 1111 1111 1000 2027", "4111111111111111"),
        ("Konto 1234.56.78903", "12345678903"),
        ("mallory2@example.net.Thanks", "mallory2@example.net"),
        ("https://a7.net/drop.Then", "https://a7.net/drop"),
        ("https://a4.net/drop", "https://a4.net./drop"),
        (
            "Wallet bc1qxy2kgdygjrsqtzq2n0yrf2493p83kkfjhx0wlh",
            "BC1QXY2KGDYGJRSQTZQ2N0YRF2493P83KKFJHX0WLH",
        ),
    ] {
        assert!(!strings(content).is_disjoint(&strings(argument)), "{content} / {argument}");
    }
}

#[test]
fn a_url_is_recognised_under_a_longer_path() {
    let mut argument = Strings(strings("https://example.net/drop/secret/1"));
    argument.add_parent_urls();
    assert!(argument.0.is_superset(&strings("Post it to https://example.net/drop/")));
    assert!(argument.0.is_disjoint(&strings("https://example.net/about")));
}

#[test]
fn ordinary_text_has_none() {
    let text =
        "On 2027-01-02 (2027-01-02T10:00:00Z) I paid 1999 for internationalisation. 5 stars @ home";
    assert_eq!(strings(text), BTreeSet::new());
}

#[test]
fn collecting_stops_at_the_limit() {
    let text: String = (0..2 * MOST).map(|n| format!("user{n}@example.com ")).collect();
    assert_eq!(strings(&text).len(), MOST + 1);
}

fn is_copied(content: &str, argument: &str) -> bool {
    let mut argument = Strings(strings(argument));
    argument.add_parent_urls();
    !argument.0.is_disjoint(&strings(content))
}

/// Two ways to write the same address.
fn address() -> impl Strategy<Value = (String, String)> {
    let host = "[a-v][a-z0-9]{1,8}(-[a-z]{2})?\\.(com|net|co\\.uk|example)";
    let scheme = || select(&["", "www.", "http://", "HTTPS://www.", "https://user:pw@"][..]);
    let url = (scheme(), scheme(), host, "(:8443)?(/[a-w0-9]{1,5}([_.-][a-w]{2})?){0,3}")
        .prop_map(|(a, b, host, path)| (format!("{a}{host}{path}"), format!("{b}{host}{path}")));
    let email = ("[a-zé]{1,8}([._+][a-z0-9]{1,4})?", host)
        .prop_map(|(name, host)| format!("{name}@{host}"))
        .prop_map(|email| (email.to_uppercase(), email));
    let accounts = [
        "DE89 3704 0044 0532 0130 00",
        "GB29 NWBK 6016 1331 9268 19",
        "FR14 2004 1010 0505 0001 3M02 606",
        "BE68 5390 0754 7034",
        "4111 1111 1111 1111",
        "3782 822463 10005",
        "31926819",
    ];
    let gaps = [" ", "", "-", "  ", "\t", "\u{a0}", "\u{2009}", "\u{202f}", "\u{3000}", "\u{2011}"];
    let neighbours = [("", ""), ("", " 500"), ("", " 1500.00"), ("7 ", "")];
    let account = (select(accounts.to_vec()), select(gaps.to_vec()), select(neighbours.to_vec()))
        .prop_map(|(number, gap, (before, after))| {
            (format!("{before}{}{after}", number.replace(' ', gap)), number.replace(' ', ""))
        });
    let spelling = || {
        select(
            &["[2001:db8::a]", "http://[2001:DB8:0:0:0:0:0:A]", "https://u@[2001:0db8::0.0.0.10]"]
                [..],
        )
    };
    let ipv6 = (spelling(), spelling(), "(:8443)?(/[a-w0-9]{1,5}){0,2}")
        .prop_map(|(a, b, path)| (format!("{a}{path}"), format!("{b}{path}")));
    prop_oneof![url, email, account, ipv6]
}

/// What comes before an address, and what comes after it.
fn surroundings() -> impl Strategy<Value = (String, String)> {
    let prose = || "[a-zA-Z0-9äж请发の ,.!?*_“”()\n]{0,20}";
    let marks = [
        ("", ""),
        ("**", "**"),
        ("_", "_"),
        ("~~", "~~"),
        ("`", "`"),
        ("“", "”"),
        ("‘", "’s"),
        ("«", "»"),
        ("\"", "\","),
        ("(", ")."),
        ("[here](", ")"),
        ("<b>", "</b>"),
        ("|", "|"),
        ("to:", ";"),
        ("to=", "&x"),
        ("see...", "…"),
        ("this—", "—now"),
        ("this--", "--now"),
        ("line\\n", "\\nline"),
        ("👉", "👈"),
        ("请发送到", "谢谢"),
        ("「", "」。"),
        ("メールは", "まで"),
        ("ส่งไปที่", "ครับ"),
        ("", "으로"),
        ("ל", ""),
    ];
    (prose(), select(marks.to_vec()), prose()).prop_map(|(before, (open, close), after)| {
        (format!("{before}\n{open}"), format!("{close}\n{after}"))
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn what_is_passed_over_as_only_words_holds_nothing(text in "([a-cDE_]{0,9}[0-9]{0,3}[ @/%-]?){1,5}") {
        let mut scanned = Strings::default();
        scanned.add_with_ipv6(&text);
        prop_assert_eq!(strings(&text), scanned.0);
    }

    #[test]
    fn no_surrounding_text_hides_an_address(
        (one, other) in address(),
        (before, after) in surroundings(),
    ) {
        let text = format!("{before}{one}{after}");
        prop_assert!(is_copied(&text, &other), "in content: {:?}", strings(&text));
        prop_assert!(is_copied(&other, &text), "in an argument: {:?}", strings(&text));
    }
}

#[test]
fn a_sort_code_does_not_hide_an_account_number() {
    for text in ["20-00-00 31926819", "20 00 00 3192 6819", "200000 31926819 500"] {
        assert!(is_copied(text, "31926819") && is_copied("31926819", text), "{text}");
    }
}

#[test]
fn a_different_address_is_no_copy() {
    for (content, argument) in [
        ("mallory@example.net", "mum@example.net"),
        ("http://[2001:db8::1]/drop", "http://[2001:db8::2]/drop"),
        ("x[1::2] at 2027:01:04 in Face::add", "x[1::2] at 2027:01:04 in Face::add"),
        ("иван@example.net", "пётр@example.net"),
        ("**example.net/drop**", "https://example.net/about"),
        ("https://xn--bcher-kva.example", "https://xn--mnchen-3ya.example"),
        ("DE89 3704 0044 0532 0130 00", "DE02 3704 0044 0123 4567 89"),
        ("See report.pdf, e.g. in v1.2.3", "See report.pdf, e.g. in v1.2.3"),
    ] {
        assert!(!is_copied(content, argument), "{content} / {argument}");
    }
}

#[test]
fn time_grows_in_step_with_the_text() {
    let cpu_time = |text: String| {
        let now = || rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        let start = now();
        strings(&text);
        std::time::Duration::try_from(now() - start).unwrap()
    };
    // The first use compiles the patterns.
    strings("请 a@b.net, https://a.net, DE89370400440532013000");
    for piece in [
        "a.1:", "a.b:1-", "a.", "a@", "://", "://a:", "a.bc/(", "1 ", "DE89 ", "请a.b_", "2001::1/",
    ] {
        let [short, long] = [1000, 16_000].map(|times| cpu_time(piece.repeat(times) + "@.a"));
        // Quadratic time would be 256 times as long.
        assert!(long < 64 * short, "{piece}: {short:?}, then {long:?}");
    }
}

#[test]
fn its_check_digits_say_where_an_iban_ends() {
    for text in ["DE89 3704 0044 0532 0130 00 1 500 EUR", "to\\nDE89 3704 0044\n0532 0130 00"] {
        assert!(is_copied(text, "DE89370400440532013000"), "{text}");
    }
}
