//! Embeds every file under `agents/` and `prompts/` as a table of (path, text).

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    let mut rows: Vec<String> = Vec::new();
    for folder in ["agents", "prompts"] {
        println!("cargo::rerun-if-changed={folder}");
        collect(folder, &mut rows)?;
    }
    rows.sort();
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("embedded.rs"), format!("&[{}]", rows.concat()))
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
