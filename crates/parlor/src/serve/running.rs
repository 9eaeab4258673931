//! One hub, from start to stop.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use parlor_agents::{Crew, Launcher};
use parlor_api::ReloadRequest;
use parlor_board::Rules;
use parlor_hub::{Fleet, Hub, Principal};
use parlor_net::Arrival;
use parlor_telemetry::metrics::{self, counted};
use parlor_telemetry::traces;
use parlor_wire::HubFile;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::listeners::{Listeners, Urls, bind};
use super::storage::{self, Opened, Tenancy};
use super::{DOORS, failed, files, init, notifiers, unwritable};
use crate::config::{Config, FILE_NAME, STATE_FOLDER};
use crate::exit::Failure;

/// How long open requests have to finish once the hub closes.
const LAST_REQUESTS: Duration = Duration::from_secs(3);

pub struct Running {
    pub url: String,
    pub token: String,
    pub(super) config: Config,
    pub(super) hub: Hub,
    launcher: Arc<Launcher>,
    crew: Crew,
    urls: Urls,
    pub(super) amqp_url: Option<String>,
    servers: JoinSet<()>,
    bus: Option<parlor_nats::Bus>,
    tenancy: Tenancy,
    scratch: Option<TempDir>,
}

/// A hub with the demo agent, on a free port, that leaves nothing behind.
pub async fn start_demo() -> Result<Running, Failure> {
    let scratch = tempfile::Builder::new().prefix("parlor-demo-").tempdir().map_err(unwritable)?;
    let path = scratch.path().join(FILE_NAME);
    std::fs::write(&path, init::TEMPLATE).map_err(unwritable)?;
    let mut config = Config::load(&path)?;
    config.server.listen.set_port(0);
    let (reloads, _) = mpsc::channel(1);
    Ok(Running { scratch: Some(scratch), ..Running::start(config, reloads).await? })
}

fn fleet(config: &Config, urls: &Urls, launcher: &Arc<Launcher>, tenancy: &Tenancy) -> Fleet {
    let (server, agents) = (&config.server, || config.agents.iter());
    Fleet {
        rules: Rules {
            agents: agents().map(|(name, agent)| (name.clone(), agent.policy.clone())).collect(),
            notifiers: config
                .notifiers
                .iter()
                .map(|(name, (policy, _))| (name.clone(), policy.clone()))
                .collect(),
            lease: server.lease,
            node: tenancy.node.clone(),
            former_node: tenancy.former_node.clone(),
        },
        roles: agents().map(|(name, agent)| (name.clone(), agent.role.clone())).collect(),
        schedules: config.schedules.clone(),
        notifiers: config
            .notifiers
            .iter()
            .map(|(name, (_, target))| (name.clone(), notifiers::new(target, launcher)))
            .collect(),
        couriers: DOORS
            .iter()
            .filter_map(|door| Some((door.name.to_owned(), door.courier?())))
            .collect(),
        settings: config.settings.clone(),
        guard: server.guard.clone(),
        retention: server.retention,
        edge: urls.edge(config),
        observer: Some(parlor_telemetry::observe),
        traces: config.traces.clone(),
    }
}

