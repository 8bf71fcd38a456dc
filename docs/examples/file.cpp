// Serves ranges of a file, and reads its first MiB.

#include <rpcrdma/client.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/io_context.hpp>

#include <fcntl.h>

#include <iostream>

namespace xdr = rpcrdma::xdr;

struct range {
    std::uint64_t offset = 0;
    std::uint32_t count = 0;
};

/// The server's `Data` is a piece of a file, and the client's is bytes.
template <class Data>
struct read_result {
    bool at_end = false;
    xdr::eligible<Data> data = {};
};

constexpr std::uint32_t program = 0x20000001;
constexpr rpcrdma::procedure<range, read_result<xdr::bytes>> read_range{
    .number = 1, .bound = [](const range& asked) { return rpcrdma::reply_bound{8, {asked.count}}; }};

void serve(int file, rpcrdma::request call) {
    const auto asked = call.decode<range>();
    if (!asked) { return call.fail(asked.error()); }
    const xdr::file_range part{file, asked->offset, std::min(asked->count, 1U << 20U)};
    call.reserve(part.size, [part](rpcrdma::request ready) {
        ready.async_read_file(part, [part](rpcrdma::request read, rpcrdma::result<xdr::file_piece> piece) {
            if (!piece) { return read.fail(piece.error()); }
            const bool at_end = piece->size() < part.size;
            read.reply(read_result<xdr::file_piece>{at_end, std::move(*piece)});
        });
    });
}

int main(int argc, char** argv) try {
    const int file = ::open(argc > 1 ? argv[1] : argv[0], O_RDONLY | O_CLOEXEC);
    if (file < 0) { throw std::system_error{errno, std::system_category(), "cannot open the file"}; }
    boost::asio::io_context io;
    rpcrdma::server server{io.get_executor()};
    server.serve(program, 1, std::bind_front(serve, file));
    rpcrdma::client client{io.get_executor(), server.listen("iwarp://127.0.0.1:0").front(), program, 1};
    client.async_call(read_range, {0, 1U << 20U}, [&](boost::system::error_code error, auto reply) {
        if (error) { throw std::system_error{error}; }
        std::cout << "read " << reply->data.size() << " bytes\n";
        client.close();
        server.close();
    });
    io.run();
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
