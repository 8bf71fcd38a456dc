#include "handover.hpp"

#include <fcntl.h>

#include <thread>

namespace nfsd {
namespace {

using namespace std::chrono_literals;

/// Every later server must look at this same byte.
struct flock lock_of(short type) noexcept {
    constexpr off_t ending_byte = 20049;
    struct flock range{};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = ending_byte;
    range.l_len = 1;
    return range;
}

bool is_any_ending(int root) noexcept {
    struct flock found = lock_of(F_WRLCK);
    return ::fcntl(root, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK;
}

}  // namespace

void announce_ending(int root) noexcept {
    struct flock held = lock_of(F_RDLCK);
    ::fcntl(root, F_OFD_SETLK, &held);
}

void wait_for_ending_servers(int root, const rpcrdma::log_sink& log) {
    if (!is_any_ending(root)) { return; }
    if (log) { log(rpcrdma::log_level::warning, "waiting for the last server of this directory to end"); }
    const auto limit = std::chrono::steady_clock::now() + 1min;
    while (is_any_ending(root) && std::chrono::steady_clock::now() < limit) { std::this_thread::sleep_for(10ms); }
}

}  // namespace nfsd
