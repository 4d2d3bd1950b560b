//! The one table of keys, behind the key handler, the footer and the help.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::Page;
use super::table::cursor::Motion;
use super::view::View;
use crate::model::action::Verb;
use crate::session::viewing::Viewer;

/// What a key stands for. What it then does depends on what is on screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Right,
    Left,
    Open,
    Search,
    Back,
    NextSort,
    ReverseSort,
    ToggleEveryone,
    SwitchPane,
    Hosts,
    Show(View),
    NextView,
    PreviousView,
    More,
    Less,
    Log,
    Chart,
    Metric,
    Usage,
    RetryAlike,
    New,
    Mark,
    MarkAll,
    Act(Verb),
    Edit,
    Fix,
    Shell,
    Copy,
    CopyPath,
    OpenLog(Viewer),
    FoldPartitions,
    Axes,
    OtherStream,
    Wrap,
    Follow,
    NextMatch,
    PreviousMatch,
    Refresh,
    Repaint,
    Help,
    Suspend,
    Quit,
    Interrupt,
}

/// A key, as a binding names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Key {
    Plain(KeyCode),
    Control(char),
    /// A letter while a log is open. It takes the place of that letter's usual meaning.
    InLog(char),
}

/// An action, with the keys that stand for it and its line in the help.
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
    use KeyCode::{BackTab, Down, End, Enter, Esc, Home, PageDown, PageUp, Tab, Up};
    &[
        bind(&[Plain(Up), letter('k')], Move(Motion::Rows(-1)), "↑ ↓ k j",
            "move; also PgUp PgDn g G"),
        bind(&[Plain(Down), letter('j')], Move(Motion::Rows(1)), "", ""),
        bind(&[Plain(PageUp), Control('b')], Move(Motion::Pages(-1)), "", ""),
        bind(&[Plain(PageDown), Control('f')], Move(Motion::Pages(1)), "", ""),
        bind(&[Plain(Home), letter('g')], Move(Motion::To(0)), "", ""),
        bind(&[Plain(End), letter('G')], Move(Motion::To(usize::MAX)), "", ""),
        bind(&[Plain(Tab)], NextView, "Tab 1-8", "switch views"),
        bind(&[Plain(BackTab)], PreviousView, "", ""),
        bind(&[letter('1')], Show(View::Overview), "", ""),
        bind(&[letter('2')], Show(View::Nodes), "", ""),
        bind(&[letter('3')], Show(View::History), "", ""),
        bind(&[letter('4')], Show(View::Runs), "", ""),
        bind(&[letter('5')], Show(View::Users), "", ""),
        bind(&[letter('6')], Show(View::Free), "", ""),
        bind(&[letter('7')], Show(View::Timeline), "", ""),
        bind(&[letter('8')], Show(View::Limits), "", ""),
        bind(&[Plain(Enter)], Open, "Enter", "detail; unfold an array"),
        bind(&[Plain(KeyCode::Right)], Right, "→ ←", "unfold, fold; pan a log"),
        bind(&[Plain(KeyCode::Left)], Left, "", ""),
        bind(&[letter('/')], Search, "/", "filter; search a log"),
        bind(&[Plain(Esc)], Back, "Esc", "back; clear marks, filter"),
        bind(&[letter('s')], NextSort, "s", "sort by the next column"),
        bind(&[letter('S')], ReverseSort, "S", "reverse the order"),
        bind(&[letter('a')], ToggleEveryone, "a", "my jobs, or everyone's"),
        bind(&[letter('p')], SwitchPane, "p", "to the next panel"),
        bind(&[letter('P')], FoldPartitions, "P", "fold the partitions"),
        bind(&[letter('+'), letter('=')], More, "+ -", "zoom; days; GPUs"),
        bind(&[letter('-')], Less, "", ""),
        bind(&[letter('y')], Copy, "y", "copy the job's id"),
        bind(&[letter('H')], Hosts, "H", "one cluster, or all"),
        bind(&[letter('r')], Refresh, "r", "refresh now; log in again"),
        bind(&[Control('l')], Repaint, "Ctrl-L", "repaint the screen"),
        bind(&[Control('z')], Suspend, "Ctrl-Z", "suspend"),
        bind(&[letter('n')], New, "n", "launch a sweep, a pipeline"),
        bind(&[letter(' ')], Mark, "Space", "mark a job"),
        bind(&[letter('*'), Control('a')], MarkAll, "*", "mark all that are listed"),
        bind(&[letter('x')], Act(Verb::Cancel), "x", "cancel"),
        bind(&[letter('h')], Act(Verb::Hold), "h", "hold"),
        bind(&[letter('u')], Act(Verb::Release), "u", "release"),
        bind(&[letter('E')], Edit, "E", "edit a job that waits"),
        bind(&[letter('F')], Fix, "F", "take the fix in its detail"),
        bind(&[letter('R')], Act(Verb::Requeue), "R", "requeue, or run again"),
        bind(&[letter('C')], RetryAlike, "C", "run: retry the same cause"),
        bind(&[letter('m')], Metric, "m", "run, chart: next metric"),
        bind(&[letter('v')], Axes, "v", "run: other axes, or a list"),
        bind(&[letter('c')], Chart, "c", "chart a job, or the marked"),
        bind(&[letter('t')], Usage, "t", "CPU, memory and GPU use"),
        bind(&[letter('!')], Shell, "!", "open a shell in the job"),
        bind(&[letter('l')], Log, "l", "read the log"),
        bind(&[letter('o')], OpenLog(Viewer::Pager), "o O", "log: in $PAGER, $EDITOR"),
        bind(&[letter('O')], OpenLog(Viewer::Editor), "", ""),
        bind(&[letter('Y')], CopyPath, "Y", "log: copy its path"),
        bind(&[letter('e')], OtherStream, "e", "log: stderr or stdout"),
        bind(&[letter('w')], Wrap, "w", "log: wrap long lines"),
        bind(&[letter('f')], Follow, "f", "log: follow its end"),
        bind(&[Key::InLog('n')], NextMatch, "n N", "log: next, previous match"),
        bind(&[letter('N')], PreviousMatch, "", ""),
        bind(&[letter('?')], Help, "?", "this help"),
        bind(&[letter('q')], Quit, "q", "close, or quit; Ctrl-C quits"),
        bind(&[Control('c')], Interrupt, "", ""),
    ]
};

