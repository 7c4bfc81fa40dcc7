//! The accessibility bus: who is on it, what they report, and calls to one application's controls.

use super::events::Events;
use super::presses::PressConnections;
use crate::desktop::backend::BackendError;
use crate::desktop::tree::Handle;
use crate::sys::{Env, lock};
use atspi::proxy::accessible::AccessibleProxy;
use atspi::proxy::action::ActionProxy;
use atspi::proxy::application::ApplicationProxy;
use atspi::proxy::bus::BusProxy;
use atspi::proxy::registry::RegistryProxy;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Semaphore;
use zbus::connection::Builder;
use zbus::fdo::{self, DBusProxy};
use zbus::proxy::{CacheProperties, Defaults};
use zbus::zvariant::{OwnedObjectPath, Type};
use zbus::{Connection, Message, Proxy};

/// An application that takes longer over one call is frozen.
pub const TIMEOUT: Duration = Duration::from_secs(5);
/// A frozen application must not hold up the list of all. It then goes by its window's class.
pub const NAME_TIMEOUT: Duration = Duration::from_millis(700);
/// Calls under way to one application. More would gain nothing, and wait out their time in its queue.
const IN_FLIGHT: usize = 128;

pub const ROOT: &str = "/org/a11y/atspi/accessible/root";
pub const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
pub const COMPONENT: &str = "org.a11y.atspi.Component";
pub const SELECTION: &str = "org.a11y.atspi.Selection";
pub const TABLE: &str = "org.a11y.atspi.Table";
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

/// An [`Object`], borrowed.
pub type At<'a> = (&'a str, &'a str);

