//! Connecting to an X server with the cookie that an environment names. x11rb's own `connect` reads
//! the process's environment, and so could serve only one desktop.

use super::display::DisplayResult;
use crate::sys::Env;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::Window;
use x11rb::reexports::x11rb_protocol::parse_display::{ConnectAddress, parse_display};
use x11rb::rust_connection::{DefaultStream, RustConnection};

const SCHEME: &[u8] = b"MIT-MAGIC-COOKIE-1";
const ANY_HOST: u16 = u16::MAX;

/// A connection and its root window.
pub fn connect(env: &Env) -> DisplayResult<(RustConnection, Window)> {
    let name = env.get("DISPLAY").ok_or("DISPLAY is not set")?;
    let display = parse_display(Some(name)).map_err(|error| format!("DISPLAY is {name:?}: {error}"))?;
    let home = env.get("HOME").map(|home| Path::new(home).join(".Xauthority"));
    let file = env.get("XAUTHORITY").map(PathBuf::from).or(home).and_then(|file| std::fs::read(file).ok());
    let screen = usize::from(display.screen);
    let greet = |(stream, (_, host)): (DefaultStream, (_, Vec<u8>))| {
        let cookie = file.as_ref().and_then(|file| cookie(file, &host, &display.display.to_string()));
        let (scheme, cookie) = cookie.map(|cookie| (SCHEME.to_vec(), cookie)).unwrap_or_default();
        RustConnection::connect_to_stream_with_auth_info(stream, screen, scheme, cookie)
            .map_err(|error| format!("the X server at DISPLAY={name} refused: {error}"))
    };
    let usual = (display.connect_instruction())
        .find_map(|address| DefaultStream::connect(&address).ok())
        .ok_or_else(|| format!("no X server answers at DISPLAY={name}"));
    let connection = usual.and_then(greet).or_else(|error| {
        let stream = display.connect_instruction().find_map(connect_abstract);
        let stream = stream.and_then(|stream| DefaultStream::from_unix_stream(stream).ok());
        stream.ok_or(error).and_then(greet)
    })?;
    let root = connection.setup().roots[screen].root;
    Ok((connection, root))
}

/// x11rb tries only a server's socket file, and another server with the same number can remove or replace that:
/// one that is still exiting, or one in another network namespace. The abstract socket of that name stays.
fn connect_abstract(address: ConnectAddress<'_>) -> Option<UnixStream> {
    let ConnectAddress::Socket(path) = address else { return None };
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(path).ok()?).ok()
}

/// The cookie for a display. An entry is a family, then host, display, scheme and cookie, each after its length.
fn cookie(mut file: &[u8], host: &[u8], display: &str) -> Option<Vec<u8>> {
    let number = |file: &mut &[u8]| Some(u16::from_be_bytes(file.split_off(..2)?.try_into().ok()?));
    loop {
        let family = number(&mut file)?;
        let mut field = || number(&mut file).and_then(|length| file.split_off(..usize::from(length)));
        let [address, numbered, scheme, cookie] = [field()?, field()?, field()?, field()?];
        let ours = numbered.is_empty() || numbered == display.as_bytes();
        if ours && scheme == SCHEME && (family == ANY_HOST || address == host) {
            return Some(cookie.into());
        }
    }
}

/// An authority file that gives one cookie for a display, or for any if that is empty.
pub fn authority(cookie: &[u8], display: &str) -> Vec<u8> {
    const THIS_HOST: u16 = 256;
    let host = std::fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    let mut file = Vec::new();
    for (family, address) in [(THIS_HOST, host.trim_ascii()), (ANY_HOST, &[])] {
        file.extend(family.to_be_bytes());
        for field in [address, display.as_bytes(), SCHEME, cookie] {
            file.extend((field.len() as u16).to_be_bytes());
            file.extend(field);
        }
    }
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cookie_of_the_right_display_is_found_and_a_cut_file_gives_none() {
        let file = [authority(b"one", "1"), authority(b"two", "2")].concat();
        assert_eq!(cookie(&file, b"elsewhere", "2").unwrap(), b"two");
        assert!((0..file.len()).all(|length| cookie(&file[..length], b"elsewhere", "2").is_none()));
    }
}
