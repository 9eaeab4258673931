//! One libFuzzer binary for every target. `TARGET` picks one, and without it they are listed.

#![no_main]

mod own;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use parlor_net::dice::Dice;
use parlor_net::fuzz::{Target, reshape};

const TARGETS: &[&[Target]] = &[
    parlor_net::fuzz::TARGETS,
    parlor_a2a::fuzz::TARGETS,
    parlor_nlip::fuzz::TARGETS,
    parlor_amtp::fuzz::TARGETS,
    parlor_mcp::fuzz::TARGETS,
    parlor_openai::fuzz::TARGETS,
    parlor_agui::fuzz::TARGETS,
    parlor_console::fuzz::TARGETS,
    own::TARGETS,
];

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let all = || TARGETS.iter().copied().flatten();
    let Ok(name) = env::var("TARGET") else {
        all().for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    all().find(|target| target.name == name).unwrap_or_else(|| {
        let names = Vec::from_iter(all().map(|target| target.name)).join(", ");
        eprintln!("There is no target `{name}`. Choose from: {names}.");
        process::exit(2);
    })
});

fn sow(target: &Target) {
    let corpus = Path::new("corpus").join(target.name);
    fs::create_dir_all(&corpus).expect("the corpus can be made");
    for (number, seed) in (target.seeds)().into_iter().enumerate() {
        assert!((target.check)(&seed), "{} refuses its seed {number}", target.name);
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("a seed can be written");
    }
}

fuzz_target!(init: sow(*CHOSEN), |input: &[u8]| {
    (CHOSEN.check)(input);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match reshape(&mut Dice::new(seed.into()), &data[..size]) {
        Some(reshaped) if reshaped.len() <= max_size => {
            data[..reshaped.len()].copy_from_slice(&reshaped);
            reshaped.len()
        }
        _ => fuzzer_mutate(data, size, max_size),
    }
});