impl Running {
    pub(super) async fn start(
        config: Config,
        reloads: mpsc::Sender<ReloadRequest>,
    ) -> Result<Self, Failure> {
        let folder = config.folder.join(STATE_FOLDER);
        let Opened { store, tenancy } = storage::open(&config).await?;
        files::withdraw(&folder);
        let listeners = Listeners::bind(&config).await?;
        let (urls, url) = (listeners.urls.clone(), listeners.urls.of_api().to_owned());
        let amqp = match config.server.amqp_listen {
            Some(address) => {
                Some(bind(address, config.access.tls.is_some(), "`amqp_listen`").await?)
            }
            None => None,
        };
        let token = tenancy.owner_token.clone();
        let launcher = Arc::new(Launcher::open(&folder).map_err(unwritable)?);
        let fleet = fleet(&config, &urls, &launcher, &tenancy);
        let hub = Hub::start(store, fleet, &token).await.map_err(failed)?;
        let services = &config.server.services;
        let bus = match &services.bus {
            Some(bus) => Some(
                parlor_nats::start(hub.clone(), bus, &services.bus_prefix).await.map_err(failed)?,
            ),
            None => None,
        };

        let doors = DOORS.iter().fold(Router::new(), |router, door| {
            router.merge(counted(door.name, (door.routes)(hub.clone())))
        });
        let own = counted("api", parlor_api::routes(hub.clone(), reloads))
            .merge(counted("console", parlor_console::routes(hub.clone())))
            .merge(metrics::routes(hub.clone()));
        traces::start(&hub).await;
        let mut servers = listeners.serve(&hub, own, doors);
        servers.spawn(parlor_nlip::see_sockets_off(hub.clone()));
        let amqp_url = amqp.map(|(listener, url)| {
            servers.spawn(parlor_nlip::serve_amqp(hub.clone(), listener));
            url.replacen("http", "amqp", 1)
        });

        let crew = Crew::new(hub.clone(), launcher.clone());
        let mut running = Self {
            url,
            token,
            config,
            hub,
            launcher,
            crew,
            urls,
            amqp_url,
            servers,
            bus,
            tenancy,
            scratch: None,
        };
        running.staff().await;
        let announcement = HubFile {
            url: running.url.clone(),
            token: running.token.clone(),
            local: running.urls.local.clone(),
        };
        files::announce(&folder, &announcement).map_err(unwritable)?;
        Ok(running)
    }

    async fn staff(&mut self) {
        let kinds =
            self.config.agents.iter().map(|(name, agent)| (name.clone(), agent.kind.clone()));
        self.crew.apply(&kinds.collect()).await;
    }

    pub(super) async fn adopt(&mut self, config: Config) {
        self.hub.reconfigure(fleet(&config, &self.urls, &self.launcher, &self.tenancy)).await;
        self.config = config;
        self.staff().await;
    }

    /// A link that signs the owner in. None if the board cannot store one just now.
    pub async fn console_link(&self) -> Option<String> {
        let owner = self.hub.authenticate(&Arrival::default().with_token(&self.token)).await;
        let Ok(Principal::Operator(owner)) = owner else { return None };
        tokio::time::timeout(Duration::from_secs(3), owner.console_link()).await.ok()?.ok()
    }

    /// Whether somebody has signed in with the link. Nobody can afterwards.
    pub async fn was_opened(&self, link: &str) -> bool {
        let token = link.rsplit('=').next().unwrap_or_default();
        matches!(self.hub.spend_console_link(token).await, Ok(None))
    }

    /// Each door of each agent, with its URL.
    pub fn doors(&self) -> Vec<(String, String)> {
        self.config.agents.keys().flat_map(|agent| self.doors_of(agent)).collect()
    }

    pub(super) fn doors_of(&self, agent: &str) -> Vec<(String, String)> {
        let base = self.config.server.public_url.as_ref().unwrap_or(&self.urls.doors);
        let doors = self.config.agents.get(agent).into_iter().flat_map(|agent| &agent.role.doors);
        doors.map(|(door, path)| (door.clone(), format!("{base}{path}"))).collect()
    }

    /// Turns that are still running go back to the board, at no cost to their tasks.
    pub async fn stop(self) {
        self.hub.drain();
        // With a full disk the turns cannot be given back, and the next start does it.
        let _ = tokio::time::timeout(Duration::from_secs(15), self.crew.stop()).await;
        files::withdraw(&self.config.folder.join(STATE_FOLDER));
        self.hub.close();
        let _ = tokio::time::timeout(LAST_REQUESTS, self.servers.join_all()).await;
        if let Some(bus) = self.bus {
            bus.stop().await;
        }
        self.hub.stop().await;
        drop(self.scratch);
    }
}
