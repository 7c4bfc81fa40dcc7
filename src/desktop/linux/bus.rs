//! The accessibility bus: who is on it, what they report, and calls to one application's controls.

use super::dbus::{self, Arguments, At, DBUS};
use super::presses::Presses;
use crate::desktop::backend::Fault;
use crate::desktop::tree::Handle;
use crate::protocol::{Env, lock};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;
use zbus::zvariant::{OwnedObjectPath, OwnedValue, Type};
use zbus::{Connection, Message, connection::Builder};

/// An application that takes longer over one call is frozen.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// Calls under way to one application. More would gain nothing, and wait out their time in its queue.
const IN_FLIGHT: usize = 128;

pub const ROOT: &str = "/org/a11y/atspi/accessible/root";
pub const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
pub const ACTION: &str = "org.a11y.atspi.Action";
pub const COMPONENT: &str = "org.a11y.atspi.Component";
pub const SELECTION: &str = "org.a11y.atspi.Selection";
pub const TABLE: &str = "org.a11y.atspi.Table";
pub const TEXT: &str = "org.a11y.atspi.Text";
pub const VALUE: &str = "org.a11y.atspi.Value";
pub const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const APPLICATION: &str = "org.a11y.atspi.Application";
const LAUNCHER: &str = "org.a11y.Bus";
const REGISTRY: &str = "org.a11y.atspi.Registry";

/// Applications send only what somebody has registered for. An animation's moves are left out.
const EVENTS: [&str; 7] = [
    "object:state-changed",
    "object:children-changed",
    "object:text-changed",
    "object:property-change",
    "object:selection-changed",
    "object:active-descendant-changed",
    "window:",
];

/// A control as the bus names it: its application's address, and its path.
pub type Object = (String, OwnedObjectPath);

pub fn handle((owner, path): &Object) -> Handle {
    format!("{owner} {}", path.as_str()).into()
}

pub fn is_null(object: &Object) -> bool {
    object.0.is_empty() || object.1.as_str().ends_with("/null")
}

type Listeners = Arc<Mutex<HashMap<String, watch::Sender<()>>>>;

pub struct Bus {
    pub session: Option<Connection>,
    connection: Connection,
    peers: Mutex<HashMap<String, Arc<Peer>>>,
    listeners: Listeners,
    listening: Vec<AbortOnDropHandle<()>>,
}

/// One application.
pub struct Peer {
    pub owner: String,
    pub name: String,
    pub toolkit: Toolkit,
    pub skips_cache: AtomicBool,
    pub pointing: Mutex<Pointing>,
    bus: Connection,
    /// Its own socket, which halves the cost of a call.
    direct: Option<Connection>,
    address: Option<String>,
    in_flight: Semaphore,
    pub presses: Presses,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toolkit {
    Gtk4,
    Qt,
    Chromium,
    /// GTK 3 and everything else that goes through ATK.
    Other,
}

/// Where in an application the pointer can be aimed.
#[derive(Clone, Copy, PartialEq)]
pub enum Pointing {
    Anywhere,
    /// On Wayland, GTK 3 does not know where its menus open.
    OutsideMenus,
    Nowhere,
}

async fn dial(address: &str, direct: bool) -> zbus::Result<Connection> {
    let builder = Builder::address(address)?.method_timeout(PATIENCE);
    let building = if direct { builder.p2p() } else { builder }.build();
    tokio::time::timeout(PATIENCE, building).await.map_err(std::io::Error::from)?
}

impl Bus {
    /// `advertised` is the address on the X server's root window, for a desktop with no session bus.
    pub async fn open(env: &Env, advertised: Option<String>) -> zbus::Result<Self> {
        let usual = env.get("XDG_RUNTIME_DIR").map(|folder| format!("unix:path={folder}/bus"));
        let session = match env.get("DBUS_SESSION_BUS_ADDRESS").map(String::from).or(usual) {
            Some(address) => dial(&address, false).await.ok(),
            None => None,
        };
        let address = match (env.get("AT_SPI_BUS_ADDRESS").map(String::from).or(advertised), &session) {
            (Some(address), _) => address,
            (None, Some(session)) => {
                dbus::ask(session, (LAUNCHER, "/org/a11y/bus"), LAUNCHER, "GetAddress", vec![]).await?
            }
            (None, None) => return Err(zbus::Error::Failure("there is no session bus".into())),
        };
        let connection = dial(&address, false).await?;
        let bus = Self {
            session,
            connection,
            peers: Mutex::default(),
            listeners: Arc::default(),
            listening: Vec::new(),
        };
        // The first call starts the registry, which an application must find when it comes up.
        bus.owners().await?;
        Ok(bus)
    }

