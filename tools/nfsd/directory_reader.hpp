#pragma once

#include "descriptor.hpp"
#include "failure.hpp"

#include <dirent.h>
#include <unistd.h>

#include <array>

namespace nfsd {

/// The entries of a directory, from any position that an earlier reading gave, also to an earlier process.
class directory_reader {
public:
    /// `open` must outlive it.
    explicit directory_reader(const descriptor& open, std::uint64_t position = 0) : open_{open} {
        require(position == 0 || ::lseek(open_.get(), static_cast<off_t>(position), SEEK_SET) >= 0, status::bad_cookie);
    }

    /// Null at the end. Good until the next call. Its `d_off` is the position after it.
    [[nodiscard]] const dirent64* next() {
        if (passed_ == filled_) {
            filled_ = static_cast<std::size_t>(read_some());
            passed_ = 0;
        }
        if (filled_ == 0) { return nullptr; }
        const auto* entry = reinterpret_cast<const dirent64*>(&buffer_[passed_]);
        passed_ += entry->d_reclen;
        return entry;
    }

private:
    ssize_t read_some() {
        const ssize_t size = ::getdents64(open_.get(), buffer_.data(), buffer_.size());
        return size < 0 && errno == ENOENT ? 0 : checked(size);  // It has been removed, and so is empty.
    }

    const descriptor& open_;
    alignas(dirent64) std::array<char, 16 * 1024> buffer_;
    std::size_t filled_ = 0;
    std::size_t passed_ = 0;
};

inline bool is_dot_name(std::string_view name) noexcept { return name == "." || name == ".."; }

}  // namespace nfsd
