//! Which GPUs the machine has, as seen without any vendor's library.

use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vendor {
    Nvidia,
    Amd,
}

impl Vendor {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
        }
    }

    /// Whether the Linux system at `root` shows one of the vendor's GPUs. A container may show only
    /// the driver's device file, and a machine without the driver only the PCI device.
    pub(crate) fn has_gpu(self, root: &Path) -> bool {
        let (device_file, pci_vendor) = match self {
            Self::Nvidia => ("dev/nvidiactl", "0x10de"),
            Self::Amd => ("dev/kfd", "0x1002"),
        };
        let is_gpu = |device: &Path| {
            let read = |name| fs::read_to_string(device.join(name)).unwrap_or_default();
            // The PCI classes of display controllers and of processing accelerators.
            let is_gpu_class =
                |class: String| ["0x03", "0x12"].iter().any(|c| class.starts_with(c));
            read("vendor").trim() == pci_vendor && is_gpu_class(read("class"))
        };
        let pci_devices = fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten();
        root.join(device_file).exists() || pci_devices.flatten().any(|entry| is_gpu(&entry.path()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(files: &[(&str, &str)]) -> Vec<Vendor> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        [Vendor::Nvidia, Vendor::Amd]
            .into_iter()
            .filter(|vendor| vendor.has_gpu(root.path()))
            .collect()
    }

    #[test]
    fn a_gpu_shows_by_its_device_file_or_on_the_pci_bus() {
        let (vendor, class) = ("sys/bus/pci/devices/1/vendor", "sys/bus/pci/devices/1/class");
        assert_eq!(seen(&[]), []);
        assert_eq!(seen(&[("dev/kfd", "")]), [Vendor::Amd]);
        assert_eq!(seen(&[(vendor, "0x10de\n"), (class, "0x030200\n")]), [Vendor::Nvidia]);
        assert_eq!(seen(&[(vendor, "0x1002\n"), (class, "0x120000\n")]), [Vendor::Amd]);
        assert_eq!(seen(&[(vendor, "0x1002\n"), (class, "0x040300\n")]), [], "a sound card");
    }
}
