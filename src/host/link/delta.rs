//! Writes bytes as their difference from earlier ones. One poll's reply is mostly that of the last.

use foldhash::HashMap;

/// The shortest stretch that is worth copying.
const BLOCK: usize = 16;

/// Gives steps of three numbers each, with new bytes after the first: how many of those there are, how
/// far the copy that follows is from where it would be if nothing had moved, and its length.
pub fn encode(base: &[u8], new: &[u8]) -> Vec<u8> {
    let blocks: HashMap<&[u8], usize> =
        base.chunks_exact(BLOCK).zip((0..).step_by(BLOCK)).collect();
    let mut steps = Vec::new();
    // The ends of the last copy, in `new` and in `base`.
    let mut written = 0;
    let mut copied = 0;
    let mut at = 0;
    while !base.is_empty() && at + BLOCK <= new.len() {
        let unmoved = copied + (at - written);
        let length_from =
            |start: usize| common_length(base.get(start..).unwrap_or(&[]), &new[at..]);
        let found = blocks.get(&new[at..at + BLOCK]).copied().unwrap_or(unmoved);
        let start = if length_from(found) > length_from(unmoved) { found } else { unmoved };
        let length = length_from(start);
        if length < BLOCK {
            at += 1;
            continue;
        }
        push_step(&mut steps, &new[written..at], start.wrapping_sub(unmoved), length);
        at += length;
        written = at;
        copied = start + length;
    }
    push_step(&mut steps, &new[written..], 0, 0);
    steps
}

fn common_length(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

fn push_step(steps: &mut Vec<u8>, new: &[u8], shift: usize, length: usize) {
    steps.extend((new.len() as u32).to_le_bytes());
    steps.extend(new);
    steps.extend((shift as u32).to_le_bytes());
    steps.extend((length as u32).to_le_bytes());
}

/// Gives `None` for steps that are damaged, or that would make more than `most` bytes.
pub fn decode(base: &[u8], mut steps: &[u8], most: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut copied = 0_u32;
    while !steps.is_empty() {
        let count = take_number(&mut steps)?;
        let new = steps.split_off(..count as usize)?;
        let start = copied.wrapping_add(count).wrapping_add(take_number(&mut steps)?);
        let length = take_number(&mut steps)?;
        copied = start.checked_add(length)?;
        let copy = if length == 0 { &[] } else { base.get(start as usize..copied as usize)? };
        if bytes.len() + new.len() + copy.len() > most {
            return None;
        }
        bytes.extend(new);
        bytes.extend(copy);
    }
    Some(bytes)
}

fn take_number(steps: &mut &[u8]) -> Option<u32> {
    let (number, rest) = steps.split_first_chunk()?;
    *steps = rest;
    Some(u32::from_le_bytes(*number))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn queue(ids: impl Iterator<Item = u32>) -> Vec<u8> {
        let row = |id| format!("{id}|PENDING|gpu_p6|bob|run_{}|4 GPUs|Priority\n", id % 97);
        ids.map(row).collect::<String>().into_bytes()
    }

    #[test]
    fn rows_that_come_and_go_cost_little_more_than_themselves() {
        let before = queue(100_000..120_000);
        let after = queue((100_003..120_002).filter(|id| *id != 110_000));
        let steps = encode(&before, &after);
        assert!(steps.len() < 1000, "{}", steps.len());
        assert_eq!(decode(&before, &steps, usize::MAX), Some(after));
    }

    #[test]
    fn steps_cannot_make_more_than_the_limit() {
        let base = [7; 1000];
        let steps = encode(&base, &[7; 5000]);
        assert_eq!(decode(&base, &steps, 5000), Some(vec![7; 5000]));
        assert_eq!(decode(&base, &steps, 4999), None);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn any_bytes_come_back(base in "[ab]{0,300}", head in "[ab]{0,40}", cut in 0..300_usize) {
            let new = format!("{head}{}{head}{base}", &base[cut.min(base.len())..]).into_bytes();
            let steps = encode(base.as_bytes(), &new);
            prop_assert_eq!(decode(base.as_bytes(), &steps, usize::MAX), Some(new));
        }
    }
}
