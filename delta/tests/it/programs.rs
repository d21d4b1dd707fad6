//! Programs whose code has moved.

use crate::support::{one_file, size};

pub(crate) const X86: u16 = 62;
pub(crate) const ARM64: u16 = 183;
const UNKNOWN: u16 = 20;
const BASE: usize = 0x40_0000;
const HEAD_BYTES: usize = 4096;
const FUNCTION_BYTES: usize = 64;

/// An ELF file with a section of code and one of data.
fn elf(machine: u16, code: &[u8], data: &[u8]) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0".to_vec();
    file.extend(machine.to_le_bytes());
    file.extend(1_u32.to_le_bytes());
    file.extend([0, 0, 64].map(u64::to_le_bytes).as_flattened());
    file.extend([0, 0, 64, 0, 0, 64, 4, 3].map(u16::to_le_bytes).as_flattened());
    let names = b"\0.text\0.data\0";
    let data_start = HEAD_BYTES + code.len();
    for (name, kind, flags, start, size) in [
        (0, 0, 0, 0, 0),
        (1, 1, 6, HEAD_BYTES, code.len()),
        (7, 1, 3, data_start, data.len()),
        (0, 3, 0, 5 * 64, names.len()),
    ] {
        let address = if flags > 0 { BASE + start } else { 0 };
        file.extend([name, kind].map(u32::to_le_bytes).as_flattened());
        file.extend(
            [flags, address, start, size, 0, 0, 0].map(|field| (field as u64).to_le_bytes()).as_flattened(),
        );
    }
    file.extend(names);
    file.resize(HEAD_BYTES, 0);
    [&file, code, data].concat()
}

/// Each of `count` functions refers to two others, and the data points to some. In the next
/// version, a few of them have grown, so most of the others have moved.
pub(crate) fn program(instructions: u16, machine: u16, count: usize, is_next: bool) -> Vec<u8> {
    let start = |function: usize| function * FUNCTION_BYTES + if is_next { function / 50 * 16 } else { 0 };
    let address = |function: usize| BASE + HEAD_BYTES + start(function);
    let mut random = fastrand::Rng::with_seed(7);
    let mut code = Vec::new();
    for function in 0..count {
        code.resize(start(function), 0);
        code.extend((0..FUNCTION_BYTES - 12).map(|_| random.u8(0x40..0x45)));
        let here = BASE + HEAD_BYTES + code.len();
        let called = address(random.usize(..count));
        let loaded = address(random.usize(..count));
        let distance = |to: usize, from: usize| to.wrapping_sub(from) as u32;
        if instructions == X86 {
            code.push(0xe8);
            code.extend(distance(called, here + 5).to_le_bytes());
            code.extend([0x48, 0x8d, 0x05]);
            code.extend(distance(loaded, here + 12).to_le_bytes());
        } else {
            let pages = distance(loaded >> 12, (here + 4) >> 12);
            let call = 0x9400_0000 | (distance(called, here) >> 2) & 0x03ff_ffff;
            let page = 0x9000_0000 | (pages & 3) << 29 | ((pages >> 2) & 0x7_ffff) << 5;
            let add = 0x9100_0000 | (loaded as u32 & 0xfff) << 10;
            code.extend([call, page, add].map(u32::to_le_bytes).as_flattened());
        }
    }
    let entry =
        |_| [address(random.usize(..count)) as u64, random.u64(..), random.u64(..)].map(u64::to_le_bytes);
    elf(machine, &code, Vec::from_iter((0..count).map(entry)).as_flattened().as_flattened())
}

#[test]
fn moved_code_costs_a_fraction_of_what_it_does_where_the_processor_is_unknown() {
    for instructions in [X86, ARM64] {
        let size_for = |machine| {
            let [old, new] =
                [false, true].map(|is_next| one_file(program(instructions, machine, 4000, is_next)));
            size(&old, &new)
        };
        let known = size_for(instructions);
        let unknown = size_for(UNKNOWN);
        assert!(known * 8 < unknown, "{instructions}: {known} against {unknown}");
    }
}

#[test]
fn a_program_whose_headers_are_damaged_still_gets_a_right_delta() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..150 {
        let machine = [X86, ARM64][round % 2];
        let [old, new] = [false, true].map(|is_next| {
            let mut bytes = program(machine, machine, 120, is_next);
            for _ in 0..random.usize(..6) {
                bytes[random.usize(40..320)] = [0xff, 0x7f, random.u8(..)][random.usize(..3)];
            }
            one_file(bytes)
        });
        size(&old, &new);
    }
}
