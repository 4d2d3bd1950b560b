//! Takes over the terminal, and gives it back however the program ends.

use std::future::poll_fn;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use crossterm::event::{Event, EventStream};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use futures_core::Stream;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::getpgrp;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Position;

use super::board::Board;
use super::draw;
use crate::config::Config;
use crate::host::debug_log::OrLog;

/// The alternate screen, and pasted text that arrives as text instead of as keys.
const ENTER: &str = "\x1b[?1049h\x1b[?2004h";
/// Clicks and the wheel. crossterm's own switch also reports every movement, each a redraw.
const MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
/// Undoes both of those, and shows the cursor again.
const LEAVE: &str = "\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";

/// Room for a frame, so that it reaches the terminal in few writes.
const OUTPUT_BUFFER_BYTES: usize = 32 << 10;

/// Whether the terminal is ours. The panic hook has no other way to know.
static TAKEN: AtomicBool = AtomicBool::new(false);

/// The terminal, while the dashboard has it. Dropping this gives it back.
pub struct Screen {
    /// Never dropped: on a terminal that has gone, ratatui's `Drop` would panic while complaining.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    /// `None` while another program reads the keyboard.
    events: Option<EventStream>,
    mouse: bool,
    /// The last frame that was written, unless the terminal may no longer show it.
    shown: Option<Picture>,
}

/// All that one frame puts on the screen.
#[derive(PartialEq)]
struct Picture {
    buffer: Buffer,
    cursor: Option<Position>,
}

impl Screen {
    /// Takes over the terminal. A panic gives it back first, so that its message can be read.
    pub fn open(config: &Config) -> Result<Self> {
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report_panic(panic);
        }));
        Self::take_over(config).context("cannot open the dashboard on this terminal; try --plain")
    }

    fn take_over(config: &Config) -> io::Result<Self> {
        let output = BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, io::stdout());
        let terminal = Terminal::new(CrosstermBackend::new(output))?;
        enable_raw_mode()?;
        let mut screen = Self {
            terminal: ManuallyDrop::new(terminal),
            events: None,
            mouse: config.mouse,
            shown: None,
        };
        screen.resume()?;
        Ok(screen)
    }

    /// Draws a frame. It writes nothing at all if the screen would look the same.
    pub fn draw(&mut self, board: &mut Board) -> io::Result<()> {
        // A terminal that has closed sends no signal to a process that has left its session.
        if !io::stdout().is_terminal() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let mut buffer = Buffer::empty(self.terminal.size()?.into());
        let cursor = draw::board(&mut buffer, board);
        let picture = Picture { buffer, cursor };
        if self.shown.as_ref() == Some(&picture) {
            return Ok(());
        }
        self.write(picture)
    }

    fn write(&mut self, picture: Picture) -> io::Result<()> {
        let area = picture.buffer.area;
        let drawn = self.terminal.draw(|frame| {
            // If the sizes differ, the terminal has just been resized, and another frame follows.
            if frame.area() == area {
                frame.buffer_mut().content.clone_from(&picture.buffer.content);
            }
            if let Some(position) = picture.cursor {
                frame.set_cursor_position(position);
            }
        })?;
        self.shown = if drawn.area == area { Some(picture) } else { None };
        Ok(())
    }

    /// Waits for a key, a click, pasted text or a new size.
    pub async fn next_event(&mut self) -> io::Result<Event> {
        let event = poll_fn(|context| self.events().poll_next(context)).await;
        event.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }

    /// Returns the next event, if one has already arrived.
    pub async fn waiting_event(&mut self) -> Option<io::Result<Event>> {
        poll_fn(|context| match self.events().poll_next(context) {
            Poll::Pending => Poll::Ready(None),
            ready => ready,
        })
        .await
    }

    /// Returns the stream of events, and starts reading the keyboard if that had stopped.
    fn events(&mut self) -> Pin<&mut EventStream> {
        Pin::new(self.events.get_or_insert_with(EventStream::new))
    }

    /// Gives the terminal back until `resume`.
    pub fn release(&mut self) {
        self.events = None;
        restore();
    }

    /// Stops the whole foreground job, as Ctrl-Z does outside raw mode, and returns once it is
    /// continued.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        killpg(getpgrp(), Signal::SIGTSTP)?;
        self.resume()
    }

    /// Sets the terminal up again and repaints it, whatever another program did to it.
    pub fn resume(&mut self) -> io::Result<()> {
        disable_raw_mode()?;
        enable_raw_mode()?;
        if !TAKEN.swap(true, SeqCst) {
            send(ENTER)?;
            if self.mouse {
                send(MOUSE)?;
            }
        }
        self.shown = None;
        // Unlike `clear`, this does not wait for the terminal to report its cursor.
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())
    }

    /// Asks the terminal to copy the text (OSC 52), which also works over SSH.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        send(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text)))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn send(sequence: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(sequence.as_bytes())?;
    stdout.flush()
}

/// Puts the terminal back as it was. That fails if it has closed, and then it does not matter.
fn restore() {
    if TAKEN.swap(false, SeqCst) {
        send(LEAVE).or_log("leave the dashboard's screen");
    }
    disable_raw_mode().or_log("take the terminal out of raw mode");
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use nix::sys::termios::LocalFlags;
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// The test runs itself again inside a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_is_reported_on_a_restored_terminal() {
        const INSIDE: &str = "SLURMTOP_TEST_INSIDE_TERMINAL";
        if std::env::var_os(INSIDE).is_some() {
            let _screen = Screen::open(&Config::default()).unwrap();
            panic!("provoked");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_is_reported_on_a_restored_terminal"]);
        command.env(INSIDE, "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut output = Vec::new();
        let _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut output);
        assert!(!child.wait().unwrap().success());
        let output = String::from_utf8_lossy(&output);
        let position =
            |text| output.find(text).unwrap_or_else(|| panic!("no {text:?} in {output:?}"));
        assert!(position(ENTER) < position(LEAVE) && position(LEAVE) < position("provoked"));
        assert_ne!(
            pty.master.get_termios().unwrap().local_flags.bits() & LocalFlags::ICANON.bits(),
            0
        );
    }
}
