// Two closures of one function, a name that is not ASCII, and enough of the library to inline.
use std::collections::BTreeMap;

#[inline(never)]
fn größe(steps: &[&dyn Fn(usize) -> usize]) -> usize {
    let mut sizes = BTreeMap::new();
    for (index, argument) in std::env::args().enumerate() {
        sizes.insert(argument.to_uppercase(), steps[index % steps.len()](argument.len()));
    }
    let mut sorted: Vec<_> = sizes.into_values().collect();
    sorted.sort();
    sorted.iter().sum()
}

fn main() {
    println!("{}", größe(&[&|size| size * 3, &|size| size / 5]));
}
