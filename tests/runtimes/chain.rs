//! Busy in outer, middle and inner.
#[inline(never)]
fn inner(mut x: u32) -> u32 {
    for i in 0..2000 {
        x = x.wrapping_mul(31).wrapping_add(x >> 7).wrapping_add(i);
    }
    x
}

#[inline(never)]
fn middle(x: u32) -> u32 {
    inner(x).wrapping_add(1)
}

#[inline(never)]
fn outer(x: u32) -> u32 {
    middle(x).wrapping_add(2)
}

fn main() {
    println!("ready");
    let mut x = std::process::id();
    loop {
        x = outer(x);
        unsafe { std::ptr::read_volatile(&x) };
    }
}
