//! Finds the name that a mistyped one may have meant.

/// The distinct candidates, most like `wanted` first.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut distinct: Vec<&str> = candidates.into_iter().collect();
    distinct.sort_unstable();
    distinct.dedup();
    let mut scored: Vec<(f64, &str)> =
        distinct.into_iter().map(|candidate| (likeness(wanted, candidate), candidate)).collect();
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// ` (did you mean "x"?)` with the nearest candidate, or nothing if none is alike.
pub fn did_you_mean<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    match nearest_alike(wanted, candidates) {
        Some(best) => format!(" (did you mean {best:?}?)"),
        None => String::new(),
    }
}

/// The nearest candidate, if it is like enough to have been meant.
pub fn nearest_alike<'a>(
    wanted: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const ALIKE: f64 = 0.65;
    nearest(wanted, candidates).first().copied().filter(|best| likeness(wanted, best) >= ALIKE)
}

/// From 0, for nothing in common, to 1.
fn likeness(left: &str, right: &str) -> f64 {
    strsim::jaro_winkler(&left.to_lowercase(), &right.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_name_comes_first() {
        assert_eq!(nearest("imagnet", ["bert", "Imagenet_r50", "bert"]), ["Imagenet_r50", "bert"]);
    }
}
