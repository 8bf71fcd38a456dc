#pragma once
/// The file system's own handles, of name_to_handle_at() and open_by_handle_at().

#include "descriptor.hpp"
#include "file_handle.hpp"
#include "file_system.hpp"

#include <array>
#include <optional>

namespace nfsd {

/// A `struct file_handle` with room for its bytes.
struct kernel_handle {
    static constexpr std::size_t max_bytes = 128;

    /// Empty if the file system has none. `flags` are those of name_to_handle_at().
    static std::optional<kernel_handle> of(int held, int flags = 0);
    /// The generation of our own handles.
    [[nodiscard]] std::uint32_t digest() const noexcept { return nfsd::digest(std::span{bytes}.first(size)); }

    std::uint32_t size = max_bytes;
    int type = 0;
    std::array<std::byte, max_bytes> bytes{};
};

/// Opens a file by its id alone, wherever it lies on the export's file system. Safe to use from any thread.
///
/// Our handle holds the inode number and a CRC-32 of the kernel's handle. On the file systems known here, the kernel's
/// handles differ only in the inode number and in a generation of 32 bits, and a CRC-32 maps any 32 adjacent bits one
/// to one. So the kernel's handle can be worked out from ours.
class handle_opener {
public:
    /// Empty unless this thread has CAP_DAC_READ_SEARCH, and the file system is a known one. `root` is a directory that
    /// is open for reading, and must outlive the result.
    static std::optional<handle_opener> make(int root, const file_id& root_id, const file_system& system);

    /// With O_PATH. Fails with STALE if the file system has no such file.
    [[nodiscard]] descriptor open(const file_id& file) const;
    /// Whether `root` is that of the file system, so that nothing which open() finds lies outside the export.
    [[nodiscard]] bool reaches_only_the_export() const noexcept { return is_whole_; }

private:
    /// Where the two numbers lie in a handle, in the machine's byte order.
    struct layout {
        std::uint32_t magic;
        std::uint32_t handle_bytes;
        std::size_t inode_at;
        std::size_t inode_bytes;
        std::size_t generation_at;
    };

    handle_opener(int root, const kernel_handle& pattern, const layout& fields);
    [[nodiscard]] kernel_handle with(std::uint64_t inode, std::uint32_t generation) const noexcept;
    [[nodiscard]] kernel_handle work_out(const file_id& file) const noexcept;

    int root_;
    kernel_handle pattern_;
    layout fields_;
    /// For each bit of the CRC, the bits of the generation that flip it alone.
    std::array<std::uint32_t, 32> flips_{};
    bool is_whole_ = false;
};

}  // namespace nfsd
