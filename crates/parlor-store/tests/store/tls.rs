//! A server that demands TLS, with a certificate from a private authority.

use std::fs;
use std::process::Command;

use crate::server::{Server, output, refusal, try_open};

const RULES: &str = "local all all trust
hostssl all holder 127.0.0.1/32 cert
hostssl all parlor 127.0.0.1/32 scram-sha-256";

/// Makes NAME.crt and NAME.key. `more` are further arguments for OpenSSL.
fn certify(server: &Server, name: &str, more: &str) {
    let args = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
         -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
    );
    output(Command::new("openssl").args(args.split_whitespace()).current_dir(server.folder()));
    server.hand_over(&server.folder().join(format!("{name}.key")), 0o600);
    server.hand_over(&server.folder().join(format!("{name}.crt")), 0o600);
}

#[tokio::test]
async fn each_mode_checks_what_it_should() {
    let mut server = Server::new();
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    certify(&server, "ca", "");
    certify(&server, "other", "");
    certify(&server, "db", &format!("{signed} -addext subjectAltName=DNS:localhost"));
    certify(&server, "holder", signed);
    fs::write(server.folder().join("data/pg_hba.conf"), RULES).unwrap();
    server.start(&[
        "ssl=on",
        "ssl_cert_file=../db.crt",
        "ssl_key_file=../db.key",
        "ssl_ca_file=../ca.crt",
    ]);
    let roles = "ALTER ROLE parlor PASSWORD 'p@ss/word'; CREATE ROLE holder LOGIN SUPERUSER";
    server.sql(&server.url("postgres"), roles);

    let (named, unnamed) = ("parlor:p%40ss%2Fword@localhost", "parlor:p%40ss%2Fword@127.0.0.1");
    for (login, options, error) in [
        (named, "sslmode=verify-full&sslrootcert=DIR/ca.crt&channel_binding=require", None),
        (unnamed, "sslmode=verify-full&sslrootcert=DIR/ca.crt", Some("not valid for name")),
        (named, "sslmode=verify-full&sslrootcert=DIR/other.crt", Some("UnknownIssuer")),
        (unnamed, "sslmode=verify-ca&sslrootcert=DIR/ca.crt", None),
        (unnamed, "sslmode=verify-ca&sslrootcert=DIR/other.crt", Some("UnknownIssuer")),
        (unnamed, "sslmode=verify-ca&sslrootcert=DIR/ca.key", Some("no certificate")),
        (named, "sslrootcert=system", Some("certificate")),
        (named, "sslmode=require&sslrootcert=system", Some("verify-full")),
        (unnamed, "sslmode=require&sslrootcert=DIR/other.crt", Some("UnknownIssuer")),
        (unnamed, "sslmode=require", None),
        (unnamed, "sslmode=allow", None),
        (unnamed, "", None),
        (unnamed, "sslmode=disable", Some("no encryption")),
        ("parlor:wrong@127.0.0.1", "", Some("password authentication failed")),
        ("holder@127.0.0.1", "sslcert=DIR/holder.crt&sslkey=DIR/holder.key", None),
        ("holder@127.0.0.1", "sslmode=require", Some("client certificate")),
    ] {
        let options = options.replace("DIR", server.folder().to_str().unwrap());
        let url = format!("postgres://{login}:{}/postgres?{options}", server.port);
        if let Some(expected) = error {
            let error = refusal(&url).await;
            assert!(error.contains(expected), "{url}: {error}");
        } else {
            let (store, _) = try_open(&url, "a").await.unwrap_or_else(|it| panic!("{url}: {it}"));
            assert_eq!(store.reader.feed_end().await.unwrap(), 0);
        }
    }
}
