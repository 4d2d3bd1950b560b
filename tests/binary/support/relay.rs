//! A TCP relay on loopback that stands for the network: it can delay, freeze and cut, and it counts.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

#[derive(Default)]
struct State {
    delay: Duration,
    is_frozen: AtomicBool,
    is_down: AtomicBool,
    bytes: AtomicU64,
    streams: Mutex<Vec<TcpStream>>,
}

pub struct Relay {
    pub port: u16,
    state: Arc<State>,
}

impl Relay {
    /// `delay` is added each way.
    pub fn to(target: u16, delay: Duration) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::new(State { delay, ..State::default() }),
        };
        let state = Arc::clone(&relay.state);
        thread::spawn(move || {
            for near in listener.incoming().flatten().filter(|_| !state.is_down.load(SeqCst)) {
                let Ok(far) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    to.set_nodelay(true).unwrap();
                    state.streams.lock().unwrap().push(from.try_clone().unwrap());
                    pump(from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&state));
                }
            }
        });
        relay
    }

    /// Closes every connection, and takes no more until `mend`.
    pub fn cut(&self) {
        self.state.is_down.store(true, SeqCst);
        for stream in self.state.streams.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Holds everything back until `mend`, with no sign to either side.
    pub fn freeze(&self) {
        self.state.is_frozen.store(true, SeqCst);
    }

    pub fn mend(&self) {
        self.state.is_down.store(false, SeqCst);
        self.state.is_frozen.store(false, SeqCst);
    }

    /// Both ways together.
    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn bytes(&self) -> u64 {
        self.state.bytes.load(SeqCst)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.mend();
        self.cut();
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, state: Arc<State>) {
    let (sender, pieces) = mpsc::channel::<(Instant, Vec<u8>)>();
    let delay = state.delay;
    thread::spawn(move || {
        let mut piece = [0; 65_536];
        while let Ok(length @ 1..) = from.read(&mut piece) {
            let _ = sender.send((Instant::now() + delay, piece[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, piece) in pieces {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            while state.is_frozen.load(SeqCst) {
                thread::sleep(Duration::from_millis(20));
            }
            state.bytes.fetch_add(piece.len() as u64, SeqCst);
            let _ = to.write_all(&piece);
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
