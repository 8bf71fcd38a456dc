#pragma once

#include "plain_socket.hpp"

#include <rpcrdma/xdr/file_piece.hpp>

#include <fcntl.h>

namespace bench {

/// A nameless file in the page cache, too large for a processor's own caches.
class cached_file {
public:
    explicit cached_file(const std::string& folder)
        : descriptor_{::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)} {
        check(descriptor_ >= 0, folder.c_str());
        const std::vector<char> block(std::size_t{1} << 20U, 1);
        for (std::uint64_t size = 0; size < file_bytes; size += block.size()) {
            check(::write(descriptor_, block.data(), block.size()) == std::ssize(block), folder.c_str());
        }
    }
    cached_file(const cached_file&) = delete;
    cached_file& operator=(const cached_file&) = delete;
    ~cached_file() { ::close(descriptor_); }

    /// Walks through the file, again and again.
    [[nodiscard]] rpcrdma::xdr::file_range next(std::size_t size) noexcept {
        if (offset_ + size > file_bytes) { offset_ = 0; }
        return {descriptor_, std::exchange(offset_, offset_ + size), size};
    }

private:
    static constexpr std::uint64_t file_bytes = std::uint64_t{64} << 20U;

    int descriptor_;
    std::uint64_t offset_ = 0;
};

}  // namespace bench
