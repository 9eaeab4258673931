//! The guard's decisions are tested with no connection made. Every request goes to a server that
//! the test started.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response as Reply};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::net::TcpListener;

use super::*;

struct Server {
    url: Url,
    heard: Arc<Mutex<Vec<(HeaderMap, String)>>>,
}

impl Server {
    /// `answer` is given the path, the headers and how many requests came before.
    async fn start(
        answer: impl Fn(&str, &HeaderMap, usize) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
        let (heard, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = heard.clone();
        let app = Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| {
            let mut log = log.lock().unwrap();
            let reply = answer(uri.path(), &headers, log.len());
            log.push((headers, body));
            std::future::ready(reply)
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, heard }
    }

    async fn plain() -> Self {
        Self::start(|_, _, _| "hello".into_response()).await
    }

    async fn redirecting(status: StatusCode, to: &Url) -> Self {
        let to = to.to_string();
        Self::start(move |_, _, _| (status, [("location", to.clone())]).into_response()).await
    }

    fn by_name(&self) -> Url {
        format!("http://localhost:{}/", self.url.port().unwrap()).parse().unwrap()
    }

    fn saw(&self, header: &str) -> Vec<String> {
        let text = |(headers, _): &(HeaderMap, _)| {
            headers.get(header).map_or("", |value| value.to_str().unwrap()).to_owned()
        };
        self.heard.lock().unwrap().iter().map(text).collect()
    }

    fn remote(&self, guard: Guard) -> Remote {
        Remote::new(self.url.clone(), Credentials::default().bearer("s3cret-key").unwrap(), guard)
    }
}

fn allowing(places: &[&str]) -> Guard {
    Guard::new(places.iter().map(|place| place.parse().unwrap()).collect())
}

fn admits(guard: &Guard, host: &str) -> bool {
    guard.dialer(&format!("http://{host}/").parse().unwrap()).is_ok()
}

#[test]
fn private_addresses_are_refused_however_they_are_spelt() {
    let private =
        "127.0.0.1 127.1 2130706433 0x7f.1 0177.0.0.1 0 10.1.2.3 172.16.0.1 172.31.255.255
        192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 [::] [::1]
        [::ffff:127.0.0.1] [::127.0.0.1] [64:ff9b::10.0.0.1] [2002:7f00:1::] [fe80::1] [fd00::1]
        [ff02::1] [2001::1] a.example@10.0.0.1";
    for host in private.split_whitespace() {
        assert!(!admits(&Guard::default(), host), "{host}");
    }
    let public = "11.0.0.1 172.32.0.1 100.128.0.1 [2a00::1] [::ffff:11.0.0.1] [64:ff9b::11.0.0.1]";
    for host in public.split_whitespace() {
        assert!(admits(&Guard::default(), host), "{host}");
    }
    assert!(Guard::default().dialer(&"file:///tmp/a".parse().unwrap()).is_err());
}

#[test]
fn an_exception_covers_what_it_names_and_no_more() {
    let guard = allowing(&["10.1.0.0/16", "127.0.0.1:8080", "[::1]:90", "fd00::7"]);
    for host in ["10.1.9.9:1", "[::ffff:10.1.0.1]", "127.0.0.1:8080", "[::1]:90", "[fd00::7]:5"] {
        assert!(admits(&guard, host), "{host}");
    }
    for host in ["10.2.0.1", "127.0.0.1:8081", "127.0.0.2:8080", "[::1]", "[fd00::8]"] {
        assert!(!admits(&guard, host), "{host}");
    }
    for wrong in ["", "*", "*.internal", "http://a", "a:b", "10.0.0.0/40", "a/b"] {
        assert!(wrong.parse::<Allowed>().is_err(), "{wrong}");
    }
}

#[test]
fn only_the_public_addresses_of_a_name_are_used() {
    let found: [SocketAddr; 2] = ["10.0.0.1:80", "11.0.0.1:80"].map(|it| it.parse().unwrap());
    let screen = Guard::default().screen;
    assert_eq!(screen.filter("mixed", found.into_iter()).unwrap(), found[1..]);
    assert!(screen.filter("private", found.into_iter().take(1)).is_err());
}

#[tokio::test]
async fn a_name_that_resolves_to_a_private_address_is_refused_unless_allowed() {
    let server = Server::plain().await;
    let elsewhere = Server::plain().await.remote(Guard::default());
    for url in [server.url.clone(), server.by_name()] {
        let error = Guard::default().get(url.clone()).send().await.unwrap_err();
        assert!(error.kind == ErrorKind::Forbidden && error.never_sent(), "{error}");
        let found = Remote::discovered(url.clone(), Credentials::default(), Guard::default());
        let sent = async { found?.get(url.clone()).send().await }.await;
        assert_eq!(sent.unwrap_err().kind, ErrorKind::Forbidden);
        assert_eq!(Guard::default().check(&url).await.unwrap_err().kind, ErrorKind::Forbidden);
        assert_eq!(elsewhere.connect(&url, &[]).await.unwrap_err().kind, ErrorKind::Forbidden);
    }
    assert!(server.saw("host").is_empty());
    for place in ["localhost", "127.0.0.0/8"] {
        let response = allowing(&[place]).get(server.by_name()).send().await.unwrap();
        assert_eq!(response.bytes(5).await.unwrap(), b"hello");
    }
}

#[tokio::test]
async fn a_redirect_passes_the_guard_again_and_carries_no_credentials() {
    let target = Server::plain().await;
    for to in [target.url.clone(), target.by_name()] {
        let first = Server::redirecting(StatusCode::FOUND, &to).await;
        let error = allowing(&[first.url.authority()]).get(first.url.clone()).send().await;
        assert_eq!(error.unwrap_err().kind, ErrorKind::Forbidden);
        let error = first.remote(Guard::default()).get(first.url.clone()).send().await;
        assert_eq!(error.unwrap_err().kind, ErrorKind::Forbidden);
    }
    assert!(target.saw("host").is_empty());

    let first = Server::redirecting(StatusCode::TEMPORARY_REDIRECT, &target.url).await;
    let remote = first.remote(allowing(&["127.0.0.1"]));
    let posted = remote.post(first.url.clone()).body("private").send().await.unwrap();
    assert_eq!(posted.status(), StatusCode::TEMPORARY_REDIRECT);
    remote.get(first.url.clone()).header("x-token", "mine").send().await.unwrap();
    assert_eq!(first.saw("authorization"), ["Bearer s3cret-key"; 2]);
    assert_eq!([target.saw("authorization"), target.saw("x-token")], [[""], [""]]);
    assert!(remote.headers(&target.url).await.unwrap().is_empty());
}

#[tokio::test]
async fn one_token_serves_all_until_it_is_refused_or_runs_out() {
    let issuer = Server::start(|_, headers, before| match headers.contains_key("authorization") {
        true => StatusCode::UNAUTHORIZED.into_response(),
        false => {
            let life = if before < 2 { json!("600") } else { json!(0) };
            axum::Json(json!({"access_token": format!("t{before}"), "expires_in": life}))
                .into_response()
        }
    });
    let peer = Server::start(|_, _, before| match before {
        3 => StatusCode::UNAUTHORIZED.into_response(),
        _ => StatusCode::OK.into_response(),
    });
    let (issuer, peer) = (issuer.await, peer.await);
    let oauth = OAuth {
        token_url: issuer.url.clone(),
        client_id: "parlor".into(),
        client_secret: Some("a b".into()),
        scope: Some("call".into()),
        audience: None,
    };
    let credentials = Credentials { oauth: Some(oauth), ..Credentials::default() };
    let remote = Remote::new(peer.url.clone(), credentials, Guard::default());
    let call =
        async || assert_eq!(remote.post(peer.url.clone()).send().await.unwrap().status(), 200);
    tokio::join!(call(), call(), call());
    call().await;
    call().await;
    let tokens = ["t1", "t1", "t1", "t1", "t3", "t5"].map(|token| format!("Bearer {token}"));
    assert_eq!(peer.saw("authorization"), tokens);
    assert_eq!(issuer.saw("authorization")[0], "Basic cGFybG9yOmErYg==");
    let form = "grant_type=client_credentials&scope=call&client_id=parlor&client_secret=a+b";
    assert_eq!(issuer.heard.lock().unwrap()[1].1, form);
}

#[tokio::test]
async fn an_error_tells_whether_the_peer_may_have_acted_and_holds_no_secret() {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://me:s3cret@{}/s3cret?key=s3cret", socket.local_addr().unwrap());
    let remote = Remote::new(url.parse().unwrap(), Credentials::default(), Guard::default());
    let call = || remote.post(remote.url().clone()).timeout(Duration::from_secs(60));
    let refused = call().send().await.unwrap_err();
    let listener = socket.listen(8).unwrap();
    let (cut, ()) = tokio::join!(call().send(), async { drop(listener.accept().await) });
    let silent = call().timeout(Duration::from_millis(50)).send().await.unwrap_err();
    assert!(refused.never_sent(), "{refused}");
    assert!(!silent.never_sent() && silent.kind == ErrorKind::Timeout, "{silent}");
    let cut = cut.unwrap_err();
    assert!(!cut.never_sent(), "{cut}");
    assert!(!format!("{refused} {cut} {silent} {remote:?}").contains("s3cret"));
}

#[tokio::test]
async fn a_reply_is_bounded_and_redacted() {
    let server = Server::start(|path, headers, _| match path {
        "/endless" => {
            let chunks = stream::repeat_with(|| Ok::<_, std::io::Error>("data: endless"));
            Body::from_stream(chunks).into_response()
        }
        "/page" => "<!DOCTYPE html>\n<title>Not\nfound</title><p>Sorry".into_response(),
        _ => format!("Bad key\n\x1b {:?}", headers["authorization"].to_str()).into_response(),
    });
    let remote = server.await.remote(Guard::default());
    let get = async |path| remote.get(remote.join(path)).send().await.unwrap();
    assert_eq!(get("endless").await.bytes(1 << 10).await.unwrap_err().kind, ErrorKind::TooLarge);
    let event = get("endless").await.events(1 << 10).next().await.unwrap();
    assert_eq!(event.unwrap_err().kind, ErrorKind::TooLarge);
    assert!(get("endless").await.excerpt().await.len() < 1_000);
    assert_eq!(get("page").await.excerpt().await, r#"a web page, "Not found""#);
    assert_eq!(get("echo").await.excerpt().await, r#"Bad key Ok("Bearer [secret]")"#);
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let now = UNIX_EPOCH + Duration::from_secs(10);
    let millis = |text| response::retry_after(text, now).map(|wait| wait.as_millis());
    assert_eq!(["3", "0.5", "1e99"].map(millis), [Some(3_000), Some(500), Some(86_400_000)]);
    let dates = ["Thu, 01 Jan 1970 00:00:12 GMT", "Thu, 01 Jan 1970 00:00:01 GMT"];
    assert_eq!(dates.map(millis), [Some(2_000), Some(0)]);
    assert_eq!(["-1", "NaN", "soon"].map(millis), [None; 3]);
}
