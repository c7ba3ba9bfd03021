// Spins for ever in a method that is inlined into a function of a module.
mod shop {
    pub struct Till(pub u64);

    impl Till {
        #[inline(always)]
        fn ring(&mut self) {
            while self.0 % 100_000 != 0 {
                self.0 = unsafe { std::ptr::read_volatile(&self.0) } + 1;
            }
        }
    }

    #[inline(never)]
    pub fn open(till: &mut Till) {
        till.0 += 1;
        till.ring(); // in open
    }
}

fn main() {
    let mut till = shop::Till(0);
    loop {
        shop::open(&mut till);
    }
}
