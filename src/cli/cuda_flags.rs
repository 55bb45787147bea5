//! The flags of nvcc and clang that shape device code, in a compile command or among Heddle's own.

use std::ffi::OsString;
use std::path::Path;

use super::cuda;

const GPU: &str = "--cuda-gpu-arch=";

/// The flags that take a value, as clang spells each, and all their spellings.
const WITH_VALUE: [(&str, &[&str]); 9] = [
    ("-I", &["-I", "--include-path"]),
    ("-D", &["-D", "--define-macro"]),
    ("-U", &["-U", "--undefine-macro"]),
    ("-isystem", &["-isystem", "--system-include"]),
    ("-iquote", &["-iquote"]),
    ("-include", &["-include", "--pre-include"]),
    ("-std=", &["-std", "--std"]),
    ("--cuda-path=", &["--cuda-path"]),
    (
        GPU,
        &[
            "--cuda-gpu-arch",
            "--offload-arch",
            "-arch",
            "--gpu-architecture",
            "-gencode",
            "--generate-code",
        ],
    ),
];
/// Those whose value may follow with nothing in between.
const JOINED: [&str; 5] = ["-I", "-D", "-U", "-isystem", "-iquote"];

/// Clang's flags for a switch, which nvcc takes with one dash or two.
fn switch(word: &str) -> Option<&'static [&'static str]> {
    const FLUSH: &str = "-fgpu-flush-denormals-to-zero";
    Some(match word.strip_prefix('-')?.trim_start_matches('-') {
        "ffast-math" => &["-ffast-math"],
        // Unlike -ffast-math, it keeps infinities and NaNs.
        "use_fast_math" => &["-fgpu-approx-transcendentals", "-fapprox-func", FLUSH],
        "ftz=true" => &[FLUSH],
        "fmad=false" => &["-ffp-contract=off"],
        // Clang needs no telling.
        "ftz=false" | "fmad=true" | "lineinfo" | "expt-relaxed-constexpr" => &[],
        "extended-lambda" | "expt-extended-lambda" => &[],
        _ => return None,
    })
}

/// Clang's flags, from words that are offered one by one.
#[derive(Default)]
struct Flags {
    flags: Vec<String>,
    /// A command may name several. The last counts.
    gpu: Option<String>,
}

impl Flags {
    /// Whether the word is such a flag. `next` gives the following word, if that is its value.
    fn take(&mut self, word: &str, next: impl FnOnce() -> Option<String>) -> bool {
        if let Some(flags) = switch(word) {
            self.flags.extend(flags.iter().map(|flag| flag.to_string()));
            return true;
        }
        let Some((flag, rest)) = with_value(word) else { return false };
        let value = match rest {
            "" => next(),
            _ => Some(rest.strip_prefix('=').unwrap_or(rest).to_owned()),
        };
        let Some(value) = value else { return false };
        if flag != GPU {
            self.flags.push(format!("{flag}{value}"));
        } else if let Some((_, rest)) = value.split_once("sm_").or(value.split_once("compute_")) {
            let number: String = rest.chars().take_while(char::is_ascii_alphanumeric).collect();
            self.gpu = Some(format!("{GPU}sm_{number}"));
        }
        true
    }

    fn finish(self) -> impl Iterator<Item = String> {
        self.flags.into_iter().chain(self.gpu)
    }
}

/// Clang's spelling, and what follows the flag's name in the word.
fn with_value(word: &str) -> Option<(&'static str, &str)> {
    WITH_VALUE.iter().find_map(|&(flag, spellings)| {
        spellings.iter().find_map(|spelling| {
            let rest = word.strip_prefix(spelling)?;
            let is_whole = rest.is_empty() || rest.starts_with('=') || JOINED.contains(spelling);
            is_whole.then_some((flag, rest))
        })
    })
}

/// Those of a compile command. The rest is for the host, the linker or the optimiser.
pub fn of_command(words: Vec<String>) -> Vec<String> {
    let (mut flags, mut words) = (Flags::default(), words.into_iter().skip(1));
    while let Some(word) = words.next() {
        flags.take(&word, || words.next());
    }
    flags.finish().collect()
}

/// Heddle's command line, with `--clang=` before each such flag if it names CUDA source.
pub fn respell(words: Vec<OsString>) -> Vec<OsString> {
    if !words.iter().any(|word| cuda::is_source(Path::new(word))) {
        return words;
    }
    let (mut flags, mut own, mut words) = (Flags::default(), vec![], words.into_iter().peekable());
    while let Some(word) = words.next_if(|word| word != "--") {
        let text = word.to_str().unwrap_or_default();
        if text == "--llvm" || text == "--clang" {
            own.extend([word].into_iter().chain(words.next()));
        } else if text.starts_with("-I") {
            own.push(word);
        } else if !flags.take(text, || words.next()?.into_string().ok()) {
            match ["-f", "-W", "-O"].iter().any(|family| text.starts_with(family)) {
                true => flags.flags.push(text.to_owned()),
                false => own.push(word),
            }
        }
    }
    own.extend(flags.finish().map(|flag| format!("--clang={flag}").into()));
    own.into_iter().chain(words).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvcc_s_flags_become_clang_s() {
        let flags = |command| of_command(shlex::split(command).unwrap()).join(" ");
        let nvcc = "nvcc -forward-unknown-to-host-compiler -DA=1 -I inc -isystem=/sys -std=c++20 -fmad=false \
            '--generate-code=arch=compute_80,code=[sm_80]' -Xcompiler -fPIC -x cu -c sm_1.cu -o k.o";
        assert_eq!(
            flags(nvcc),
            "-DA=1 -Iinc -isystem/sys -std=c++20 -ffp-contract=off --cuda-gpu-arch=sm_80"
        );
        assert_eq!(
            flags("clang++ --offload-arch=sm_90a -O0 -stdlib=libc++ -c k.cu"),
            "--cuda-gpu-arch=sm_90a"
        );
        assert_eq!(flags("nvcc -arch sm_86 -c k.cu"), "--cuda-gpu-arch=sm_86");
        assert_eq!(flags("nvcc -arch=native -c k.cu"), "");
    }

    #[test]
    fn heddle_s_own_flags_stay_as_they_are() {
        let respelled =
            |line: &str| respell(line.split(' ').map(OsString::from).collect()).join(" ".as_ref());
        assert_eq!(
            respelled("heddle run -U A --llvm -fp-contract=fast --arch sm_80 -Wall -- -O.cu"),
            "heddle run --llvm -fp-contract=fast --arch sm_80 --clang=-UA --clang=-Wall -- -O.cu"
        );
        assert_eq!(respelled("heddle compile k.ll -O3"), "heddle compile k.ll -O3");
    }
}
