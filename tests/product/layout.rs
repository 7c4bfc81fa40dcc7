//! The shape of the source.

use crate::harness::source;

/// Each layer may import only from those after it, and from its own.
const LAYERS: [&[&str]; 12] = [
    &["cli"],
    &["serve"],
    &["batch"],
    &["crew"],
    &["broker"],
    &["tools", "mcp"],
    &["desktop"],
    &["workspace"],
    &["model"],
    &["process"],
    &["journal", "config"],
    &["protocol"],
];

#[test]
fn imports_point_one_way() {
    let depth = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let mut imports = 0;
    for file in
        ignore::Walk::new(source("src")).flatten().filter(|entry| entry.depth() > 1 && entry.path().is_file())
    {
        let path = file.path().strip_prefix(source("src")).unwrap();
        let own = depth(path.iter().next().unwrap().to_str().unwrap()).expect("a folder that is no layer");
        for rest in std::fs::read_to_string(file.path()).unwrap_or_default().split("crate::").skip(1) {
            let module = rest.split(|c: char| !c.is_ascii_lowercase()).next().unwrap();
            assert!(depth(module) >= Some(own), "{} imports crate::{module}", path.display());
            imports += 1;
        }
    }
    assert!(imports > 100);
}