/// Calls a control through one of atspi's proxies: `call!(peer, object, TextProxy.caret_offset()).await`. The
/// result is that of [`AppConnection::await_reply`].
macro_rules! call {
    ($peer:expr, $object:expr, $proxy:ident.$method:ident($($argument:expr),*)) => {
        $peer.await_reply(
            $object.0,
            Box::pin(async { $peer.proxy::<$proxy<'static>>($object).await?.$method($($argument),*).await }),
        )
    };
}
pub(super) use call;

/// A proxy that caches no properties, so that making it sends nothing.
async fn proxy<P: From<Proxy<'static>> + Defaults>(
    connection: &Connection,
    (owner, path): At<'_>,
) -> zbus::Result<P> {
    let builder = zbus::proxy::Builder::<P>::new(connection).cache_properties(CacheProperties::No);
    builder.destination(owner.to_owned())?.path(path.to_owned())?.build().await
}

/// Calls a method with no arguments, of a service that has no proxy.
pub async fn ask<T: DeserializeOwned + Type>(
    connection: &Connection,
    (owner, path): At<'_>,
    interface: &str,
    method: &str,
) -> zbus::Result<T> {
    connection.call_method(Some(owner), path, Some(interface), method, &()).await?.body().deserialize()
}

fn has_left_the_bus(error: &zbus::Error) -> bool {
    match error {
        zbus::Error::MethodError(name, ..) => name.ends_with(".ServiceUnknown") || name.ends_with(".NoReply"),
        // Reading a property fails in this form.
        zbus::Error::FDO(error) => matches!(**error, fdo::Error::ServiceUnknown(_) | fdo::Error::NoReply(_)),
        _ => false,
    }
}

pub fn handle((owner, path): &Object) -> Handle {
    format!("{owner} {}", path.as_str()).into()
}

pub fn is_null(object: &Object) -> bool {
    object.0.is_empty() || object.1.as_str().ends_with("/null")
}

pub struct Bus {
    pub session: Option<Connection>,
    connection: Connection,
    peers: Mutex<HashMap<String, Arc<AppConnection>>>,
    pub events: Events,
}

/// The connection to one application.
pub struct AppConnection {
    pub owner: String,
    pub name: String,
    pub toolkit: Toolkit,
    /// Of the toolkits that go through ATK, it is GTK 2.
    pub is_gtk2: bool,
    pub is_gtk3: bool,
    pub skips_cache: AtomicBool,
    pub pointing: Mutex<Pointing>,
    bus: Connection,
    /// Its own socket, which halves the cost of a call.
    direct: Option<Connection>,
    address: Option<String>,
    in_flight: Semaphore,
    pub presses: PressConnections,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Toolkit {
    Gtk4,
    Qt,
    Chromium,
    Firefox,
    Java,
    /// GTK 2, GTK 3 and everything else that goes through ATK.
    Other,
}

impl Toolkit {
    pub fn is_web(self) -> bool {
        matches!(self, Self::Chromium | Self::Firefox)
    }
}

/// Where in an application the pointer can be aimed.
#[derive(Clone, Copy, PartialEq)]
pub enum Pointing {
    Anywhere,
    /// On Wayland, GTK 3 does not know where its menus open.
    OutsideMenus,
    Nowhere,
}

async fn connect(address: &str, direct: bool) -> zbus::Result<Connection> {
    let builder = Builder::address(address)?.method_timeout(TIMEOUT);
    let building = if direct { builder.p2p() } else { builder }.build();
    tokio::time::timeout(TIMEOUT, building).await.map_err(std::io::Error::from)?
}

impl Bus {
    /// `advertised` is the address on the X server's root window, for a desktop with no session bus.
    pub async fn open(env: &Env, advertised: Option<String>) -> zbus::Result<Self> {
        let usual = env.get("XDG_RUNTIME_DIR").map(|folder| format!("unix:path={folder}/bus"));
        let session = match env.get("DBUS_SESSION_BUS_ADDRESS").map(String::from).or(usual) {
            Some(address) => connect(&address, false).await.ok(),
            None => None,
        };
        let address = match (env.get("AT_SPI_BUS_ADDRESS").map(String::from).or(advertised), &session) {
            (Some(address), _) => address,
            (None, Some(session)) => BusProxy::new(session).await?.get_address().await?,
            (None, None) => return Err(zbus::Error::Failure("there is no session bus".into())),
        };
        let connection = connect(&address, false).await?;
        let bus = Self { session, connection, peers: Mutex::default(), events: Events::default() };
        // The first call starts the registry, which an application must find when it comes up.
        bus.owners().await?;
        Ok(bus)
    }

    pub async fn listen(mut self) -> zbus::Result<Self> {
        self.events.listen(&self.connection).await?;
        let registry = RegistryProxy::new(&self.connection).await?;
        futures::future::try_join_all(EVENTS.map(|event| registry.register_event(event))).await?;
        Ok(self)
    }

    /// Waits for the events that an application has sent so far. Its answer on the bus comes behind them.
    pub async fn flush_events(&self, peer: &AppConnection) -> Result<bool, BackendError> {
        let answer = ask::<u32>(&self.connection, (&peer.owner, ROOT), ACCESSIBLE, "GetRole");
        if peer.await_reply(&peer.owner, Box::pin(answer)).await?.is_none() {
            return Ok(false);
        }
        // An application that never stops reporting would keep the flush waiting.
        Ok(tokio::time::timeout(NAME_TIMEOUT, self.events.flush()).await == Ok(true))
    }

    async fn owners(&self) -> zbus::Result<Vec<Object>> {
        ask(&self.connection, (REGISTRY, ROOT), ACCESSIBLE, "GetChildren").await
    }

    /// Each application's root and process. No application is asked anything.
    pub async fn roots(&self) -> Result<Vec<(Object, u32)>, BackendError> {
        let lost = |error| BackendError::Other(format!("The accessibility bus does not answer: {error}"));
        let roots = self.owners().await.map_err(lost)?;
        let present = |owner: &String| roots.iter().any(|root| root.0 == *owner);
        lock(&self.peers).retain(|owner, _| present(owner));
        self.events.retain(present);
        let daemon = &DBusProxy::new(&self.connection).await.map_err(lost)?;
        let pids = roots.into_iter().map(|root| async move {
            let pid = daemon.get_connection_unix_process_id(root.0.as_str().try_into().ok()?).await.ok()?;
            Some((root, pid))
        });
        Ok(futures::future::join_all(pids).await.into_iter().flatten().collect())
    }

    pub async fn peer(&self, owner: &str) -> Result<Arc<AppConnection>, BackendError> {
        if let Some(peer) = lock(&self.peers).get(owner) {
            return Ok(peer.clone());
        }
        let bus = self.connection.clone();
        let in_flight = Semaphore::new(IN_FLIGHT);
        let mut peer = AppConnection {
            owner: owner.into(),
            name: String::new(),
            toolkit: Toolkit::Other,
            is_gtk2: false,
            is_gtk3: false,
            skips_cache: false.into(),
            pointing: Mutex::new(Pointing::Anywhere),
            bus,
            direct: None,
            address: None,
            in_flight,
            presses: PressConnections::default(),
        };
        let root = (owner, ROOT);
        let (name, toolkit, version, address) = tokio::try_join!(
            call!(peer, root, AccessibleProxy.name()),
            call!(peer, root, ApplicationProxy.toolkit_name()),
            call!(peer, root, ApplicationProxy.version()),
            call!(peer, root, ApplicationProxy.get_application_bus_address()),
        )?;
        // All Java programs go by this until their first window has a title.
        peer.name = name.filter(|name| name != "Java Application").unwrap_or_default();
        peer.is_gtk2 = toolkit.as_deref() == Some("GAIL");
        let toolkit = toolkit.unwrap_or_default().to_lowercase();
        let version = version.unwrap_or_default();
        peer.is_gtk3 = toolkit == "gtk" && version.starts_with('3');
        peer.toolkit = match toolkit.as_str() {
            "gtk" if version.starts_with('4') => Toolkit::Gtk4,
            "qt" => Toolkit::Qt,
            "chromium" => Toolkit::Chromium,
            "gecko" => Toolkit::Firefox,
            "j2se-access-bridge" => Toolkit::Java,
            _ => Toolkit::Other,
        };
        // Only a socket: other kinds of address would have us run a program or reach a host.
        peer.address = address.filter(|address| address.starts_with("unix:"));
        if let Some(address) = &peer.address {
            peer.direct = connect(address, true).await.ok();
        }
        Ok(lock(&self.peers).entry(owner.into()).or_insert(Arc::new(peer)).clone())
    }
}

pub fn at(object: &Object) -> At<'_> {
    (&object.0, object.1.as_str())
}

impl AppConnection {
    pub fn is_libreoffice(&self) -> bool {
        self.toolkit == Toolkit::Other && self.name == "soffice"
    }

    /// The connection that reaches an object.
    fn connection(&self, owner: &str) -> &Connection {
        self.direct.as_ref().filter(|_| owner == self.owner).unwrap_or(&self.bus)
    }

    pub async fn proxy<P: From<Proxy<'static>> + Defaults>(&self, object: At<'_>) -> zbus::Result<P> {
        proxy(self.connection(object.0), object).await
    }

    /// Waits for the reply to a call on an object of `owner`. `None` if the control lacks that method, or is gone.
    pub async fn await_reply<T>(
        &self,
        owner: &str,
        call: BoxFuture<'_, zbus::Result<T>>,
    ) -> Result<Option<T>, BackendError> {
        let _permit = self.in_flight.acquire().await;
        // The connection's own timeout does not cover a socket that is too full to write to.
        match tokio::time::timeout(TIMEOUT, call).await.map_err(|_| BackendError::Frozen)? {
            Ok(reply) => Ok(Some(reply)),
            Err(zbus::Error::InputOutput(error)) if error.kind() == std::io::ErrorKind::TimedOut => {
                Err(BackendError::Frozen)
            }
            Err(zbus::Error::InputOutput(_)) => Err(BackendError::Gone),
            Err(error) if owner == self.owner && has_left_the_bus(&error) => Err(BackendError::Gone),
            Err(_) => Ok(None),
        }
    }

    /// Calls a method whose reply atspi's types are too strict for. They refuse a whole reply for one role,
    /// state, relation or interface that is newer than the crate, and panic on a reference with no owner.
    pub async fn call_lenient<T: DeserializeOwned + Type>(
        &self,
        object: At<'_>,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + Type + Sync),
    ) -> Result<Option<T>, BackendError> {
        let reply = self.message(object, interface, method, arguments).await?;
        Ok(reply.and_then(|reply| reply.body().deserialize().ok()))
    }

    pub async fn message(
        &self,
        (owner, path): At<'_>,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + Type + Sync),
    ) -> Result<Option<Message>, BackendError> {
        // A direct connection needs no destination, and a shorter header is quicker at both ends.
        let is_direct = self.direct.is_some() && owner == self.owner;
        let destination = (!is_direct).then_some(owner);
        let call = self.connection(owner).call_method(destination, path, Some(interface), method, arguments);
        self.await_reply(owner, Box::pin(call)).await
    }

    /// Does a control's first action. Qt does not answer if that opens a modal dialog, so it gets little time.
    pub async fn press(&self, (owner, path): At<'_>) -> Result<bool, BackendError> {
        if self.toolkit == Toolkit::Other {
            let address = self.address.as_deref().unwrap_or_default();
            return self.presses.press(address, path).await;
        }
        let pressing =
            async { proxy::<ActionProxy<'static>>(&self.bus, (owner, path)).await?.do_action(0).await };
        let wait = if self.toolkit == Toolkit::Qt { Duration::from_millis(300) } else { TIMEOUT };
        // An application that quits on the spot never answers either, and must not be clicked again.
        Ok(match tokio::time::timeout(wait, pressing).await {
            Ok(Ok(done)) => done,
            _ => true,
        })
    }
}
