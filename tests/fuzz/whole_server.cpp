#include "tests/fuzz/whole_server.hpp"

#include "server/src/server_core.hpp"
#include "tools/conform/words.hpp"
#include "tools/rpcping/ping_service.hpp"
#include "transport/loop/epoll_loop.hpp"
#include "transport/net/tcp_socket.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <filesystem>
#include <map>

namespace rpcrdma::fuzz {
namespace {

using namespace detail;
using namespace std::chrono_literals;
namespace ping = rpcping::ping;

enum habit : std::size_t { resets = 1, shuts = 2, hurries = 4, is_deaf = 8, is_refused = 16, upsets_admit = 32 };

constexpr std::uint32_t bystander_program = 0x2b5a7de7;
/// Each step that waits gets this long, which is more than twice `stall_timeout`.
constexpr auto patience = 15s;

std::ptrdiff_t open_descriptors() {
    return std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/fd"});
}

/// The server lasts from one input to the next, as does a bystander's connection to it.
class stage {
public:
    stage() : server_{{loop_}, make_providers({}), options()} {
        server_.serve(ping::program, ping::version,
                      [this](request call) {
                          ++calls_run_;
                          service_(std::move(call));
                      },
                      {.cached_procedures = {ping::long_echo.number}});
        server_.serve(bystander_program, 1, [](request call) { call.reply(); });
        for (const transport kind : {transport::iwarp, transport::tcp}) {
            ports_[kind] = server_.listen({kind, "127.0.0.1", 0}).value().front().port;
        }
        bystander_ = connect(transport::tcp);
        serve_bystander();
    }
    stage(const stage&) = delete;
    stage& operator=(const stage&) = delete;
    ~stage() {
        server_.close();
        loop_->finish();
    }

    bool play(transport kind, input bytes) {
        habits_ = take_byte(bytes);
        calls_run_ = 0;
        const std::ptrdiff_t descriptors = open_descriptors();
        peer_ = connect(kind);
        send(bytes);
        leave();
        serve_bystander();
        run_until([&] { return server_.statistics().connections.size() == 1 && open_descriptors() <= descriptors; },
                  "a connection has outlived its peer");
        insist(calls_run_ == 0 || !has(is_refused | upsets_admit), "a peer that was not admitted reached a handler");
        insist(from_loopback_, "admit was not told the peer's address");
        return calls_run_ > 0;
    }

private:
    /// The limits are low, so that a short input meets them.
    server_options options() {
        return {.connection = {.credits = 4, .max_message_bytes = 1 << 18, .stall_timeout = 2s},
                .max_fetch_bytes = 1 << 12,
                .max_fetched_bytes = 1 << 13,
                .reply_cache = {.max_replies = 2},
                .admit = [this](const connection_info& client) {
                    from_loopback_ = from_loopback_ && client.remote.host == "127.0.0.1";
                    if (has(upsets_admit)) { throw std::runtime_error{"admit has failed"}; }
                    return !has(is_refused);
                }};
    }

    [[nodiscard]] bool has(std::size_t habits) const noexcept { return (habits_ & habits) != 0; }

    tcp_socket connect(transport kind) {
        tcp_socket made = tcp_socket::connect(*socket_address::numeric("127.0.0.1", ports_[kind])).value();
        pollfd connected{.fd = made.descriptor(), .events = POLLOUT, .revents = 0};
        while (::poll(&connected, 1, -1) < 0 && errno == EINTR) {}
        insist(!made.connect_error(), "the server takes no connections");
        return made;
    }

    void send(input bytes) {
        static constexpr std::array pause{std::byte{'|'}, std::byte{'|'}, std::byte{'|'}, std::byte{'|'}};
        while (!bytes.empty()) {
            const auto found = std::ranges::search(bytes, pause);
            if (!peer_.write(input{bytes.begin(), found.begin()})) { return; }
            bytes = {found.end(), bytes.end()};
            if (!found.empty() || !has(hurries)) { serve_bystander(); }
        }
    }

    void leave() {
        if (has(shuts)) {
            peer_.end_output();
            run_until([&] { return !drain_peer(); }, "the server keeps a connection that its peer has shut");
        }
        if (has(resets)) {
            const linger at_once{.l_onoff = 1, .l_linger = 0};
            ::setsockopt(peer_.descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
        }
        peer_ = {};
    }

    /// Returns whether the connection is still open.
    bool drain_peer() {
        result<std::size_t> got = peer_.read(scratch_);
        while (got && *got > 0) { got = peer_.read(scratch_); }
        return got.has_value();
    }

    /// What the peer sent before this NULL call has reached the server by the end of it.
    void serve_bystander() {
        static const auto call = conform::to_bytes({0x80000028, 1, 0, 2, bystander_program, 1, 0, 0, 0, 0, 0});
        constexpr std::size_t reply_bytes = 28;
        insist(bystander_.write(call).value() == call.size(), "the bystander cannot call");
        std::size_t received = 0;
        run_until(
            [&] {
                received += bystander_.read(scratch_).value();
                return received == reply_bytes;
            },
            "the bystander got no answer");

        constexpr int max_turns = 100;
        pollfd work{.fd = loop_->descriptor(), .events = POLLIN, .revents = 0};
        for (int turn = 0; turn < max_turns && ::poll(&work, 1, 0) != 0; ++turn) { loop_->run(0); }
        if (peer_.is_open() && !has(is_deaf)) { drain_peer(); }
    }

    void run_until(const std::function<bool()>& done, const char* otherwise) {
        for (const time_point limit = loop_->now() + patience; !done(); loop_->run(1)) {
            insist(loop_->now() < limit, otherwise);
        }
    }

    std::size_t habits_ = 0;
    std::size_t calls_run_ = 0;
    bool from_loopback_ = true;
    std::shared_ptr<epoll_loop> loop_ = std::make_shared<epoll_loop>();
    /// The loop opens a descriptor for its first wakeup, which must not count as a peer's.
    std::unique_ptr<wakeup> wakeup_ = loop_->make_wakeup([] {});
    rpcping::ping_service service_{
        [this](std::chrono::milliseconds /*wait*/, std::function<void()> then) { loop_->post(std::move(then)); }};
    server_core server_;
    std::map<transport, std::uint16_t> ports_;
    tcp_socket bystander_;
    tcp_socket peer_;
    std::vector<std::byte> scratch_ = std::vector<std::byte>(1 << 16);
};

}  // namespace

bool whole_server(transport kind, input bytes) {
    static stage shared;
    return shared.play(kind, bytes);
}

}  // namespace rpcrdma::fuzz
