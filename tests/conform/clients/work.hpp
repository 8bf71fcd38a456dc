#pragma once
/// The calls that a client under test makes, apart from how they travel.

#include "tests/support/words.hpp"

#include <memory>
#include <optional>

namespace rpcrdma::test {

/// A call with at most one opaque argument that matters.
struct planned_call {
    std::uint32_t program = 0;
    std::uint32_t version = 0;
    std::uint32_t procedure = 0;
    /// The arguments up to and with the length of `data`.
    words before = {};
    blob data = {};
    words after = {};
    bool is_eligible = false;
    /// Of the whole RPC reply, and of the eligible item in it.
    std::size_t max_reply_bytes = 0;
    std::size_t max_item_bytes = 0;
};

class work {
public:
    virtual ~work() = default;

    /// Nothing while calls must end first, or when the run is over.
    virtual std::optional<planned_call> next() = 0;
    /// `results` lack the item if that is in `placed`. Returns false to end the run.
    virtual bool take_results(const planned_call& made, const words& results, const blob& placed) = 0;
    virtual void start_next_run() = 0;
};

/// What the checker's instructions ask of rpcping.
std::unique_ptr<work> make_ping_work();
/// Reads a piece of `source`, writes it to `copy`, and lists the directory.
std::unique_ptr<work> make_nfs_work();

}  // namespace rpcrdma::test
