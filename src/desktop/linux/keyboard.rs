//! Typing through XTEST, exactly, whatever the layout. A character that the layout lacks is put on a
//! spare key for the moment.

use super::screen::{Outcome, Screen};
use crate::desktop::keys::{Chord, Key};
use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;
use x11rb::connection::Connection;
use x11rb::protocol::xkb::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{ConnectionExt as _, KEY_PRESS_EVENT, KEY_RELEASE_EVENT, ModMask};
use xkeysym::{Keysym, key};

/// Applications read a new mapping some time after it is made, and keys some time after they are sent.
const BEFORE_USE: Duration = Duration::from_millis(150);
const AFTER_USE: Duration = Duration::from_millis(300);

pub fn keysym(key: Key) -> u32 {
    match key {
        Key::Char('\n') | Key::Enter => key::Return,
        Key::Char('\t') | Key::Tab => key::Tab,
        Key::Char(letter @ (' '..='~' | '\u{a0}'..='\u{ff}')) => letter.into(),
        // The older names of other scripts' letters are not known to every toolkit; these are.
        Key::Char(letter) => 0x0100_0000 + u32::from(letter),
        Key::Function(n) => key::F1 + u32::from(n) - 1,
        Key::Ctrl => key::Control_L,
        Key::Shift => key::Shift_L,
        Key::Alt => key::Alt_L,
        Key::Super => key::Super_L,
        Key::Escape => key::Escape,
        Key::Backspace => key::BackSpace,
        Key::Delete => key::Delete,
        Key::Insert => key::Insert,
        Key::Home => key::Home,
        Key::End => key::End,
        Key::PageUp => key::Page_Up,
        Key::PageDown => key::Page_Down,
        Key::Up => key::Up,
        Key::Down => key::Down,
        Key::Left => key::Left,
        Key::Right => key::Right,
        Key::Menu => key::Menu,
    }
}

/// The first group of the keyboard's layout.
pub struct Layout {
    /// Each symbol's key, and whether it needs Shift.
    pub keys: HashMap<u32, (u8, bool)>,
    spare: Vec<u8>,
}

impl Layout {
    pub fn read(x: &impl Connection) -> Outcome<Self> {
        let (first, last) = (x.setup().min_keycode, x.setup().max_keycode);
        let mapping = x.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let rows =
            || (first..=last).zip(mapping.keysyms.chunks(usize::from(mapping.keysyms_per_keycode).max(1)));
        let mut keys = HashMap::new();
        for shifted in [false, true] {
            for (code, symbols) in rows() {
                let symbol = symbols.get(usize::from(shifted)).copied().unwrap_or(0);
                let letter = Keysym::new(symbol).key_char().filter(|_| (0x100..0xfd00).contains(&symbol));
                keys.entry(letter.map_or(symbol, |letter| keysym(Key::Char(letter))))
                    .or_insert((code, shifted));
            }
        }
        // Chromium drops key 8, which has no hardware code.
        let spare = rows().filter(|(code, symbols)| *code > 8 && symbols.iter().all(|symbol| *symbol == 0));
        Ok(Self { keys, spare: spare.map(|(code, _)| code).collect() })
    }
}

impl Screen {
    /// Presses each chord in turn, for as long as `go_on` allows.
    pub fn press(&self, chords: &[Chord], delay: Duration, go_on: impl Fn() -> Outcome<()>) -> Outcome<()> {
        let keyboard = xkb::ID::USE_CORE_KBD.into();
        self.x.xkb_use_extension(1, 0)?.reply()?;
        let state = self.x.xkb_get_state(keyboard)?.reply()?;
        let none = ModMask::from(0u16);
        let set_locks = |mods, group| -> Outcome<()> {
            Ok(self
                .x
                .xkb_latch_lock_state(keyboard, ModMask::LOCK, mods, true, group, none, false, 0)?
                .check()?)
        };
        // Caps Lock and a second group would change what the keys mean.
        set_locks(none, xkb::Group::M1)?;
        let pressed = self.press_unlocked(chords, delay, go_on);
        pressed.and(set_locks(state.locked_mods & ModMask::LOCK, state.locked_group))
    }

    fn press_unlocked(
        &self,
        mut chords: &[Chord],
        delay: Duration,
        go_on: impl Fn() -> Outcome<()>,
    ) -> Outcome<()> {
        // The server takes up the layout of XTEST's own keyboard only with that keyboard's first event.
        self.fake(KEY_RELEASE_EVENT, self.x.setup().min_keycode, (0, 0))?;
        let layout = Layout::read(&self.x)?;
        while !chords.is_empty() {
            let mut lent: HashMap<u32, u8> = HashMap::new();
            let mut spare = layout.spare.iter();
            let fits = |chord: &&Chord| {
                chord.iter().map(|key| keysym(*key)).all(|symbol| {
                    layout.keys.contains_key(&symbol)
                        || lent.contains_key(&symbol)
                        || spare.next().map(|code| lent.insert(symbol, *code)).is_some()
                })
            };
            let batch;
            (batch, chords) = chords.split_at(chords.iter().take_while(fits).count());
            if batch.is_empty() {
                return Err("the keyboard has no spare key for a character that its layout lacks".into());
            }
            let pressed = self.remap(&lent, true).and_then(|()| {
                batch.iter().try_for_each(|chord| {
                    go_on()?;
                    self.chord(chord, &layout, &lent)?;
                    sleep(delay);
                    Ok(())
                })
            });
            pressed.and(self.remap(&lent, false))?;
        }
        Ok(())
    }

    fn remap(&self, lent: &HashMap<u32, u8>, lend: bool) -> Outcome<()> {
        let pause = |time| sleep(if lent.is_empty() { Duration::ZERO } else { time });
        pause(if lend { Duration::ZERO } else { AFTER_USE });
        for (symbol, code) in lent {
            // On both levels, or X would take a capital for the shifted form of a small letter.
            self.x.change_keyboard_mapping(1, *code, 2, &[if lend { *symbol } else { 0 }; 2])?.check()?;
        }
        pause(if lend { BEFORE_USE } else { Duration::ZERO });
        // A window manager reloads its bindings for each key that changed, and holds clicks back meanwhile.
        if !lend && !lent.is_empty() {
            self.await_manager()?;
        }
        Ok(())
    }

    fn chord(&self, chord: &Chord, layout: &Layout, lent: &HashMap<u32, u8>) -> Outcome<()> {
        let shift = layout.keys.get(&key::Shift_L).map(|(code, _)| *code);
        let mut codes = Vec::new();
        for symbol in chord.iter().map(|key| keysym(*key)) {
            let (code, shifted) = layout.keys.get(&symbol).copied().unwrap_or_else(|| (lent[&symbol], false));
            codes.extend(shift.filter(|shift| shifted && !codes.contains(shift)));
            codes.push(code);
        }
        let down = codes.iter().try_for_each(|code| self.fake(KEY_PRESS_EVENT, *code, (0, 0)));
        down.and(codes.iter().rev().try_for_each(|code| self.fake(KEY_RELEASE_EVENT, *code, (0, 0))))
    }
}
