#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace nfsd {

class descriptor {
public:
    /// A negative number is no descriptor.
    explicit descriptor(int number = -1) noexcept : number_{number} {}
    descriptor(descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    descriptor& operator=(descriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    /// Leaves errno alone.
    ~descriptor();

    explicit operator bool() const noexcept { return number_ >= 0; }
    [[nodiscard]] int get() const noexcept { return number_; }

private:
    int number_;
};

/// The name of an open file, for the system calls that take no O_PATH descriptor. It names a symbolic link itself, and
/// never its target. Making one allocates nothing, so it cannot fail in the middle of a change.
class proc_path {
public:
    explicit proc_path(int open_file) noexcept;

    [[nodiscard]] const char* c_str() const noexcept { return text_.data(); }

private:
    std::array<char, 32> text_{};
};

/// Opens `path`, which the kernel keeps beneath `directory`, with no symbolic link and no mount point on the way.
/// Sets errno if it cannot: EXDEV for a mount point. `resolve` has further flags of openat2().
descriptor open_beneath(int directory, const char* path, int flags, std::uint64_t resolve = 0) noexcept;

/// Whether the path that open_beneath() just tried leads nowhere, as against failing for now.
bool is_dead_end(int error_number) noexcept;

}  // namespace nfsd
