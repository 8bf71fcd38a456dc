#pragma once

#include "file_handle.hpp"

#include <sys/stat.h>

#include <optional>
#include <string>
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

struct owner {
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;

    bool operator==(const owner&) const = default;
};

/// A file of any type, held by an O_PATH descriptor: whatever is renamed meanwhile, this is the file acted on.
class node {
public:
    explicit node(descriptor held);

    [[nodiscard]] int get() const noexcept { return held_.get(); }
    /// For the system calls that take no such descriptor. It names a symbolic link itself, and never its target.
    [[nodiscard]] std::string proc_path() const { return "/proc/self/fd/" + std::to_string(get()); }
    [[nodiscard]] const file_id& id() const noexcept { return id_; }
    [[nodiscard]] dev_t device() const noexcept { return device_; }

    /// As of the last refresh(). The file system's number is left for the export to fill in.
    [[nodiscard]] const nfs3::attributes& attributes() const noexcept { return attributes_; }
    [[nodiscard]] bool is(nfs3::file_type type) const noexcept { return attributes_.type == type; }
    void refresh();

    /// From now on it shows as theirs.
    void lend_to(const owner& borrower) noexcept;
    [[nodiscard]] bool is_lent() const noexcept { return borrower_.has_value(); }

    /// Opens a regular file or a directory with the server's own rights.
    [[nodiscard]] descriptor open(int flags) const;
    /// Not for a symbolic link.
    void set_mode(std::uint32_t mode) const;

private:
    [[nodiscard]] struct statx read_status() const;
    void take(const struct statx& seen) noexcept;

    descriptor held_;
    file_id id_;
    dev_t device_ = 0;
    nfs3::attributes attributes_;
    std::optional<owner> borrower_;
};

}  // namespace nfsd
