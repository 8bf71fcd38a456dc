/// What the library allocates, and what it does when it cannot. On real sockets, through the public headers.

#include "tests/resources/counted_heap.hpp"
#include "tests/support/endpoints.hpp"

#include <rpcrdma/client.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/io_context.hpp>

#include <filesystem>
#include <semaphore>
#include <thread>

namespace rpcrdma::test {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

std::size_t open_descriptors() {
    return static_cast<std::size_t>(std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/fd"}));
}

/// A client and a server from their start to their end. Nothing here may use Catch2, which allocates.
class life {
public:
    life(transport scheme, xdr::bytes data) : local_{scheme, "127.0.0.1", 0}, data_{std::move(data)} {}

    /// Returns what went wrong, if anything.
    const char* run(std::size_t nth, bool persistent) {
        server serving{io_.get_executor()};
        serving.serve(ping::program, 1, [](request call) { call.reply(call.decode<ping::blob>().value()); },
                      {.cached_procedures = {ping::echo.number}});
        const address bound = serving.try_listen(local_).value().front();
        io_.poll();

        heap::fail_at(nth, persistent);
        try {
            calling_.emplace(io_.get_executor(), bound, ping::program, 1, client_options{.min_reconnect_delay = 1ms});
            for (int count = 0; count < 3; ++count) { start(); }
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): what the application calls may throw.
        }
        for (int turn = 0; turn < 20 && open_ > 0; turn += heap::has_failed() ? 1 : 0) { io_.run_one_for(1ms); }

        if (heap::has_failed()) {
            heap::recover();
            if (!finish()) { return "a call never ended"; }
            if (!calling_) { calling_.emplace(io_.get_executor(), bound, ping::program, 1); }
            // One may still meet a connection that is closing.
            for (int attempt = 0; attempt < 3 && (attempt == 0 || last_error_); ++attempt) {
                start();
                if (!finish()) { return "a later call never ended"; }
            }
        }
        if (last_error_ || wrong_) { return "a call failed or got wrong bytes"; }

        try {
            start();
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as above.
        }
        calling_.reset();
        serving.close();
        io_.run_for(60s);
        return io_.stopped() && open_ == 0 ? nullptr : "closing did not end everything";
    }

private:
    void start() {
        calling_->async_call(ping::echo, {1, data_, 2}, [this](boost::system::error_code error, reply<ping::blob> got) {
            --open_;
            last_error_ = error.failed();
            wrong_ = wrong_ || (!error && got->data != data_);
        });
        ++open_;
    }
    bool finish() {
        while (open_ > 0 && io_.run_one_for(20s) > 0) {}
        return open_ == 0;
    }

    asio::io_context io_{1};
    address local_;
    xdr::bytes data_;
    std::optional<client> calling_;
    int open_ = 0;
    bool last_error_ = false;
    bool wrong_ = false;
};

TEST_CASE("failing any allocation from connecting to closing leaks nothing and hangs nothing", "[teardown]") {
    const transport scheme = GENERATE(transport::iwarp, transport::tcp);
    const bool persistent = GENERATE(false, true);
    const xdr::bytes data = on_heap(9001);
    REQUIRE(life{scheme, data}.run(0, false) == nullptr);  // What is made once for the process.
    const std::size_t descriptors = open_descriptors();

    std::size_t nth = 0;
    for (bool failed = true; failed;) {
        ++nth;
        CAPTURE(scheme, persistent, nth);
        const std::size_t blocks = heap::live_blocks();
        const char* complaint = "an exception came out of the loop";
        try {
            complaint = life{scheme, data}.run(nth, persistent);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the complaint stands.
        }
        failed = heap::has_failed();
        heap::recover();
        const std::size_t leaked = heap::live_blocks() - blocks;
        REQUIRE(std::string{complaint != nullptr ? complaint : ""}.empty());
        REQUIRE(leaked == 0);
        REQUIRE(open_descriptors() == descriptors);
    }
    CHECK(nth > 100);
}

TEST_CASE("a listener that has no memory when it starts says so and tries again", "[teardown]") {
    const transport scheme = GENERATE(transport::iwarp, transport::tcp);
    asio::io_context io{1};
    bool has_named_shortage = false;
    const auto log = [&](log_level /*level*/, std::string_view line) {
        has_named_shortage = has_named_shortage || line.find("ulimit -v") != std::string_view::npos;
    };
    server serving{io.get_executor(), {.connection = {.log = log}}};
    serving.serve(ping::program, 1, [](request call) { call.reply(); });
    const address bound = serving.try_listen({scheme, "127.0.0.1", 0}).value().front();
    heap::fail_at(1, true);
    io.poll();
    heap::recover();
    CHECK(has_named_shortage);

    client calling{io.get_executor(), bound, ping::program, 1};
    std::optional<boost::system::error_code> outcome;
    calling.async_call(ping::null, {}, [&](boost::system::error_code error, reply<xdr::none>) { outcome = error; });
    while (!outcome && io.run_one_for(20s) > 0) {}
    CHECK(outcome == boost::system::error_code{});
}

/// Answers requests on a thread of its own, and allocates nothing to do so.
class other_thread {
public:
    other_thread() = default;
    other_thread(const other_thread&) = delete;
    other_thread& operator=(const other_thread&) = delete;
    ~other_thread() { take({}); }

