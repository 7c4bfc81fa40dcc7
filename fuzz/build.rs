//! The protocol layer expects a table of embedded prompts. No parser needs one.

fn main() -> std::io::Result<()> {
    let out = std::env::var_os("OUT_DIR").ok_or(std::io::ErrorKind::NotFound)?;
    std::fs::write(std::path::Path::new(&out).join("embedded.rs"), "&[]")
}
