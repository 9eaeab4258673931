//! A real PostgreSQL server, on a free loopback port and in a temporary folder.

use std::fs::{self, File, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use parlor_store::postgres::{self, Options, Settings};
use parlor_store::{Result, Store};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(60);

pub async fn try_open(url: &str, node: &str) -> Result<(Store, Settings)> {
    postgres::open(url, Options { node: node.to_owned(), notify: true }).await
}

pub async fn open(url: &str, node: &str) -> Store {
    try_open(url, node).await.unwrap().0
}

pub async fn refusal(url: &str) -> String {
    try_open(url, "a").await.err().expect("it should be refused").to_string()
}

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub fn output(command: &mut Command) -> String {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap().trim().to_owned()
}

fn programs() -> PathBuf {
    let mut folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    let configured = Command::new("pg_config").arg("--bindir").output();
    folders.extend(configured.map(|said| String::from_utf8_lossy(&said.stdout).trim().into()));
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    folders.extend(versions.map(|version| version.path().join("bin")));
    let initdb = folders.iter().find_map(|folder| folder.join("initdb").canonicalize().ok());
    initdb.expect("PostgreSQL is not installed; scripts/setup installs it").with_file_name("")
}

pub struct Server {
    pub port: u16,
    folder: TempDir,
    programs: PathBuf,
    /// The user and group to run as, since PostgreSQL refuses root.
    owner: Option<(u32, u32)>,
    process: Option<Child>,
    databases: AtomicU32,
}

impl Server {
    /// Not yet started.
    pub fn new() -> Self {
        let id = |flag| output(Command::new("id").args([flag, "postgres"])).parse().unwrap();
        let server = Self {
            port: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
            folder: TempDir::with_prefix_in("parlor-pg-", "/tmp").unwrap(),
            programs: programs(),
            owner: geteuid().is_root().then(|| (id("-u"), id("-g"))),
            process: None,
            databases: AtomicU32::new(0),
        };
        server.hand_over(server.folder(), 0o700);
        output(
            server.command("initdb").args(["-U", "parlor", "-A", "trust", "-EUTF8", "-N", "data"]),
        );
        server
    }

    /// For tests that only need a database of their own. It stops when none of them is running.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap();
        shared.upgrade().unwrap_or_else(|| {
            let mut server = Self::new();
            server.start(&["autovacuum=off"]);
            let server = Arc::new(server);
            *shared = Arc::downgrade(&server);
            server
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn hand_over(&self, path: &Path, mode: u32) {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        chown(path, self.owner.map(|owner| owner.0), None).unwrap();
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command.current_dir(self.folder()).env("PGHOST", self.folder()).env("PGUSER", "parlor");
        command.env("PGPORT", self.port.to_string());
        command
    }

    pub fn start(&mut self, settings: &[&str]) {
        let log = self.folder().join("log");
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "--dynamic_shared_memory_type=mmap", "-k"]);
        command.arg(self.folder()).args(settings.iter().map(|setting| format!("--{setting}")));
        self.process = Some(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        let deadline = Instant::now() + PATIENCE;
        while !self.command("pg_isready").args(["-qd", "postgres"]).status().unwrap().success() {
            let is_alive = self.process.as_mut().unwrap().try_wait().unwrap().is_none();
            assert!(is_alive && Instant::now() < deadline, "{}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://parlor@127.0.0.1:{}/{database}", self.port)
    }

    /// Makes an empty database, and gives its URL.
    pub fn database(&self) -> String {
        let name = format!("board{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    /// Goes by the server's socket file to the database that `url` names.
    pub fn sql(&self, url: &str, sql: &str) -> String {
        let database = url.rsplit('/').next().unwrap();
        output(self.command("psql").args(["-XAtq", "-d", database, "-c", sql]))
    }

    /// Signals the server and each of its processes, and gives the ids of those.
    pub fn signal(&self, signal: Signal) -> Vec<String> {
        let parent = Pid::from_child(self.process.as_ref().unwrap());
        kill_process(parent, Signal::STOP).unwrap();
        let listing = output(Command::new("ps").args(["-A", "-o", "pid=,ppid="]));
        let pairs = listing.lines().filter_map(|line| line.trim().split_once(' '));
        let is_ours = |of: &str| of.trim().parse() == Ok(parent.as_raw_nonzero().get());
        let children: Vec<_> =
            pairs.filter(|pair| is_ours(pair.1)).map(|it| it.0.to_owned()).collect();
        for child in &children {
            kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), signal).unwrap();
        }
        kill_process(parent, signal).unwrap();
        children
    }

    pub async fn kill(&mut self) {
        let children = self.signal(Signal::KILL).join(",");
        self.process.take().unwrap().wait().unwrap();
        until("the server's processes to end", async || {
            let states =
                Command::new("ps").args(["-o", "stat=", "-p", &children]).output().unwrap();
            String::from_utf8_lossy(&states.stdout).lines().all(|state| state.starts_with('Z'))
        })
        .await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None))) {
            self.signal(Signal::CONT);
            let mut process = self.process.take().unwrap();
            kill_process(Pid::from_child(&process), Signal::QUIT).unwrap();
            process.wait().unwrap();
        }
    }
}
