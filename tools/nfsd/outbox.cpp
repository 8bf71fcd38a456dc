#include "outbox.hpp"

#include <algorithm>

namespace nfsd {
namespace {

/// A batch is one turn at the disk, so it is no more than the largest WRITE.
constexpr std::size_t max_batch_bytes = 1 << 20;
constexpr std::size_t max_batch_calls = 64;
/// A WRITE looks this far back for its batch, since a client's WRITEs to a few files come mixed.
constexpr std::size_t max_letters_searched = 8;

}  // namespace

void outbox::add(letter added) noexcept {
    if (!attempt([&] { letters_.push_back(std::move(added)); })) { send(added); }
}

bool outbox::try_join(rpcrdma::request& call, const caller& who, const write_key& key, std::size_t bytes) noexcept {
    const auto latest = std::span{letters_}.last(std::min(letters_.size(), max_letters_searched));
    const auto batch = std::find_if(latest.rbegin(), latest.rend(),
                                    [&](const letter& each) { return each.key == key && each.work.who == who; });
    if (batch == latest.rend() || batch->work.size() == max_batch_calls || batch->bytes + bytes > max_batch_bytes) {
        return false;
    }
    return attempt([&] {
        batch->work.calls.push_back(std::move(call));
        batch->bytes += bytes;
    });
}

void outbox::send(letter& each) noexcept {
    if (each.to->try_add(each.work)) { return; }
    for (rpcrdma::request& call : each.work.calls) { each.refuse(call); }
}

void outbox::send_all() noexcept {
    for (letter& each : letters_) { send(each); }
    letters_.clear();
}

}  // namespace nfsd
