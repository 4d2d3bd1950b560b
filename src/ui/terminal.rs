//! Takes over the terminal, and gives it back however the program ends.

use std::future::poll_fn;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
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

use super::app::App;
use super::draw;
use crate::config::Config;

/// The alternate screen, and pasted text that arrives as text instead of as keys.
const ENTER: &str = "\x1b[?1049h\x1b[?2004h";
/// Clicks and the wheel. crossterm's own switch also reports every movement, each a redraw.
const MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
const LEAVE: &str = "\x1b[?1006l\x1b[?1000l\x1b[?2004l\x1b[0m\x1b[?1049l\x1b[?25h";

/// Whether the terminal is ours. The panic hook has no other way to know.
static TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    /// Never dropped: on a terminal that has gone, ratatui's `Drop` would panic while complaining.
    terminal: std::mem::ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    /// `None` while another program reads the keyboard.
    events: Option<EventStream>,
    mouse: bool,
    /// The last frame that was written, with its cursor.
    shown: Option<(Buffer, Option<Position>)>,
}

impl Screen {
    pub fn open(config: &Config) -> Result<Self> {
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report_panic(panic);
        }));
        let open = || {
            let terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
                32 << 10,
                io::stdout(),
            )))?;
            enable_raw_mode()?;
            let mut screen = Self {
                terminal: std::mem::ManuallyDrop::new(terminal),
                events: None,
                mouse: config.mouse,
                shown: None,
            };
            screen.resume()?;
            io::Result::Ok(screen)
        };
        open().context("cannot open the dashboard on this terminal; try --plain")
    }

    /// Writes nothing at all if the screen would look the same.
    pub fn draw(&mut self, app: &mut App) -> io::Result<()> {
        // A terminal that has closed sends no signal to a process that has left its session.
        if !io::stdout().is_terminal() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let mut buffer = Buffer::empty(self.terminal.size()?.into());
        let cursor = draw::frame(&mut buffer, app);
        if self.shown.as_ref().is_some_and(|shown| (&shown.0, shown.1) == (&buffer, cursor)) {
            return Ok(());
        }
        let drawn = self.terminal.draw(|frame| {
            // Otherwise it has just been resized, and another frame follows.
            if frame.area() == buffer.area {
                frame.buffer_mut().content.clone_from(&buffer.content);
            }
            cursor.inspect(|&position| frame.set_cursor_position(position));
        })?;
        self.shown = (drawn.area == buffer.area).then_some((buffer, cursor));
        Ok(())
    }

    pub async fn next_event(&mut self) -> io::Result<Event> {
        let event = poll_fn(|context| {
            Pin::new(self.events.get_or_insert_with(EventStream::new)).poll_next(context)
        })
        .await;
        event.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }

    /// The next event, if one has already arrived.
    pub async fn waiting_event(&mut self) -> Option<io::Result<Event>> {
        poll_fn(|context| {
            match Pin::new(self.events.get_or_insert_with(EventStream::new)).poll_next(context) {
                Poll::Pending => Poll::Ready(None),
                ready => ready,
            }
        })
        .await
    }

    /// Gives the terminal back until `resume`.
    pub fn release(&mut self) {
        self.events = None;
        restore();
    }

    /// Stops the whole foreground job, as Ctrl-Z does outside raw mode, and returns once it is continued.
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
            send(if self.mouse { MOUSE } else { "" })?;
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

fn restore() {
    if TAKEN.swap(false, SeqCst) {
        let _ = send(LEAVE);
    }
    let _ = disable_raw_mode();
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
