//! Refuses work that cannot fit, where a failed allocation would abort the process.

use super::error::ensure;
use super::words::count;
use crate::Result;

/// Asks the allocator for `bytes` and hands them back untouched.
pub(crate) fn check_room(bytes: usize, what: &str, remedy: &str) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    let has_room = probe.try_reserve_exact(bytes).is_ok();
    // An allocation that nobody sees may be optimized away.
    std::hint::black_box(&probe);
    ensure!(
        has_room,
        Data,
        "there is not enough memory for {what}, which need about {} MB more; {remedy}",
        count(bytes >> 20)
    );
    Ok(())
}
