#include "tools/rpcping/ping_service.hpp"

#include "service.hpp"

namespace conform {
namespace {

namespace ping = rpcping::ping;

class ping_service final : public service {
public:
    ping_service() : pattern_(max_bytes) {
        for (std::size_t index = 0; index < pattern_.size(); ++index) {
            pattern_[index] = static_cast<std::byte>(index % ping::pattern_period);
        }
    }

    split_call store(probe& link, const blob& data) override {
        return {call(link, ping::write.number) + words{1, static_cast<std::uint32_t>(data.size())}, data};
    }
    void expect_stored(probe& link, const answer& got, const blob& data) override {
        const words wanted{static_cast<std::uint32_t>(data.size()), rpcping::crc32c(xdr::bytes::borrow(data))};
        link.expect(got.is_success() && got.results() == wanted,
                    "the length and the checksum of the data that was sent");
    }

    words fetch(probe& link, std::uint32_t count) override { return call(link, ping::read.number) + words{0, count}; }
    [[nodiscard]] const blob& fetched_data() const override { return pattern_; }
    [[nodiscard]] std::size_t length_index(const words& /*results*/) const override { return 0; }

    split_call not_eligible(probe& link) override {
        return {call(link, ping::long_echo.number) + words{1, 16}, some_data(16), {2}};
    }

    words call(probe& link, std::uint32_t procedure) const override {
        return {link.server().next_xid++, 0, 2, ping::program, ping::version, procedure, 0, 0, 0, 0};
    }

private:
    blob pattern_;
};

}  // namespace

std::unique_ptr<service> make_ping_service() { return std::make_unique<ping_service>(); }

}  // namespace conform
