#include <rpcrdma/client.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <algorithm>
#include <iostream>

namespace asio = boost::asio;
namespace xdr = rpcrdma::xdr;

struct read_result {
    bool end_of_file = false;
    xdr::eligible<> data;  // It may travel by RDMA Write, straight into place.
};

constexpr std::uint32_t program = 0x20000001;

// A client provides for the largest reply: 8 bytes for the flag and the data's length, and then the data.
rpcrdma::reply_bound largest_reply(const std::uint32_t& count) { return {.other_bytes = 8, .eligible_bytes = {count}}; }
constexpr rpcrdma::procedure<std::uint32_t, read_result> read_zeros{.number = 1, .bound = largest_reply};

void serve(rpcrdma::request call) {
    if (call.procedure() != read_zeros.number) { return call.fail(rpcrdma::errc::procedure_unavailable); }
    const auto count = call.decode<std::uint32_t>();
    if (!count) { return call.fail(count.error()); }
    const std::size_t size = std::min(*count, 1U << 20U);
    call.reserve(size, [size](rpcrdma::request ready) {  // This runs once the client's share of memory has room.
        const xdr::bytes data = ready.memory().take(size);
        std::ranges::fill(data, std::byte{0});
        ready.reply(read_result{.data = data});  // Now or later, from any thread.
    });
}

asio::awaitable<void> fetch(rpcrdma::address server) {
    rpcrdma::client client{co_await asio::this_coro::executor, server, program, 1};
    const auto reply = co_await client.async_call(read_zeros, 1U << 20U, asio::use_awaitable);
    std::cout << "read " << reply->data.size() << " bytes over " << to_string(server.scheme) << '\n';
}

int main() try {
    asio::io_context io;
    rpcrdma::server server{io.get_executor()};
    server.serve(program, 1, serve);
    asio::co_spawn(io, fetch(server.listen("iwarp://127.0.0.1:0").front()), [&](const std::exception_ptr& failure) {
        server.close();
        if (failure) { std::rethrow_exception(failure); }
    });
    io.run();
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
