//! Whether one colour can be told from another.

pub type Colour = [u8; 3];

pub const WHITE: Colour = [255; 3];
pub const BLACK: Colour = [0; 3];

/// In the channel where they differ most.
pub fn distance(one: Colour, other: Colour) -> u8 {
    one.into_iter().zip(other).map(|(one, other)| one.abs_diff(other)).max().unwrap_or_default()
}

pub fn lightness([red, green, blue]: Colour) -> f64 {
    0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue)
}

pub fn is_dark(colour: Colour) -> bool {
    lightness(colour) < 90.0
}

/// The least distance at which ordinary text can be read. The eye parts dark shades less well than
/// light ones.
pub fn legible_distance(ground: Colour) -> u8 {
    if is_dark(ground) { 56 } else { 28 }
}

pub fn is_legible(ink: Colour, ground: Colour) -> bool {
    distance(ink, ground) >= legible_distance(ground)
}
