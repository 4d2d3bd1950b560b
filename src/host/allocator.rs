//! Has the C library give large readings back to the system when they are dropped. By default it keeps
//! blocks of up to 32 MiB for each thread, which for 100,000 jobs is a third of the memory in use.

#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "the allocator has no safe interface")]
pub fn tune() {
    use nix::libc::{M_ARENA_MAX, M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, mallopt};
    // What sorting a list needs stays below both sizes, so a key does not wait for fresh pages.
    for (setting, value) in
        [(M_ARENA_MAX, 1), (M_MMAP_THRESHOLD, 3 << 20), (M_TRIM_THRESHOLD, 8 << 20)]
    {
        // SAFETY: it takes two numbers, and is called before any other thread exists.
        unsafe { mallopt(setting, value) };
    }
}

#[cfg(not(target_env = "gnu"))]
pub fn tune() {}
