#include "transport/rpc/file_reader.hpp"

#include "transport/support/guard.hpp"
#include "xdr/src/encoder_access.hpp"
#include "xdr/src/piped.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace rpcrdma::detail {
namespace {

/// Any user may make a pipe this large. It has a slot for each page, however little of that is used.
constexpr std::size_t pipe_bytes = 1 << 20;
constexpr std::size_t min_page_bytes = 4096;

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(::getpagesize()); }

/// A pipe that counts in a share for as long as it lives.
class counted_pipe {
public:
    /// Returns null if the share or the system has none to spare.
    static std::shared_ptr<counted_pipe> open(const std::shared_ptr<pipe_share>& share, std::size_t bytes) {
        auto made = std::make_shared<counted_pipe>();
        if (!share->try_take()) { return nullptr; }
        made->share_ = share;
        const bool is_open = ::pipe2(made->ends_.data(), O_CLOEXEC | O_NONBLOCK) == 0 &&
                             ::fcntl(made->ends_[1], F_SETPIPE_SZ, static_cast<int>(bytes)) > 0;
        return is_open ? made : nullptr;
    }

    counted_pipe() = default;
    counted_pipe(const counted_pipe&) = delete;
    counted_pipe& operator=(const counted_pipe&) = delete;
    ~counted_pipe() {
        for (const int end : ends_) {
            if (end != no_pipe) { ::close(end); }
        }
        if (share_) { share_->give_back(); }
    }

    /// Takes as much of the range as one splice() gives, and then no more. Returns how much, which is 0 after an error.
    std::size_t fill(const xdr::file_range& range) noexcept {
        auto offset = static_cast<off_t>(range.offset);
        const ssize_t moved = ::splice(range.descriptor, &offset, ends_[1], nullptr, range.size, SPLICE_F_NONBLOCK);
        ::close(std::exchange(ends_[1], no_pipe));
        return static_cast<std::size_t>(std::max<ssize_t>(moved, 0));
    }
    [[nodiscard]] const int& reading_end() const noexcept { return ends_[0]; }

private:
    std::array<int, 2> ends_{no_pipe, no_pipe};
    std::shared_ptr<pipe_share> share_;
};

/// To anyone but a file's owner and its writers, mincore() says that every page is there.
bool is_told_of_cache(int descriptor, const struct stat& file) noexcept {
    return file.st_uid == ::geteuid() ||
           ::syscall(SYS_faccessat2, descriptor, "", W_OK, AT_EACCESS | AT_EMPTY_PATH) == 0;
}

/// Whether splice(), which has no RWF_NOWAIT, is known to find all of a range that fits a pipe. The read of one byte
/// rules out the file systems that may wait even for a cached page.
bool is_cached(const xdr::file_range& range) noexcept {
    std::byte first{};
    const iovec one{&first, 1};
    struct stat file{};
    if (::preadv2(range.descriptor, &one, 1, static_cast<off_t>(range.offset), RWF_NOWAIT) != 1 ||
        ::fstat(range.descriptor, &file) != 0 || !is_told_of_cache(range.descriptor, file)) {
        return false;
    }
    const std::uint64_t start = range.offset - range.offset % page_bytes();
    const std::uint64_t end = std::min<std::uint64_t>(range.offset + range.size, file.st_size);
    if (end <= start) { return false; }
    void* const mapped =
        ::mmap(nullptr, end - start, PROT_READ, MAP_SHARED, range.descriptor, static_cast<off_t>(start));
    if (mapped == MAP_FAILED) { return false; }
    std::array<unsigned char, pipe_bytes / min_page_bytes> pages{};
    const bool is_known = ::mincore(mapped, end - start, pages.data()) == 0;
    ::munmap(mapped, end - start);
    const auto asked = std::span{pages}.first((end - start - 1) / page_bytes() + 1);
    return is_known && std::ranges::all_of(asked, [](unsigned char page) { return (page & 1U) != 0; });
}

/// Returns a piped piece for the front of the range, or nothing if that is better read.
xdr::bytes pipe_front(xdr::file_range range, const xdr::pool& memory, const std::shared_ptr<pipe_share>& pipes,
                      waiting for_disk) {
    range.size = std::min(range.size, pipe_bytes - range.offset % page_bytes());
    if (range.size < encoder_access::min_piped_bytes) { return {}; }
    if (for_disk == waiting::never && !is_cached(range)) { return {}; }
    const std::shared_ptr<counted_pipe> pipe = counted_pipe::open(pipes, range.offset % page_bytes() + range.size);
    if (!pipe) { return {}; }
    const std::size_t size = pipe->fill(range);
    std::optional<xdr::bytes> room = size >= encoder_access::min_piped_bytes ? memory.try_take(size) : std::nullopt;
    return room ? make_piped(std::move(*room), {pipe, &pipe->reading_end()}) : xdr::bytes{};
}

/// Returns a copy of the range, as far as the file goes.
result<xdr::bytes> copy_of(const xdr::file_range& range, const xdr::pool& memory, waiting for_disk) noexcept {
    result<xdr::bytes> room = take_from(memory, range.size);
    if (!room) { return room; }
    const int flags = for_disk == waiting::never ? RWF_NOWAIT : 0;
    for (std::size_t done = 0; done < room->size();) {
        const iovec rest{room->data() + done, room->size() - done};
        const ssize_t got = ::preadv2(range.descriptor, &rest, 1, static_cast<off_t>(range.offset + done), flags);
        if (got > 0) {
            done += static_cast<std::size_t>(got);
        } else if (got == 0) {
            room->truncate(done);
        } else if (errno == EOPNOTSUPP && for_disk == waiting::never) {
            return std::make_error_code(std::errc::operation_would_block);
        } else if (errno != EINTR) {
            return errno_error(errno);
        }
    }
    return room;
}

}  // namespace

result<xdr::file_piece> read_file(xdr::file_range range, const xdr::pool& memory,
                                  const std::shared_ptr<pipe_share>& pipes, waiting for_disk) noexcept try {
    // No file reaches beyond this, and the system calls take an offset that does for an error, or for their own.
    constexpr std::uint64_t max_file_bytes = INT64_MAX;
    range.size = std::min<std::uint64_t>(range.size, max_file_bytes - std::min(range.offset, max_file_bytes));

    xdr::file_piece piece;
    while (pipes) {
        xdr::bytes piped = pipe_front(range, memory, pipes, for_disk);
        if (piped.empty()) { break; }
        range.offset += piped.size();
        range.size -= piped.size();
        file_piece_access::append(piece, std::move(piped));
    }
    if (range.size > 0) {
        result<xdr::bytes> rest = copy_of(range, memory, for_disk);
        if (!rest) { return rest.error(); }
        file_piece_access::append(piece, std::move(*rest));
    }
    return piece;
} catch (...) { return caught_error(); }

}  // namespace rpcrdma::detail
