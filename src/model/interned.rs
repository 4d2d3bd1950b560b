//! Text that many jobs have in common, such as a user or a partition. It is kept once for each
//! reading, and takes a pointer's room in a job.

pub use arcstr::ArcStr as Interned;
use foldhash::HashSet;

#[derive(Debug, Default)]
pub struct Interner(HashSet<Interned>);

impl Interner {
    pub fn share(&mut self, text: &str) -> Interned {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let word = Interned::from(text);
            self.0.insert(word.clone());
            word
        })
    }
}
