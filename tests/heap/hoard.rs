//! Keeps what it builds, through Rust's default allocator.

extern "C" {
    fn prctl(option: i32, value: i64) -> i32;
}

#[inline(never)]
fn remember(kept: &mut std::collections::LinkedList<Vec<u8>>) {
    kept.push_back(vec![1; 1000]);
}

fn main() {
    const PR_SET_PTRACER: i32 = 0x59616d61;
    unsafe { prctl(PR_SET_PTRACER, -1) };
    println!("ready");
    let mut kept = Default::default();
    loop {
        remember(&mut kept);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
