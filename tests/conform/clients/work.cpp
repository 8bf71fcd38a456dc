#include "tests/conform/clients/work.hpp"

#include "tools/conform/clients/call.hpp"

#include <array>
#include <utility>

namespace rpcrdma::test {
namespace {

using conform::clients::padded;

constexpr std::size_t reply_header_bytes = 24;

class ping_work final : public work {
public:
    std::optional<planned_call> next() override {
        constexpr std::uint32_t echo = 1, long_echo = 4;
        constexpr std::array<std::pair<std::uint32_t, std::uint32_t>, 3> runs{
            {{echo, 2501}, {long_echo, 1997}, {long_echo, 2501}}};
        if (started_ == 48) { return std::nullopt; }
        const auto [procedure, size] = runs[run_ % runs.size()];
        ++started_;
        return planned_call{.program = conform::clients::ping_program,
                            .version = 1,
                            .procedure = procedure,
                            .before = {started_, size},
                            .data = conform::clients::pattern(started_, size),
                            .after = {~started_},
                            .is_eligible = procedure == echo,
                            .max_reply_bytes = reply_header_bytes + 12 + padded(size),
                            .max_item_bytes = procedure == echo ? size : 0};
    }

    bool take_results(const planned_call& made, const words& results, const blob& placed) override {
        if (!placed.empty()) { return placed == made.data && results == made.before + made.after; }
        return results == made.before + to_words(made.data) + made.after;
    }

    void start_next_run() override {
        ++run_;
        started_ = 0;
    }

private:
    std::size_t run_ = 0;
    std::uint32_t started_ = 0;
};

class nfs_work final : public work {
public:
    std::optional<planned_call> next() override { return std::exchange(next_, std::nullopt); }

    bool take_results(const planned_call& made, const words& results, const blob& placed) override {
        if (made.procedure == read) {
            next_ = call_to(write, copy, {0, 0, piece_bytes, 2, piece_bytes});
            next_->data = placed;
            next_->is_eligible = true;
        } else if (made.procedure == write) {
            next_ = listing_from(0);
        } else if (const auto cookie = cookie_to_go_on_from(results)) {
            next_ = listing_from(*cookie);
        }
        return true;
    }

    void start_next_run() override { next_ = first_call(); }

private:
    static constexpr std::uint32_t read = 6, write = 7, readdir = 16;
    static constexpr std::uint32_t root = 1, source = 2, copy = 3;
    static constexpr std::uint32_t piece_bytes = 2501;

    static planned_call call_to(std::uint32_t procedure, std::uint32_t file, const words& rest) {
        return {conform::clients::nfs_program, 3, procedure, words{8, 0x636f6e66, file} + rest};
    }

    static planned_call first_call() {
        planned_call made = call_to(read, source, {0, 0, piece_bytes});
        made.max_reply_bytes = 128 + padded(piece_bytes);
        made.max_item_bytes = piece_bytes;
        return made;
    }

    static planned_call listing_from(std::uint32_t cookie) {
        planned_call made = call_to(readdir, root, {0, cookie, 0, 0, 3000});
        made.max_reply_bytes = reply_header_bytes + 3000;
        return made;
    }

    /// Nothing at the end of the directory, or if the results are cut short.
    static std::optional<std::uint32_t> cookie_to_go_on_from(const words& results) {
        std::uint32_t cookie = 0;
        std::size_t at = 25;  // The status, the attributes and the verifier.
        while (at < results.size() && results[at] == 1) {
            at += 4 + padded(results.at(at + 3)) / 4 + 2;
            cookie = results.at(at - 1);
        }
        return at + 1 < results.size() && results[at + 1] == 0 ? std::optional{cookie} : std::nullopt;
    }

    std::optional<planned_call> next_ = first_call();
};

}  // namespace

std::unique_ptr<work> make_ping_work() { return std::make_unique<ping_work>(); }

std::unique_ptr<work> make_nfs_work() { return std::make_unique<nfs_work>(); }

}  // namespace rpcrdma::test
