//! Text that many jobs have in common, such as a user or a partition. It is kept once for each
//! reading, and takes a pointer's room in a job.

pub use arcstr::ArcStr as Word;
use foldhash::HashSet;

#[derive(Debug, Default)]
pub struct Words(HashSet<Word>);

impl Words {
    pub fn share(&mut self, text: &str) -> Word {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let word = Word::from(text);
            self.0.insert(word.clone());
            word
        })
    }
}
