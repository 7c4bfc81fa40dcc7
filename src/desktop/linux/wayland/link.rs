//! A connection to the compositor that an environment names, and what it says of its monitors. Each job
//! has a connection of its own, so no thread waits for another's events. Every call here blocks.

use super::super::display::Outcome;
use super::{clipboard, pixels, watch};
use crate::desktop::tree::Rect;
use crate::protocol::Env;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex};
use wayland_client::globals::{GlobalList, GlobalListContents, registry_queue_init};
use wayland_client::protocol::wl_output::{self, Transform, WlOutput};
use wayland_client::protocol::wl_registry::WlRegistry;
use wayland_client::protocol::wl_seat::{self, Capability, WlSeat};
use wayland_client::{Connection, Dispatch, EventQueue, Proxy, QueueHandle, WEnum, delegate_noop};
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_manager_v1::ZxdgOutputManagerV1;
use wayland_protocols::xdg::xdg_output::zv1::client::zxdg_output_v1::{self, ZxdgOutputV1};

pub struct Link {
    pub socket: UnixStream,
    pub connection: Connection,
    pub handle: QueueHandle<Heard>,
    pub heard: Heard,
    globals: GlobalList,
    queue: EventQueue<Heard>,
}

/// What the events of a connection have said so far.
#[derive(Default)]
pub struct Heard {
    monitors: Vec<Monitor>,
    /// Whether the seat has both a keyboard and a pointer.
    pub equipped: bool,
    pub frame: pixels::Frame,
    pub clipboard: clipboard::Exchange,
    pub watched: Arc<Mutex<watch::Watched>>,
}

pub struct Monitor {
    pub output: WlOutput,
    /// In the compositor's units, which are this desktop's screen pixels.
    pub bounds: Rect,
    pub transform: Transform,
}

impl Link {
    pub fn open(env: &Env) -> Outcome<Self> {
        let name = env.get("WAYLAND_DISPLAY").unwrap_or_default();
        let socket = UnixStream::connect(Path::new(env.get("XDG_RUNTIME_DIR").unwrap_or("/")).join(name))
            .map_err(|error| format!("no compositor answers at WAYLAND_DISPLAY={name}: {error}"))?;
        let connection = Connection::from_socket(socket.try_clone()?)?;
        let (globals, queue) = registry_queue_init(&connection)?;
        Ok(Self { socket, connection, handle: queue.handle(), heard: Heard::default(), globals, queue })
    }

    pub fn offers<I: Proxy>(&self) -> bool {
        self.globals.contents().with_list(|all| all.iter().any(|it| it.interface == I::interface().name))
    }

    /// A protocol, at a version no higher than `newest`.
    pub fn bind<I: Proxy + 'static>(&self, newest: u32) -> Outcome<I>
    where
        Heard: Dispatch<I, ()>,
    {
        let bound = self.globals.bind(&self.handle, 1..=newest, ());
        Ok(bound.map_err(|_| format!("the compositor lacks {}", I::interface().name))?)
    }

    /// Returns once the compositor has dealt with all that it was sent.
    pub fn sync(&mut self) -> Outcome<()> {
        Ok(self.queue.roundtrip(&mut self.heard).map(drop)?)
    }

    pub fn until(&mut self, done: impl Fn(&Heard) -> bool) -> Outcome<()> {
        while !done(&self.heard) {
            self.queue.blocking_dispatch(&mut self.heard)?;
        }
        Ok(())
    }

    /// The monitors, and the smallest area that holds them all. Only once for a connection.
    pub fn monitors(&mut self) -> Outcome<(Vec<Monitor>, Rect)> {
        let places: ZxdgOutputManagerV1 = self.bind(1)?;
        let globals = self.globals.contents().clone_list();
        for (index, it) in globals.iter().filter(|it| it.interface == WlOutput::interface().name).enumerate()
        {
            let output: WlOutput = self.globals.registry().bind(it.name, 1, &self.handle, index);
            places.get_xdg_output(&output, &self.handle, index);
            self.heard.monitors.push(Monitor {
                output,
                bounds: Rect::default(),
                transform: Transform::Normal,
            });
        }
        self.sync()?;
        let monitors = std::mem::take(&mut self.heard.monitors);
        let all = monitors
            .iter()
            .map(|monitor| monitor.bounds)
            .reduce(Rect::around)
            .ok_or("there is no monitor")?;
        Ok((monitors, all))
    }
}

/// The process that listens at the other end of a socket.
pub fn listener(socket: impl std::os::fd::AsFd) -> Option<rustix::process::Pid> {
    rustix::net::sockopt::socket_peercred(socket).ok().map(|peer| peer.pid)
}

/// Says what one kind of object's events add to [`Heard`].
macro_rules! hear {
    ($object:ty, $data:ty, |$heard:pat_param, $proxy:pat_param, $event:pat_param, $own:pat_param| $body:block
     $(, $opcode:pat => $child:ty)?) => {
        impl wayland_client::Dispatch<$object, $data> for Heard {
            fn event(
                $heard: &mut Self,
                $proxy: &$object,
                $event: <$object as wayland_client::Proxy>::Event,
                $own: &$data,
                _: &wayland_client::Connection,
                _: &wayland_client::QueueHandle<Self>,
            ) $body

            $(wayland_client::event_created_child!(Heard, $object, [$opcode => ($child, ())]);)?
        }
    };
}
pub(super) use hear;

hear!(WlRegistry, GlobalListContents, |_, _, _, _| {});
delegate_noop!(Heard: ZxdgOutputManagerV1);

hear!(WlSeat, (), |heard, _, event, _| {
    if let wl_seat::Event::Capabilities { capabilities: WEnum::Value(has) } = event {
        heard.equipped = has.contains(Capability::Keyboard | Capability::Pointer);
    }
});

hear!(WlOutput, usize, |heard, _, event, index| {
    if let wl_output::Event::Geometry { transform: WEnum::Value(transform), .. } = event
        && let Some(monitor) = heard.monitors.get_mut(*index)
    {
        monitor.transform = transform;
    }
});

hear!(ZxdgOutputV1, usize, |heard, _, event, index| {
    let Some(Monitor { bounds, .. }) = heard.monitors.get_mut(*index) else { return };
    match event {
        zxdg_output_v1::Event::LogicalPosition { x, y } => *bounds = Rect { x, y, ..*bounds },
        zxdg_output_v1::Event::LogicalSize { width, height } => *bounds = Rect { width, height, ..*bounds },
        _ => {}
    }
});
