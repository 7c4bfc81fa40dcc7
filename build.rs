//! Embeds `agents/` and `prompts/`, and sets the size of the main stack on Windows.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    embed(&out)?;
    // The main thread gets the 8 MB of stack that Unix gives it.
    match env::var("TARGET").unwrap_or_default().rsplit_once("-windows-") {
        Some((_, "msvc")) => println!("cargo::rustc-link-arg-bins=/STACK:8388608"),
        Some(_) => println!("cargo::rustc-link-arg-bins=-Wl,--stack,8388608"),
        None => {}
    }
    Ok(())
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
            let text = with_json_for_yaml(&path, fs::read_to_string(entry.path())?)?;
            rows.push(format!("({path:?}, {text:?}),\n"));
        }
    }
    Ok(())
}

/// Tools' descriptions and roles' front matter are read at every start, and JSON is read many times faster.
fn with_json_for_yaml(path: &str, text: String) -> io::Result<String> {
    let json = |yaml: &str| {
        let options = serde_saphyr::options! { strict_booleans: true };
        let value = serde_saphyr::from_str_with_options::<serde_json::Value>(yaml, options);
        value.map_err(|error| io::Error::other(format!("{path}: {error}")))
    };
    if path.ends_with(".yaml") {
        Ok(json(&text)?.to_string())
    } else if path.starts_with("agents/") {
        let (front_matter, body) = text.split_once("\n---").ok_or(io::ErrorKind::InvalidData)?;
        Ok(format!("{}\n{}", json(front_matter)?, body.trim()))
    } else {
        Ok(text)
    }
}
