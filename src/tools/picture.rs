//! Pictures from the user's files, scaled down to what every provider takes.

use super::paths::whole_file;
use crate::protocol::{Image, Scope};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use std::io::{self, Cursor};
use std::path::Path;

/// In pixels. Anthropic refuses a longer side once a request has more than twenty pictures.
const LONGEST_SIDE: u32 = 2_000;

/// As base64, this is the 5 MB that providers take.
const BYTE_LIMIT: usize = 3_750_000;

/// Keeps a copy of a picture beside the journal.
pub fn picture(scope: &Scope, path: &Path) -> io::Result<Image> {
    let bytes = whole_file(path)?;
    let is_scalable = matches!(image::guess_format(&bytes), Ok(ImageFormat::Png | ImageFormat::Jpeg));
    // One that cannot be decoded here is left for the provider to judge.
    let scaled = is_scalable.then(|| scaled_down(&bytes).ok().flatten()).flatten();
    match scaled.unwrap_or(bytes) {
        bytes if bytes.len() <= 5 << 20 => scope.save_image(&bytes),
        _ => Err(io::Error::other("a picture of this kind may have 5 MB; scale it down first")),
    }
}

/// `None` if it is small enough as it is.
fn scaled_down(bytes: &[u8]) -> ImageResult<Option<Vec<u8>>> {
    let reader = || ImageReader::new(Cursor::new(bytes)).with_guessed_format();
    let mut header = reader()?.into_decoder()?;
    let (width, height) = header.dimensions();
    let side = width.max(height);
    if side <= LONGEST_SIDE && bytes.len() <= BYTE_LIMIT {
        return Ok(None);
    }
    let side = side.min(LONGEST_SIDE);
    let mut small = reader()?.decode()?.thumbnail(side, side);
    // A camera only notes which way up it was held, and the copy would lose that note.
    small.apply_orientation(header.orientation()?);
    let mut file = Cursor::new(Vec::new());
    small.write_to(&mut file, ImageFormat::Png)?;
    if file.get_ref().len() > BYTE_LIMIT {
        file = Cursor::new(Vec::new());
        DynamicImage::from(small.into_rgb8()).write_to(&mut file, ImageFormat::Jpeg)?;
    }
    Ok(Some(file.into_inner()))
}
