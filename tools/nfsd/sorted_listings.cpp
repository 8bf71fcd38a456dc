#include "sorted_listings.hpp"

#include "directory_reader.hpp"

#include <boost/crc.hpp>

#include <fcntl.h>

namespace nfsd {
namespace {

/// The latest listing is kept whatever its size.
constexpr std::size_t max_names = 1'000'000;
constexpr std::size_t max_listings = 1024;

/// Clients keep these across a restart. They stay below 2^63, as offsets must.
std::uint64_t cookie_of(std::string_view name) noexcept {
    if (is_dot_name(name)) { return name.size(); }
    boost::crc_optimal<64, 0x42f0e1eba9ea3693, ~0ULL, ~0ULL, true, true> crc;  // CRC-64/XZ
    crc.process_bytes(name.data(), name.size());
    return (crc.checksum() >> 2U) + 3;
}

sorted_listings::listing read_sorted(const node& directory) {
    auto all = std::make_shared<std::vector<sorted_listings::entry>>();
    const descriptor open = directory.open(O_RDONLY | O_DIRECTORY);
    for (directory_reader entries{open}; const dirent64* next = entries.next();) {
        all->push_back({cookie_of(next->d_name), next->d_ino, next->d_name});
    }
    std::ranges::sort(*all, {}, &sorted_listings::entry::cookie);
    return all;
}

}  // namespace

sorted_listings::listing sorted_listings::of(const node& directory, bool is_start) {
    std::unique_lock lock{mutex_};
    if (const kept* known = listings_.use(directory.id()); known != nullptr && known->names && !is_start) {
        return known->names;
    }
    const std::uint64_t begun = ++readings_;
    lock.unlock();
    listing names = read_sorted(directory);
    keep(directory.id(), {names, begun});
    return names;
}

void sorted_listings::forget(const node& directory) noexcept {
    const std::lock_guard lock{mutex_};
    if (kept* known = listings_.peek(directory.id()); known != nullptr && known->names) {
        names_ -= std::exchange(known->names, nullptr)->size();
    }
}

/// A reading that began earlier than the one kept could lack names that a client's listing must have.
void sorted_listings::keep(const file_id& directory, kept reading) {
    const std::lock_guard lock{mutex_};
    kept& place = listings_.use_or_add(directory);
    if (place.begun > reading.begun) { return; }
    names_ += reading.names->size() - place.size();
    place = std::move(reading);
    while (listings_.size() > max_listings || (listings_.size() > 1 && names_ > max_names)) {
        names_ -= listings_.oldest().value.size();
        listings_.drop_oldest();
    }
}

}  // namespace nfsd
