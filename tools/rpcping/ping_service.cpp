#include "ping_service.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <memory>

namespace rpcping {
namespace {

constexpr std::uint32_t max_delay_ms = 10'000;
constexpr std::uint32_t max_callbacks = 1000;

template <class Arguments, class Results, class Body>
void answer(rpcrdma::request& call, const rpcrdma::procedure<Arguments, Results>& /*called*/, Body body) {
    const auto arguments = call.decode<Arguments>();
    if (arguments) {
        call.reply<Results>(body(*arguments));
    } else {
        call.fail(arguments.error());
    }
}

/// A completion uses this, because it has nobody to throw to.
void reply_or_fail(rpcrdma::request call, std::uint32_t result) noexcept {
    try {
        call.reply(result);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an unanswered request sends SYSTEM_ERR.
    }
}

void make_callbacks(rpcrdma::request call) {
    const auto asked = call.decode<std::uint32_t>();
    if (!asked) {
        call.fail(asked.error());
        return;
    }
    const std::uint32_t count = std::min(*asked, max_callbacks);
    if (count == 0) {
        call.reply(count);
        return;
    }

    struct progress {
        rpcrdma::request call;
        std::uint32_t left;
        std::uint32_t answered;
    };
    const rpcrdma::peer client = call.peer();
    const auto shared = std::make_shared<progress>(progress{std::move(call), count, 0});
    for (std::uint32_t index = 0; index < count; ++index) {
        client.call(ping::program, ping::version, ping::null, {}, {},
                    [shared](std::error_code error, const auto& /*nothing*/) {
                        if (!error) { ++shared->answered; }
                        --shared->left;
                        if (shared->left == 0) { reply_or_fail(std::move(shared->call), shared->answered); }
                    });
    }
}

}  // namespace

pattern::pattern(std::size_t max_bytes)
    : memory_{rpcrdma::xdr::pool{{.max_bytes = SIZE_MAX}}.take(max_bytes + ping::pattern_period)} {
    for (std::size_t index = 0; index < memory_.size(); ++index) {
        memory_.data()[index] = static_cast<std::byte>(index % ping::pattern_period);
    }
}

std::uint32_t crc32c(const rpcrdma::xdr::bytes& data) noexcept {
    return ~::crc32_iscsi(reinterpret_cast<unsigned char*>(data.data()), static_cast<int>(data.size()), ~0U);
}

void ping_service::operator()(rpcrdma::request call) {
    switch (call.procedure()) {
    case ping::null.number: call.reply(); break;
    case ping::echo.number: answer(call, ping::echo, std::identity{}); break;
    case ping::long_echo.number: answer(call, ping::long_echo, std::identity{}); break;
    case ping::pair.number: answer(call, ping::pair, std::identity{}); break;
    case ping::read.number:
        answer(call, ping::read, [this](const ping::read_arguments& asked) {
            return pattern_.at(asked.offset, std::min(asked.count, max_read_bytes));
        });
        break;
    case ping::write.number:
        answer(call, ping::write, [](const ping::write_arguments& sent) {
            return ping::write_result{ping::size_of(sent.data), sent.checksum ? crc32c(sent.data) : 0};
        });
        break;
    case ping::delay.number: delay(std::move(call)); break;
    case ping::callback.number: make_callbacks(std::move(call)); break;
    default: call.fail(rpcrdma::errc::procedure_unavailable); break;
    }
}

void ping_service::delay(rpcrdma::request call) {
    const auto wait_ms = call.decode<std::uint32_t>();
    if (!wait_ms) {
        call.fail(wait_ms.error());
        return;
    }
    later_(std::chrono::milliseconds{std::min(*wait_ms, max_delay_ms)},
           [held = std::make_shared<rpcrdma::request>(std::move(call)), count = ++delays_started_] {
               reply_or_fail(std::move(*held), count);
           });
}

}  // namespace rpcping
