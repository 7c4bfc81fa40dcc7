//! Starting a program on Linux without copying this process first. The standard library copies it whenever a
//! command has a `pre_exec` step, as each sandboxed one has, and every step would wait for that copy.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// As much as a main thread has. Only the pages that the child touches take memory.
const STACK_BYTES: usize = 8 << 20;

struct Launch {
    command: Command,
    failure: Option<io::Error>,
}

/// Returns the child's process id, once it has become the program. A child that failed is left to be waited for.
///
/// # Safety
///
/// This process must have one thread, because the child uses its memory, allocator and locks. Afterwards it has
/// the command's environment, which it must not change.
pub unsafe fn spawn(command: Command) -> io::Result<u32> {
    extern "C" fn become_program(launch: *mut c_void) -> c_int {
        // SAFETY: the parent owns it, and is suspended until the program starts or this returns.
        let launch = unsafe { &mut *launch.cast::<Launch>() };
        launch.failure = Some(launch.command.exec());
        1
    }
    let mut launch = Launch { command, failure: None };
    // A stack is aligned to 16 bytes, and grows down.
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let top = stack.as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the stack and `launch` outlive the child's use of them, and no other thread runs meanwhile.
    let pid = unsafe { libc::clone(become_program, top.cast(), flags, (&raw mut launch).cast()) };
    let pid = u32::try_from(pid).map_err(|_| io::Error::last_os_error())?;
    launch.failure.map_or(Ok(pid), Err)
}
