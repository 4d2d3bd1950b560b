//! The one table of keys, behind the key handler, the footer and the help.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::cursor::Motion;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Open,
    Unfold,
    Fold,
    Search,
    Back,
    NextSort,
    ReverseSort,
    ToggleEveryone,
    SwitchPane,
    Copy,
    Refresh,
    Repaint,
    Help,
    Suspend,
    Quit,
    Interrupt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Key {
    Plain(KeyCode),
    Control(char),
}

pub struct Binding {
    keys: &'static [Key],
    pub action: Action,
    /// The keys as the help shows them. A binding without one is covered by its neighbour's.
    pub label: &'static str,
    pub help: &'static str,
}

const fn letter(c: char) -> Key {
    Key::Plain(KeyCode::Char(c))
}

const fn bind(
    keys: &'static [Key],
    action: Action,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, action, label, help }
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use Action::*;
    use Key::{Control, Plain};
    use KeyCode::{Down, End, Enter, Esc, Home, Left, PageDown, PageUp, Right, Up};
    &[
        bind(&[Plain(Up), letter('k')], Move(Motion::Rows(-1)), "↑ ↓ k j", "move"),
        bind(&[Plain(Down), letter('j')], Move(Motion::Rows(1)), "", ""),
        bind(&[Plain(PageUp), Control('b')], Move(Motion::Pages(-1)), "PgUp PgDn", "move a page"),
        bind(&[Plain(PageDown), Control('f')], Move(Motion::Pages(1)), "", ""),
        bind(&[Plain(Home), letter('g')], Move(Motion::To(0)), "g G", "first, last"),
        bind(&[Plain(End), letter('G')], Move(Motion::To(usize::MAX)), "", ""),
        bind(&[Plain(Enter)], Open, "Enter", "open an array or partition"),
        bind(&[Plain(Right)], Unfold, "→ ←", "unfold, fold an array"),
        bind(&[Plain(Left)], Fold, "", ""),
        bind(&[letter('/')], Search, "/", "filter the jobs"),
        bind(&[Plain(Esc)], Back, "Esc", "go back, clear the filter"),
        bind(&[letter('s')], NextSort, "s", "sort by the next column"),
        bind(&[letter('S')], ReverseSort, "S", "reverse the order"),
        bind(&[letter('a')], ToggleEveryone, "a", "my jobs, or everyone's"),
        bind(&[letter('p')], SwitchPane, "p", "to the partitions, and back"),
        bind(&[letter('y')], Copy, "y", "copy the job's id"),
        bind(&[letter('r')], Refresh, "r", "refresh now"),
        bind(&[Control('l')], Repaint, "Ctrl-L", "repaint the screen"),
        bind(&[Control('z')], Suspend, "Ctrl-Z", "suspend"),
        bind(&[letter('?')], Help, "?", "this help"),
        bind(&[letter('q')], Quit, "q", "quit; the jobs go on"),
        bind(&[Control('c')], Interrupt, "Ctrl-C", "quit, from anywhere"),
    ]
};

pub fn action(event: &KeyEvent) -> Option<Action> {
    let key = match event.code {
        KeyCode::Char(c) if event.modifiers.contains(KeyModifiers::CONTROL) => Key::Control(c),
        code => Key::Plain(code),
    };
    BINDINGS.iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
}

pub fn label(action: Action) -> &'static str {
    BINDINGS.iter().find(|binding| binding.action == action).map_or("", |binding| binding.label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings() {
        let keys: Vec<&Key> = BINDINGS.iter().flat_map(|binding| binding.keys).collect();
        assert!(keys.iter().enumerate().all(|(index, key)| !keys[..index].contains(key)));
    }
}