    pub async fn listen(mut self) -> zbus::Result<Self> {
        // Each stream is drained from the start: a full one would block the connection, and the next rule.
        for kind in ["Object", "Window"] {
            let events =
                dbus::signals(&self.connection, &format!("interface='org.a11y.atspi.Event.{kind}'")).await?;
            let listeners = self.listeners.clone();
            let listening = events.for_each(move |message| {
                if let Ok(message) = message
                    && let header = message.header()
                    && header.member().is_some_and(|member| member != "BoundsChanged")
                    && let Some(listener) =
                        header.sender().and_then(|from| lock(&listeners).get(from.as_str()).cloned())
                {
                    listener.send_replace(());
                }
                std::future::ready(())
            });
            self.listening.push(AbortOnDropHandle::new(tokio::spawn(listening)));
        }
        let registry = (REGISTRY, "/org/a11y/atspi/registry");
        let register = |event: &'static str| {
            dbus::call(&self.connection, registry, REGISTRY, "RegisterEvent", vec![event.into()])
        };
        futures::future::try_join_all(EVENTS.map(register)).await?;
        Ok(self)
    }

    pub fn events(&self, owner: &str) -> watch::Receiver<()> {
        lock(&self.listeners).entry(owner.into()).or_default().subscribe()
    }

    async fn owners(&self) -> zbus::Result<Vec<Object>> {
        dbus::ask(&self.connection, (REGISTRY, ROOT), ACCESSIBLE, "GetChildren", vec![]).await
    }

    /// Each application's root and process. No application is asked anything.
    pub async fn roots(&self) -> Result<Vec<(Object, u32)>, Fault> {
        let lost = |error| Fault::Other(format!("The accessibility bus does not answer: {error}"));
        let roots = self.owners().await.map_err(lost)?;
        let present = |owner: &String| roots.iter().any(|root| root.0 == *owner);
        lock(&self.peers).retain(|owner, _| present(owner));
        lock(&self.listeners).retain(|owner, _| present(owner));
        let pids = roots.into_iter().map(|root| async move {
            let (method, owner) = ("GetConnectionUnixProcessID", vec![root.0.as_str().into()]);
            let pid = dbus::ask(&self.connection, (DBUS, "/"), DBUS, method, owner).await.ok()?;
            Some((root, pid))
        });
        Ok(futures::future::join_all(pids).await.into_iter().flatten().collect())
    }

