/// The floor: what a protocol of calls and replies gets from TCP if it costs nothing itself.

#include "cached_file.hpp"
#include "sampler.hpp"

#include <rpcrdma/xdr/pool.hpp>

namespace bench {
namespace {

constexpr std::uint32_t small_bytes = 100;

/// Moves a batch of messages at a time.
class wire {
public:
    wire(const workload& load, const setting& where, std::uint16_t port)
        : socket_{where.host, port},
          read_flags_{load.polls ? MSG_DONTWAIT : 0},
          in_{batch_of(load, port == 0 ? operation::write : operation::read)},
          out_{batch_of(load, port == 0 ? operation::read : operation::write)} {}

    void fill_from(cached_file& file) const {
        const rpcrdma::xdr::file_range range = file.next(out_.size());
        const ssize_t got = ::pread(range.descriptor, out_.data(), range.size, static_cast<off_t>(range.offset));
        check(std::cmp_equal(got, range.size), "pread");
    }
    void put() const {
        for (auto rest = out_.span(); !rest.empty();) {
            const ssize_t sent = ::send(socket_.descriptor(), rest.data(), rest.size(), MSG_NOSIGNAL);
            check(sent > 0, "send");
            rest = rest.subspan(sent);
        }
    }
    void get() const {
        for (auto rest = in_.span(); !rest.empty();) {
            const ssize_t got = ::recv(socket_.descriptor(), rest.data(), rest.size(), read_flags_);
            if (got < 0 && errno == EAGAIN) { continue; }
            check(got > 0, "recv");
            rest = rest.subspan(got);
        }
    }

private:
    static rpcrdma::xdr::bytes batch_of(const workload& load, operation large) {
        auto memory = rpcrdma::xdr::pool{}.take(load.batch * (load.op == large ? load.size : small_bytes));
        std::ranges::fill(memory, std::byte{1});
        return memory;
    }

    plain_socket socket_;
    int read_flags_;
    rpcrdma::xdr::bytes in_;
    rpcrdma::xdr::bytes out_;
};

void serve(const workload& load, const setting& where) {
    std::optional<cached_file> file;
    if (load.from_file) { file.emplace(where.folder); }
    const wire client{load, where, 0};
    try {
        for (;;) {
            client.get();
            if (file) { client.fill_from(*file); }
            client.put();
        }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the client has gone.
    }
}

sample call(const workload& load, const setting& where, const target& to) {
    const wire server{load, where, to.port};
    sampler times{load, where, to};
    for (std::uint32_t sent = 0; sent < load.depth; sent += load.batch) { server.put(); }
    do {
        server.get();
        server.put();
    } while (times.count(load.batch));
    return times.result();
}

}  // namespace

const contender raw_tcp{serve, call};

}  // namespace bench
