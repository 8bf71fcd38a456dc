/// The library, through its public Asio API.

#include "cached_file.hpp"
#include "child_process.hpp"
#include "sampler.hpp"
#include "tools/gateway/gateway.hpp"
#include "tools/rpcping/ping_service.hpp"

#include <rpcrdma/client.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/io_context.hpp>

#include <deque>
#include <future>

namespace bench {
namespace {

namespace ping = rpcping::ping;
namespace xdr = rpcrdma::xdr;

rpcrdma::connection_options options_of(const workload& load) {
    rpcrdma::connection_options options = load.options;
    options.busy_poll = std::chrono::milliseconds{load.polls ? 20 : 0};
    return options;
}

/// Answers READ, whatever its offset, with the file's next bytes.
void read_from(cached_file& file, rpcrdma::request call) {
    const xdr::file_range range = file.next(call.decode<ping::read_arguments>().value().count);
    call.async_read_file(range, [](rpcrdma::request ready, rpcrdma::result<xdr::file_piece> piece) {
        ready.reply(xdr::eligible<xdr::file_piece>{std::move(piece).value()});
    });
}

template <bool BehindGateway>
void serve(const workload& load, const setting& where) {
    boost::asio::io_context io{1};
    rpcping::ping_service service{{}};
    rpcrdma::server_options options{.connection = options_of(load)};
    if (load.level != rpcrdma::security::sys) { options.security.accepted = {load.level}; }
    rpcrdma::server server{io.get_executor(), options};
    std::optional<cached_file> file;
    if (load.from_file) {
        server.serve(ping::program, ping::version, std::bind_front(read_from, std::ref(file.emplace(where.folder))));
    } else {
        server.serve(ping::program, ping::version, std::ref(service));
    }
    const rpcrdma::address front{load.scheme, where.host, 0};
    const rpcrdma::address back{rpcrdma::transport::tcp, "127.0.0.1", 0};
    const rpcrdma::address bound = server.try_listen(BehindGateway ? back : front).value().front();
    std::optional<gateway::front> between;
    announce(BehindGateway ? between.emplace(gateway::settings{{front}, bound}).addresses().front().port : bound.port);
    if (BehindGateway) { pin_to_core(0); }  // Each core then copies every byte twice.
    io.run();
}

class caller {
public:
    caller(const workload& load, const setting& where, const target& to) : load_{load}, times_{load, where, to} {
        std::ranges::fill(data_, std::byte{1});
        rpcrdma::client_options options{.connection = options_of(load), .connections = load.connections};
        if (load.level == rpcrdma::security::sys) {
            options.credential = make_credential(bench_user()).value();
        } else {
            options.security = {load.level, kerberos_service};
        }
        if (load.clients > 1) { options.memory = memory_; }
        while (clients_.size() < load.clients) {
            clients_.emplace_back(io_.get_executor(), rpcrdma::address{load.scheme, where.host, to.port}, ping::program,
                                  ping::version, options);
        }
    }

    sample run() {
        for (rpcrdma::client& each : clients_) {
            for (std::uint32_t lane = 0; lane < load_.depth; ++lane) { start(each); }
        }
        io_.run();
        if (failure_) { throw std::system_error{failure_}; }
        return times_.result();
    }

private:
    void start(rpcrdma::client& client) {
        ++under_way_;
        const auto then = [this, &client](boost::system::error_code error, auto reply) {
            if (load_.op == operation::read) { reply = {}; }  // The next call can have its buffer.
            on_ended(client, error);
        };
        switch (load_.op) {
        case operation::read: client.async_call(ping::read, {0, load_.size}, then); break;
        case operation::write: client.async_call(ping::write, {false, data_to_write()}, then); break;
        default: client.async_call(ping::null, {}, then); break;
        }
    }

    void on_ended(rpcrdma::client& client, boost::system::error_code error) {
        if (error && !failure_) { failure_ = error; }
        --under_way_;
        if (!failure_ && times_.count()) {
            start(client);
        } else if (under_way_ == 0) {
            clients_.clear();
        }
    }

    xdr::bytes data_to_write() const {
        if (!load_.bounces) { return data_; }
        xdr::bytes copy = memory_.take(data_.size());
        std::ranges::copy(data_, copy.data());
        return copy;
    }

    const workload& load_;
    sampler times_;
    xdr::pool memory_;
    xdr::bytes data_ = load_.bounces ? xdr::bytes::allocate(load_.size) : memory_.take(load_.size);
    boost::asio::io_context io_{1};
    std::deque<rpcrdma::client> clients_;
    std::size_t under_way_ = 0;
    std::error_code failure_;
};

sample call(const workload& load, const setting& where, const target& to) { return caller{load, where, to}.run(); }

/// The greedy client's thread shares the polite one's core.
template <bool BesideGreedy>
sample call_politely(const workload& load, const setting& where, const target& to) {
    using clock = std::chrono::steady_clock;
    const workload greedy{.op = operation::read, .size = 1 << 20, .depth = 128, .polls = false, .scheme = load.scheme};
    std::future<sample> reading;
    if (BesideGreedy) { reading = std::async(std::launch::async, call, greedy, where, to); }

    boost::asio::io_context io{1};
    rpcrdma::client_options as_user;
    as_user.credential = make_credential(bench_user()).value();
    rpcrdma::client client{
        io.get_executor(), {load.scheme, where.host, to.port}, ping::program, ping::version, as_user};
    std::vector<double> times;
    const auto end = clock::now() + std::chrono::duration<double>{where.seconds};
    const auto is_over = [&] {
        return BesideGreedy ? reading.wait_for(std::chrono::seconds{}) == std::future_status::ready
                            : clock::now() >= end;
    };
    while (times.empty() || !is_over()) {
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
        std::optional<boost::system::error_code> outcome;
        const clock::time_point start = clock::now();
        client.async_call(ping::null, {}, [&](boost::system::error_code error, auto /*nothing*/) { outcome = error; });
        while (!outcome) { io.run_one(); }
        if (*outcome) { throw std::system_error{*outcome}; }
        times.push_back(std::chrono::duration<double>{clock::now() - start}.count());
    }
    if (BesideGreedy) { reading.get(); }
    std::ranges::sort(times);
    return {times[(times.size() - 1) * 99 / 100]};
}

}  // namespace

const contender ours{serve<false>, call};
const contender polite_alone{serve<false>, call_politely<false>};
const contender polite_beside_greedy{serve<false>, call_politely<true>};
const contender through_gateway{serve<true>, call};

}  // namespace bench
