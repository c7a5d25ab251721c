//! Compares two sequences that may each hold gaps: characters and `*`, or path names and `**`.

/// Whether some sequence matches both `left` and `right`.
///
/// Each side comes with a test for gaps, and a gap stands for any run of items. Other items pair up where `compare`
/// allows. The time taken is proportional to the product of the two lengths.
pub fn can_align<L, R>(
    (left, left_gap): (&[L], impl Fn(&L) -> bool),
    (right, right_gap): (&[R], impl Fn(&R) -> bool),
    compare: impl Fn(&L, &R) -> bool,
) -> bool {
    // `reached[i]`: the first `i` items of `left` align with the part of `right` seen so far.
    let mut reached = vec![false; left.len() + 1];
    let mut next = reached.clone();
    reached[0] = true;
    for index in 0..=right.len() {
        let theirs = right.get(index);
        let their_gap = theirs.is_some_and(&right_gap);
        next.fill(false);
        for position in 0..=left.len() {
            if !reached[position] {
                continue;
            }
            let ours = left.get(position);
            if their_gap || ours.is_some_and(&left_gap) {
                next[position] = true;
                if ours.is_some() {
                    reached[position + 1] = true;
                }
            } else if ours.zip(theirs).is_some_and(|(ours, theirs)| compare(ours, theirs)) {
                next[position + 1] = true;
            }
        }
        if theirs.is_some() {
            std::mem::swap(&mut reached, &mut next);
            if !reached.contains(&true) {
                return false;
            }
        }
    }
    reached[left.len()]
}