    void take(request call) {
        ring_[added_++ % ring_.size()] = std::move(call);
        ready_.release();
    }

private:
    std::array<request, 256> ring_;
    std::size_t added_ = 0;
    std::counting_semaphore<> ready_{0};
    std::jthread thread_{[this] {
        for (std::size_t next = 0;; ++next) {
            while (!ready_.try_acquire_for(1ms)) {}
            request call = std::move(ring_[next % ring_.size()]);
            if (!call) { return; }
            call.reply(call.decode<ping::blob>().value());
        }
    }};
};

TEST_CASE("a warm call allocates nothing", "[speed]") {
    const std::string url = GENERATE("iwarp://127.0.0.1:0", "tcp://127.0.0.1:0");
    const bool elsewhere = GENERATE(false, true);
    const auto [size, has_credential, poll_us] = GENERATE(table<std::size_t, bool, int>(
        {{0, false, 50}, {0, true, 0}, {3000, false, 0}, {3000, true, 50}, {20'000, false, 50}, {20'000, true, 0}}));
    CAPTURE(url, elsewhere, size, has_credential, poll_us);
    const std::chrono::microseconds busy_poll{poll_us};
    const opaque_auth credential = make_credential({.machine_name = "client", .uid = 1000, .groups = {4, 24}}).value();
    const call_options options{.credential = has_credential ? &credential : nullptr};

    asio::io_context io{1};
    other_thread helper;
    server serving{io.get_executor(), {.connection = {.busy_poll = busy_poll}}};
    // Memory that lies unused goes back, so a steady load must keep reaching its peak. Every so often the
    // other thread has the calls of all lanes. The first call goes alone, since its reply brings the credits.
    constexpr std::size_t lanes = 64;
    std::vector<request> gathered;
    std::size_t served = 0;
    serving.serve(ping::program, 1, [&](request call) {
        if (!elsewhere) { return call.reply(call.decode<ping::blob>().value()); }
        const std::size_t place = served++ % (2 * lanes);
        if (place == 0 || place > lanes) { return helper.take(std::move(call)); }
        gathered.push_back(std::move(call));
        if (gathered.size() < lanes) { return; }
        for (request& each : gathered) { helper.take(std::move(each)); }
        gathered.clear();
    });
    client calling{
        io.get_executor(), serving.listen(url).front(), ping::program, 1, {.connection = {.busy_poll = busy_poll}}};
    const xdr::bytes data = in_pool(xdr::pool{}, size);

    std::size_t answered = 0;
    const std::function<void()> start = [&] {
        calling.async_call(ping::echo, {1, data, 2}, options, [&](boost::system::error_code error, reply<ping::blob>) {
            if (error) { return; }
            ++answered;
            start();
        });
    };
    for (std::size_t lane = 0; lane < lanes; ++lane) { start(); }

    const auto allocations_in = [&](std::size_t calls) {
        const std::size_t before = heap::allocations();
        const std::size_t goal = answered + calls;
        while (answered < goal && io.run_one_for(20s) > 0) {}
        const std::size_t allocated = heap::allocations() - before;
        REQUIRE(answered >= goal);
        return allocated;
    };
    REQUIRE(allocations_in(1000) > 0);
    // Queues grow until each has met its worst case, and when that is depends on the kernel and the other thread.
    // That growth has an end. An allocation even in every 4,000th call never leaves four rounds in a row clean.
    constexpr std::size_t max_growth = 200;
    std::size_t growth = 0;
    for (int clean_rounds = 0; clean_rounds < 4 && growth <= max_growth;) {
        const std::size_t allocated = allocations_in(1000);
        growth += allocated;
        clean_rounds = allocated == 0 ? clean_rounds + 1 : 0;
    }
    CHECK(growth <= max_growth);
}

}  // namespace
}  // namespace rpcrdma::test
