//! Names the files that people mistake for safetensors.

/// The bytes at the start of a file that [`describe`] looks at.
pub(super) const PREFIX_BYTES: usize = 4096;

/// What a file that is not safetensors and starts with `prefix` is, and what to do about it.
pub(super) fn describe(prefix: &[u8]) -> &'static str {
    let text = String::from_utf8_lossy(prefix);
    let text = text.trim_start_matches('\u{feff}').trim_start();
    match prefix {
        [] => "it is empty; download it again",
        [b'P', b'K', 3, 4, ..] => {
            "it is a zip archive, as PyTorch's .bin and .pt files are; use the model's \
             .safetensors file, or convert it with safetensors.torch.save_file"
        }
        [0x80, 2..=5, ..] => {
            "it is a Python pickle, as PyTorch's older .bin files are; use the model's \
             .safetensors file, or convert it with safetensors.torch.save_file"
        }
        [b'G', b'G', b'U', b'F', ..] => "it is a GGUF file; use the model's .safetensors file",
        [0x1F, 0x8B, ..] => "it is compressed with gzip; unpack it first",
        _ if text.starts_with("version https://git-lfs") => {
            "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`"
        }
        _ if text.starts_with('<') => {
            "it is an HTML or XML page, probably a server's error; check the address and your \
             access, and download it again"
        }
        _ if text.starts_with('{') && text.contains("\"weight_map\"") => {
            "it is the index of a sharded checkpoint; open the .safetensors files that its \
             weight_map lists"
        }
        _ if text.starts_with('{') => {
            "it is JSON, such as a configuration or a server's error; open the .safetensors file"
        }
        _ if prefix.iter().all(|&byte| byte == 0) => {
            "it starts with nothing but zeros, as an unfinished download can; download it again"
        }
        _ => "it does not start with a length and a JSON header; check the path and the download",
    }
}
