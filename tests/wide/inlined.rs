// Busy in a method that is inlined into `outer`.

struct Cart(u32);

impl Cart {
    #[inline(always)]
    fn inner(&mut self) {
        for round in 0..1_000_000 {
            self.0 = self.0.wrapping_mul(31).wrapping_add(self.0 >> 7) ^ round;
        }
    }
}

#[inline(never)]
fn outer(cart: &mut Cart) {
    cart.inner();
}

fn main() {
    println!("ready");
    let mut cart = Cart(1);
    loop {
        outer(&mut cart);
        unsafe { std::ptr::read_volatile(&cart.0) };
    }
}
