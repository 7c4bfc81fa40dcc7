//! A page to open, as a model, a command or a flow gives it.

use reqwest::Url;
use std::path::{Path, PathBuf};

const MAX_URL_BYTES: usize = 32_000;
const SIDES: std::ops::RangeInclusive<i32> = 100..=4_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub url: Url,
    pub size: Size,
}

/// Of the window, in CSS pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub width: i32,
    pub height: i32,
}

impl Default for Size {
    fn default() -> Self {
        Self { width: 1280, height: 800 }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AddressError {
    #[error(
        "`url` must be an http or https address, such as http://localhost:3000/, or the path of a file that exists."
    )]
    Url,
    #[error("`size` is a width and a height of {} to {} pixels, as in 390x844.", SIDES.start(), SIDES.end())]
    Size,
}

impl Size {
    pub fn parse(text: &str) -> Result<Self, AddressError> {
        let side = |text: &str| text.trim().parse::<i32>().ok().filter(|side| SIDES.contains(side));
        let (width, height) = text.split_once(['x', 'X', '×', ',']).ok_or(AddressError::Size)?;
        side(width).zip(side(height)).map(|(width, height)| Self { width, height }).ok_or(AddressError::Size)
    }
}

impl Address {
    /// A path is taken from `folder`, and has its links resolved.
    pub fn parse(url: &str, size: Option<&str>, folder: &Path) -> Result<Self, AddressError> {
        let size = size.filter(|size| !size.trim().is_empty()).map(Size::parse).transpose()?;
        let url =
            Some(url.trim()).filter(|url| url.len() <= MAX_URL_BYTES).and_then(|url| to_url(url, folder));
        Ok(Self { url: url.ok_or(AddressError::Url)?, size: size.unwrap_or_default() })
    }

    pub fn file(&self) -> Option<PathBuf> {
        Some(&self.url).filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }

    pub fn is_on_this_machine(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default();
        matches!(host, "localhost" | "127.0.0.1" | "0.0.0.0" | "[::1]") || host.ends_with(".localhost")
    }
}

fn to_url(text: &str, folder: &Path) -> Option<Url> {
    let of_file =
        |path: PathBuf| Url::from_file_path(dunce::canonicalize(path).ok().filter(|it| it.is_file())?).ok();
    let base = Url::from_directory_path(folder).ok()?;
    // On Windows, merely looking for a file on another host signs in there.
    if base.join(text).is_ok_and(|given| given.scheme() == "file" && given.host() != base.host()) {
        return None;
    }
    if let Some(url) = of_file(folder.join(text)) {
        return Some(url);
    }
    let (_, after_colon) = text.split('/').next()?.rsplit_once(':').unwrap_or_default();
    if after_colon.parse::<u16>().is_ok() {
        return Url::parse(&format!("http://{text}")).ok();
    }
    let given = base.join(text).ok()?;
    match given.scheme() {
        "http" | "https" => Some(given),
        "file" => {
            let mut url = of_file(given.to_file_path().ok()?)?;
            url.set_query(given.query());
            url.set_fragment(given.fragment());
            Some(url)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    #[test]
    fn an_address_is_taken_in_each_usual_form() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a b.html"), "").unwrap();
        let url = |text| Address::parse(text, None, folder.path()).map(|address| address.url.to_string());
        assert_eq!(url(" localhost:3000/a?b ").unwrap(), "http://localhost:3000/a?b");
        assert_eq!(url("https://example.test").unwrap(), "https://example.test/");
        assert!(url("a b.html#end").unwrap().ends_with("/a%20b.html#end"));
        for refused in ["", ".", "missing.html", "chrome://settings", "javascript:1+1", "data:text/html,a"] {
            assert_eq!(url(refused), Err(AddressError::Url), "{refused}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn only_the_web_and_files_are_opened(text in "(view-source|chrome|about|blob|HTTP|ws)?:?/{0,2}[a-z0-9:/. ]{0,9}") {
            if let Ok(address) = Address::parse(&text, None, &std::env::temp_dir()) {
                prop_assert!(["http", "https", "file"].contains(&address.url.scheme()));
            }
        }
    }
}
