//! Text that many jobs have in common, such as a user or a partition. It is kept once for each
//! reading, and takes a pointer's room in a job.

pub use arcstr::ArcStr as Interned;
use foldhash::HashSet;

/// The distinct texts of one reading.
#[derive(Debug, Default)]
pub struct Interner(HashSet<Interned>);

impl Interner {
    /// The one copy of this text, which is made the first time that it is asked for.
    pub fn share(&mut self, text: &str) -> Interned {
        if let Some(known) = self.0.get(text) {
            return known.clone();
        }
        let new = Interned::from(text);
        self.0.insert(new.clone());
        new
    }
}
