//! Runs a command in a pseudo-terminal, and reads its screen as a person would.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::sys::termios::LocalFlags;
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::eventually;

pub const ENTER: &str = "\r";
pub const ESCAPE: &str = "\x1b";

struct Seen {
    parser: vt100::Parser,
    raw: Vec<u8>,
    /// When each piece came, and how many bytes had come before it.
    arrivals: Vec<(usize, Instant)>,
}

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    seen: Arc<Mutex<Seen>>,
    arrived: Arc<Condvar>,
    reader: Option<JoinHandle<()>>,
}

impl Terminal {
    pub fn open(command: &Command) -> Self {
        Self::sized(command, 80, 24)
    }

    pub fn sized(command: &Command, cols: u16, rows: u16) -> Self {
        let pty =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        command
            .get_envs()
            .for_each(|(name, value)| value.into_iter().for_each(|value| builder.env(name, value)));
        let child = pty.slave.spawn_command(builder).unwrap();
        let seen = Arc::new(Mutex::new(Seen {
            parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            raw: Vec::new(),
            arrivals: Vec::new(),
        }));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), Arc::clone(&seen));
        let arrived = Arc::new(Condvar::new());
        let notify = Arc::clone(&arrived);
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 65_536];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let (now, mut seen) = (Instant::now(), shared.lock().unwrap());
                let before = seen.raw.len();
                seen.arrivals.push((before, now));
                seen.parser.process(&chunk[..length]);
                seen.raw.extend(&chunk[..length]);
                notify.notify_all();
            }
        });
        Self {
            keyboard: pty.master.take_writer().unwrap(),
            master: pty.master,
            child,
            seen,
            arrived,
            reader: Some(reader),
        }
    }

    pub fn screen(&self) -> String {
        let seen = self.seen.lock().unwrap();
        let screen = seen.parser.screen();
        screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n")
    }

    /// Every byte that the program has written.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().raw).into_owned()
    }

    /// How many bytes the program has written.
    pub fn written(&self) -> usize {
        self.seen.lock().unwrap().raw.len()
    }

    /// Waits for more than `written` bytes, and returns when the first of them came.
    pub fn output_after(&self, written: usize, limit: Duration) -> Option<Instant> {
        let is_silent = |seen: &mut Seen| seen.raw.len() <= written;
        let (seen, _) =
            self.arrived.wait_timeout_while(self.seen.lock().unwrap(), limit, is_silent).unwrap();
        let first = seen.arrivals.partition_point(|(before, _)| *before < written);
        seen.arrivals.get(first).map(|(_, time)| *time)
    }

    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        eventually(|| {
            let screen = self.screen();
            if holds(&screen) { Ok(screen) } else { Err(format!("{what}, on\n{screen}")) }
        })
    }

    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    pub fn wait_without(&self, text: &str) -> String {
        self.wait_until(&format!("no {text}"), |screen| !screen.contains(text))
    }

    /// Waits for one line to hold all the parts.
    pub fn wait_for_line(&self, parts: &[&str]) -> String {
        self.wait_until(&format!("{parts:?}"), |screen| {
            screen.lines().any(|line| parts.iter().all(|part| line.contains(part)))
        })
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Clicks on the first place where `text` shows.
    pub fn click(&mut self, text: &str) {
        let screen = self.wait_for(text);
        let (row, before) = screen
            .lines()
            .enumerate()
            .find_map(|(row, line)| Some((row + 1, line.split_once(text)?.0)))
            .unwrap();
        let column = before.chars().count() + 1;
        self.press(&format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m"));
    }

    /// The emulated screen keeps its size, so a small frame shows in its corner.
    pub fn resize(&self, cols: u16, rows: u16) {
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }

    /// Whether it is on the normal screen, with a cursor, no mouse reports and line editing.
    pub fn is_restored(&self) -> bool {
        let seen = self.seen.lock().unwrap();
        let screen = seen.parser.screen();
        let cooked = (LocalFlags::ICANON | LocalFlags::ECHO).bits();
        !screen.alternate_screen()
            && !screen.hide_cursor()
            && !screen.bracketed_paste()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && self.master.get_termios().unwrap().local_flags.bits() & cooked == cooked
    }

    /// Waits for the program to end, and for all that it wrote.
    pub fn exit_status(&mut self) -> u32 {
        let status = eventually(|| {
            self.child.try_wait().unwrap().ok_or_else(|| format!("the end, on\n{}", self.screen()))
        });
        self.reader.take().unwrap().join().unwrap();
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
        }
    }
}
