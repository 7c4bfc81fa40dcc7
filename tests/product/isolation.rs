//! Scripts and ports that the tests running beside a test cannot spoil.

use rustix::net::{self, AddressFamily, SocketAddrV4, SocketFlags, SocketType};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Command;

/// Writes an executable shell script, and the folders above it.
///
/// Another process does the writing. If this one did, a child that another test forked meanwhile would hold the file
/// open until its `exec`, and running the script would fail with ETXTBSY.
pub fn write_script(path: &Path, lines: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod 755 "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(path).arg(lines).status().unwrap().success());
}

/// A port on loopback that the system hands to nobody else while this is kept.
///
/// It refuses connections until a server that sets `SO_REUSEADDR` listens on it, as those of Node and Python do.
pub struct Port {
    pub number: u16,
    _socket: OwnedFd,
}

impl Port {
    pub fn reserve() -> Self {
        let socket =
            net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None).unwrap();
        net::sockopt::set_socket_reuseaddr(&socket, true).unwrap();
        net::bind(&socket, &"127.0.0.1:0".parse::<SocketAddrV4>().unwrap()).unwrap();
        let address = SocketAddrV4::try_from(net::getsockname(&socket).unwrap()).unwrap();
        Self { number: address.port(), _socket: socket }
    }
}
