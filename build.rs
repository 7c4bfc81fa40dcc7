//! Embeds `agents/` and `prompts/`, and has the Linux executable linked statically.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Each shared library that rustc names, and the archives that stand in for it.
const ARCHIVES: [(&str, &str); 7] = [
    ("c", "-l:libc.a -l:libgcc.a -l:libgcc_eh.a"),
    ("gcc_s", "-l:libgcc_eh.a"),
    ("dl", "-l:libdl.a"),
    ("m", "-l:libm.a"),
    ("pthread", "-l:libpthread.a"),
    ("rt", "-l:librt.a"),
    ("util", "-l:libutil.a"),
];

const FOLD: &str = "-Wl,--icf=all";

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    embed(&out)?;
    // The main thread gets the 8 MB of stack that Unix gives it.
    match env::var("TARGET").unwrap_or_default().rsplit_once("-windows-") {
        Some((_, "msvc")) => println!("cargo::rustc-link-arg-bins=/STACK:8388608"),
        Some(_) => println!("cargo::rustc-link-arg-bins=-Wl,--stack,8388608"),
        None => {}
    }
    link_statically(&out)
}

/// `+crt-static` would do the same, but a package cannot ask for it: `cargo install` reads no
/// `.cargo/config.toml`. So the linker finds scripts here in place of the shared libraries.
fn link_statically(out: &Path) -> io::Result<()> {
    let named = |variable| env::var(variable).unwrap_or_default();
    let native_glibc = named("TARGET").ends_with("-linux-gnu") && named("TARGET") == named("HOST");
    // The fuzzers' sanitizers need the shared C library.
    if !native_glibc || env::var_os("CARGO_CFG_FUZZING").is_some() {
        return Ok(());
    }
    if !["libc.a", "libgcc_eh.a", "crtbeginT.o"].into_iter().all(compiler_has) {
        println!(
            "cargo::warning=There is no static C library (glibc-static), so crewhand needs the shared one."
        );
        return Ok(());
    }
    let scripts = out.join("static");
    fs::create_dir_all(&scripts)?;
    for (library, archives) in ARCHIVES {
        fs::write(scripts.join(format!("lib{library}.so")), format!("GROUP({archives})"))?;
    }
    println!("cargo::rustc-link-arg-bins=-L{}", scripts.display());
    // At a fixed address there are no relocations to store, or to apply at each start.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    println!("cargo::rustc-link-arg-bins=-static");
    println!("cargo::rustc-cfg=static_glibc");
    // Functions whose code is the same are kept once. lld can do that, and GNU ld cannot.
    if linker_takes(FOLD, out)? {
        println!("cargo::rustc-link-arg-bins={FOLD}");
    }
    Ok(())
}

/// Links an empty program as cargo would.
fn linker_takes(argument: &str, out: &Path) -> io::Result<bool> {
    fs::write(out.join("probe.rs"), "fn main() {}")?;
    let mut rustc = Command::new(env::var_os("RUSTC").ok_or(io::ErrorKind::NotFound)?);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).arg("--out-dir").arg(out).arg(out.join("probe.rs"));
    Ok(rustc.output()?.status.success())
}

/// The compiler prints a whole path only for a file that it finds.
fn compiler_has(file: &str) -> bool {
    let answer = Command::new("cc").arg(format!("-print-file-name={file}")).output();
    answer.is_ok_and(|answer| answer.stdout.starts_with(b"/"))
}

/// Writes a table of (path, text).
fn embed(out: &Path) -> io::Result<()> {
    let mut rows: Vec<String> = Vec::new();
    for folder in ["agents", "prompts"] {
        println!("cargo::rerun-if-changed={folder}");
        collect(folder, &mut rows)?;
    }
    rows.sort();
    fs::write(out.join("embedded.rs"), format!("&[{}]", rows.concat()))
}

fn collect(folder: &str, rows: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            collect(&path, rows)?;
        } else {
            let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))");
            rows.push(format!("({path:?}, {text}),\n"));
        }
    }
    Ok(())
}
