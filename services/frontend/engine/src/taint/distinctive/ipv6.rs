//! Finds IPv6 addresses, whose colons and brackets end a host everywhere else.

use std::{net::Ipv6Addr, sync::LazyLock};

use regex::Regex;

/// Outside a URL, only what can be routed counts, since `x[1::2]` and `Add::f` parse too.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u)
          (?: :// | @ ) \[ ( [0-9a-f:.]{2,45} ) \]
        | ( [23f][0-9a-f]{3} (?: :{1,2} [0-9a-f]{1,4} ){1,7} (?: (?: \.[0-9]{1,3} ){3} | :: )? ) \]?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Each address as one host name, however it was spelt, with the port or path that follows it.
pub fn as_links(text: &str) -> impl Iterator<Item = String> {
    // Times have colons too, and are far more common.
    let might = text.contains("::") || text.matches(':').nth(5).is_some();
    let mut all = might.then(|| ADDRESS.captures_iter(text)).into_iter().flatten().peekable();
    let links = std::iter::from_fn(move || {
        let found = all.next()?;
        let next = all.peek().map_or(text.len(), |next| next.get_match().start());
        let rest = text[found.get_match().end()..next].split(char::is_whitespace).next()?;
        let rest = if rest.starts_with(['/', ':']) { rest } else { "" };
        let (_, [address]) = found.extract();
        Some(host(address).map(|host| host + rest))
    });
    links.flatten()
}

fn host(address: &str) -> Option<String> {
    let parsed: Ipv6Addr = address.parse().ok()?;
    if let Some(mapped) = parsed.to_ipv4_mapped() {
        return Some(mapped.to_string());
    }
    // The letter keeps the groups from being read as an account number.
    let groups = parsed.segments().map(|group| format!("g{group:x}."));
    address.contains(|c: char| c.is_ascii_digit()).then(|| groups.concat() + "ip6.internal")
}
