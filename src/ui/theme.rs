//! Colours and glyphs. Only the terminal's own palette is used, so light themes work, and
//! whatever a colour says is also said in text.

use std::collections::HashMap;

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

use crate::config::Role;
use crate::output::Abilities;
use crate::text::{ascii, is_unsafe};

pub const MUTED: Style = Style::new().add_modifier(Modifier::DIM);
pub const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
/// The title of a column.
pub const HEADING: Style = MUTED.add_modifier(Modifier::BOLD);

/// The colour of each role, and what the terminal can show.
#[derive(Debug, Clone)]
pub struct Theme {
    /// The user's own choices, in place of the defaults.
    colors: HashMap<Role, Color>,
    pub abilities: Abilities,
}

impl Theme {
    pub fn new(colors: HashMap<Role, Color>, abilities: Abilities) -> Self {
        Self { colors, abilities }
    }

    pub fn style(&self, role: Role) -> Style {
        Style::new().fg(self.colors.get(&role).copied().unwrap_or(default_color(role)))
    }

    pub fn bold(&self, role: Role) -> Style {
        self.style(role).patch(BOLD)
    }

    /// Returns the style for a resource of which `percent` is in use.
    pub fn load(&self, percent: u64) -> Style {
        self.style(match percent {
            0..70 => Role::Low,
            70..90 => Role::High,
            _ => Role::Full,
        })
    }

    pub fn selected(&self) -> Style {
        Style::reset()
            .patch(self.style(Role::Accent))
            .add_modifier(Modifier::REVERSED | Modifier::BOLD)
    }

    /// Brings a drawn frame within what the terminal can show. Doing it once, here, means that no
    /// pane can forget to.
    pub fn adapt(&self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            if !self.abilities.colour {
                cell.fg = Color::Reset;
                cell.bg = Color::Reset;
            }
            if cell.symbol().contains(is_unsafe) {
                cell.set_char('?');
            } else if !self.abilities.unicode && !cell.symbol().is_ascii() {
                cell.set_char(ascii(cell.symbol()));
            }
        }
    }
}

fn default_color(role: Role) -> Color {
    match role {
        Role::Accent => Color::Blue,
        Role::Running | Role::Low => Color::Green,
        Role::Waiting | Role::High => Color::Yellow,
        Role::Completed => Color::Cyan,
        Role::Failed | Role::Full => Color::Red,
        Role::Warning => Color::Magenta,
    }
}