/// Returns what the key stands for, given the page that is open.
pub fn action(event: &KeyEvent, page: Option<&Page>) -> Option<Action> {
    let key = match event.code {
        KeyCode::Char(c) if event.modifiers.contains(KeyModifiers::CONTROL) => Key::Control(c),
        code => Key::Plain(code),
    };
    if let Some(Page::Log(_)) = page
        && let Key::Plain(KeyCode::Char(c)) = key
        && let Some(action) = bound_to(Key::InLog(c))
    {
        return Some(action);
    }
    bound_to(key)
}

fn bound_to(key: Key) -> Option<Action> {
    BINDINGS.iter().find(|binding| binding.keys.contains(&key)).map(|binding| binding.action)
}

/// Returns the keys of an action, as the help and the footer show them.
pub fn label(action: Action) -> &'static str {
    BINDINGS.iter().find(|binding| binding.action == action).map_or("", |binding| binding.label)
}

/// Says what the keys of an action are for, where they have nothing to do.
pub fn misplaced(action: Action) -> String {
    // A binding with no label of its own is covered by the nearest one above it.
    let mut from_own = BINDINGS.iter().rev().skip_while(|binding| binding.action != action);
    match from_own.find(|binding| !binding.label.is_empty()) {
        Some(Binding { label, help, .. }) => format!("{label} ({help}) does not apply here"),
        None => "that key does not apply here".into(),
    }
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