    pub async fn peer(&self, owner: &str) -> Result<Arc<Peer>, Fault> {
        if let Some(peer) = lock(&self.peers).get(owner) {
            return Ok(peer.clone());
        }
        let (bus, in_flight) = (self.connection.clone(), Semaphore::new(IN_FLIGHT));
        let mut peer = Peer {
            owner: owner.into(),
            name: String::new(),
            toolkit: Toolkit::Other,
            skips_cache: false.into(),
            pointing: Mutex::new(Pointing::Anywhere),
            bus,
            direct: None,
            address: None,
            in_flight,
            presses: Presses::default(),
        };
        let root = (owner, ROOT);
        let (name, toolkit, version, address) = tokio::try_join!(
            peer.get::<String>(root, ACCESSIBLE, "Name"),
            peer.get::<String>(root, APPLICATION, "ToolkitName"),
            peer.get::<String>(root, APPLICATION, "Version"),
            peer.call::<String>(root, APPLICATION, "GetApplicationBusAddress", vec![]),
        )?;
        peer.name = name.unwrap_or_default();
        peer.toolkit = match toolkit.unwrap_or_default().to_lowercase().as_str() {
            "gtk" if version.is_some_and(|version| version.starts_with('4')) => Toolkit::Gtk4,
            "qt" => Toolkit::Qt,
            "chromium" => Toolkit::Chromium,
            _ => Toolkit::Other,
        };
        // Only a socket: other kinds of address would have us run a program or reach a host.
        peer.address = address.filter(|address| address.starts_with("unix:"));
        if let Some(address) = &peer.address {
            peer.direct = dial(address, true).await.ok();
        }
        Ok(lock(&self.peers).entry(owner.into()).or_insert(Arc::new(peer)).clone())
    }
}

pub fn at(object: &Object) -> At<'_> {
    (&object.0, object.1.as_str())
}

impl Peer {
    /// `None` if the control lacks that method, or is gone.
    pub async fn call<T: DeserializeOwned + Type>(
        &self,
        object: At<'_>,
        interface: &str,
        method: &str,
        arguments: Arguments<'_>,
    ) -> Result<Option<T>, Fault> {
        let reply = self.message(object, interface, method, arguments).await?;
        Ok(reply.and_then(|reply| reply.body().deserialize().ok()))
    }

    pub async fn message(
        &self,
        (owner, path): At<'_>,
        interface: &str,
        method: &str,
        arguments: Arguments<'_>,
    ) -> Result<Option<Message>, Fault> {
        let _turn = self.in_flight.acquire().await;
        let direct = self.direct.as_ref().filter(|_| owner == self.owner);
        let (connection, to) = direct.map_or((&self.bus, owner), |direct| (direct, ""));
        // The connection's own timeout does not cover a socket that is too full to write to.
        let calling = dbus::call(connection, (to, path), interface, method, arguments);
        match tokio::time::timeout(PATIENCE, calling).await.map_err(|_| Fault::Frozen)? {
            Ok(reply) => Ok(Some(reply)),
            Err(zbus::Error::InputOutput(error)) if error.kind() == std::io::ErrorKind::TimedOut => {
                Err(Fault::Frozen)
            }
            Err(zbus::Error::InputOutput(_)) => Err(Fault::Gone),
            Err(zbus::Error::MethodError(name, ..))
                if owner == self.owner
                    && (name.ends_with(".ServiceUnknown") || name.ends_with(".NoReply")) =>
            {
                Err(Fault::Gone)
            }
            Err(_) => Ok(None),
        }
    }

    pub async fn get<T: TryFrom<OwnedValue>>(
        &self,
        object: At<'_>,
        interface: &str,
        property: &str,
    ) -> Result<Option<T>, Fault> {
        let value: Option<OwnedValue> =
            self.call(object, PROPERTIES, "Get", vec![interface.into(), property.into()]).await?;
        Ok(value.and_then(|value| value.try_into().ok()))
    }

    /// Does a control's first action. Qt does not answer if that opens a modal dialog, so it gets little time.
    pub async fn press(&self, (owner, path): At<'_>) -> Result<bool, Fault> {
        if self.toolkit == Toolkit::Other {
            let address = self.address.as_deref().unwrap_or_default();
            return self.presses.press(address, path).await;
        }
        let pressing = dbus::call(&self.bus, (owner, path), ACTION, "DoAction", vec![0.into()]);
        let wait = if self.toolkit == Toolkit::Qt { Duration::from_millis(300) } else { PATIENCE };
        // An application that quits on the spot never answers either, and must not be clicked again.
        Ok(match tokio::time::timeout(wait, pressing).await {
            Ok(Ok(reply)) => reply.body().deserialize().unwrap_or(true),
            _ => true,
        })
    }
}
