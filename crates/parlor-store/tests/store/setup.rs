//! Databases and URLs that can and cannot hold a board.

use crate::samples::*;
use crate::server::{Server, open, refusal};

#[tokio::test]
async fn a_newer_or_foreign_schema_is_refused_untouched() {
    let server = Server::shared();
    let (newer, foreign) = (server.database(), server.database());
    open(&newer, "a").await;
    server.sql(&newer, "UPDATE parlor.format SET number = 99");
    assert!(refusal(&newer).await.contains("format 99"));
    assert_eq!(server.sql(&newer, "TABLE parlor.format"), "99");

    server.sql(&foreign, "CREATE SCHEMA parlor; CREATE TABLE parlor.chairs ()");
    assert!(refusal(&foreign).await.contains("not a Parlor board"));
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'parlor'";
    assert_eq!(server.sql(&foreign, tables), "chairs");
}

#[tokio::test]
async fn a_database_that_cannot_hold_all_text_is_refused() {
    let server = Server::shared();
    let create = "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0";
    server.sql(&server.url("postgres"), create);
    assert!(refusal(&server.url("latin")).await.contains("UTF8"));
}

#[tokio::test]
async fn a_plain_role_needs_only_a_schema_of_its_own() {
    let server = Server::shared();
    let url = server.database();
    server.sql(&url, "CREATE ROLE plain LOGIN; ALTER ROLE plain SET default_transaction_isolation = serializable");
    let plain = url.replace("parlor@", "plain@");
    assert!(refusal(&plain).await.contains("permission denied"));
    server.sql(&url, "CREATE SCHEMA parlor AUTHORIZATION plain");
    save_tasks(&mut open(&plain, "a").await, [task(1)]).await;

    let (folder, database) = (server.folder().display(), url.rsplit('/').next().unwrap());
    let by_socket = format!("postgres://plain@/{database}?host={folder}&port={}", server.port);
    assert_eq!(listed(&open(&by_socket, "b").await, all()).await, [1]);
}

#[tokio::test]
async fn errors_say_what_is_wrong_and_never_show_the_password() {
    let server = Server::shared();
    let host = format!("127.0.0.1:{}", server.port);
    for (url, expected) in [
        (format!("postgres://parlor:s3cret@{host}/absent"), "\"absent\" does not exist"),
        (format!("postgres://nobody@{host}/postgres?password=s3cret"), &host),
        (format!("postgres://parlor:a@s3cret@{host}/postgres"), "%40"),
        (format!("postgres://parlor:s3cret/a@{host}/postgres"), "%2F"),
        (format!("postgres://{host}/postgres?password=a@s3cret"), "%40"),
        (format!("postgres://parlor:s3cret@{host}/postgres?colour=red"), "colour"),
        (format!("postgres://parlor:s3cret@{host}/postgres?sslmode=yes"), "verify-full"),
        (format!("postgres://parlor:s3cret@{host}/postgres?sslmode=require"), "TLS"),
        (format!("postgres://parlor:s3cret@{host}/postgres?sslrootcert=/absent"), "/absent"),
        (format!("mysql://parlor:s3cret@{host}/postgres"), "postgres://"),
        ("postgres://parlor:s3cret@/postgres".to_owned(), "no host"),
        ("postgres://parlor:s3cret".to_owned(), "port"),
    ] {
        let error = refusal(&url).await;
        assert!(error.contains(expected) && !error.contains("s3cret"), "{url}: {error}");
    }
}

#[tokio::test]
async fn repeated_broken_and_abandoned_uploads_leave_no_chunks() {
    let server = Server::shared();
    let url = server.database();
    let store = open(&url, "a").await;
    let abandon = "INSERT INTO parlor.blobs (begun_at) VALUES (now() - interval '2 days'), (now());
                   INSERT INTO parlor.chunks VALUES (1, 0, 'old'), (2, 0, 'new')";
    server.sql(&url, abandon);
    store.blobs.put(upload(b"twice")).await.unwrap();
    store.blobs.put(upload(b"twice")).await.unwrap();
    store.blobs.put(broken(&vec![7; 1 << 20])).await.unwrap_err();
    let chunks = "SELECT encode(bytes, 'escape') FROM parlor.chunks ORDER BY upload";
    assert_eq!(server.sql(&url, chunks), "new\ntwice");
}
