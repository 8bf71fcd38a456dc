/// Our client against any server of NFS version 3. A call that fails, or that moves less than it should, ends the run.

#include "sampler.hpp"

#include <rpcrdma/client.hpp>
#include <rpcrdma/mount3.hpp>

#include <boost/asio/io_context.hpp>

namespace bench {
namespace {

namespace nfs3 = rpcrdma::nfs3;
namespace xdr = rpcrdma::xdr;

void require(bool holds, const char* otherwise) {
    if (!holds) { throw std::runtime_error{otherwise}; }
}

template <class Ok, class Failed>
const Ok& success(const nfs3::outcome<Ok, Failed>& results) {
    if (const Ok* ok = results.template get_if<Ok>()) { return *ok; }
    throw std::runtime_error{"NFS status " + std::to_string(static_cast<std::uint32_t>(results.discriminant()))};
}

/// A lost connection is a failure, and not a slow call.
rpcrdma::client_options options_of(const workload& load) {
    rpcrdma::client_options options{.connection = load.options, .credential = make_credential(bench_user()).value()};
    options.max_sends = 1;
    return options;
}

class nfs_load {
public:
    nfs_load(const workload& load, const setting& where, const target& to)
        : load_{load},
          times_{load, where, to},
          client_{
              io_.get_executor(), {load.scheme, where.host, to.port}, nfs3::program, nfs3::version, options_of(load)} {
        std::ranges::fill(data_, std::byte{1});
        rpcrdma::client mounter{io_.get_executor(),
                                {rpcrdma::transport::tcp, where.host, to.mount_port},
                                rpcrdma::mount3::program,
                                rpcrdma::mount3::version,
                                options_of(load)};
        const nfs3::handle root = success(ask(mounter, rpcrdma::mount3::mnt, where.folder)).root;
        const known_file first = find({root, load.files == 0 ? "data" : "many"});
        if (load.files == 0) { files_.push_back(first); }
        while (files_.size() < load.files) { files_.push_back(find({first.handle, std::to_string(files_.size())})); }
        require(first.found.size >= load.size, "the file is too small");
    }

    sample run() {
        for (std::uint32_t lane = 0; lane < load_.depth; ++lane) { start(); }
        while (under_way_ > 0) { io_.run_one(); }
        // What was written must not burden the next side.
        if (load_.op == operation::write) { success(ask(client_, nfs3::commit, {files_.front().handle})); }
        return times_.result();
    }

private:
    struct known_file {
        nfs3::place place;
        nfs3::handle handle;
        nfs3::attributes found;
    };

    known_file find(const nfs3::place& place) {
        const nfs3::handle handle = success(ask(client_, nfs3::lookup, place)).object;
        return {place, handle, success(ask(client_, nfs3::getattr, handle))};
    }

    template <class Arguments, class Results>
    Results ask(rpcrdma::client& client, const rpcrdma::procedure<Arguments, Results>& called,
                const std::type_identity_t<Arguments>& arguments) {
        std::optional<Results> results;
        client.async_call(called, arguments, [&](boost::system::error_code error, rpcrdma::reply<Results> reply) {
            if (error) { throw std::system_error{error}; }
            results = std::move(*reply);
        });
        while (!results) { io_.run_one(); }
        return std::move(*results);
    }

    void start() {
        ++under_way_;
        const known_file& file = files_[started_ % files_.size()];
        ++started_;
        if (offset_ + load_.size > file.found.size) { offset_ = 0; }
        const std::uint64_t offset = std::exchange(offset_, offset_ + load_.size);
        switch (load_.op) {
        case operation::lookup:
            return call(nfs3::lookup, file.place,
                        [&file](const nfs3::lookup_ok& got) { return got.object == file.handle; });
        case operation::read:
            return call(nfs3::read, {file.handle, offset, load_.size},
                        [this](const nfs3::read_ok& got) { return got.data.size() == load_.size; });
        case operation::write:
            return call(nfs3::write, {file.handle, offset, load_.size, nfs3::stability::unstable, data_},
                        [this](const nfs3::write_ok& got) { return got.count == load_.size; });
        default:
            return call(nfs3::getattr, file.handle,
                        [&file](const nfs3::attributes& got) { return got.file_id == file.found.file_id; });
        }
    }

    template <class Arguments, class Results, class Check>
    void call(const rpcrdma::procedure<Arguments, Results>& called, std::type_identity_t<Arguments> arguments,
              Check is_right) {
        client_.async_call(called, std::move(arguments),
                           [this, is_right](boost::system::error_code error, rpcrdma::reply<Results> reply) {
                               if (error) { throw std::system_error{error}; }
                               require(is_right(success(*reply)), "a reply is wrong");
                               reply = {};  // The next call can have its buffer.
                               --under_way_;
                               if (times_.count()) { start(); }
                           });
    }

    const workload& load_;
    sampler times_;
    xdr::bytes data_ = xdr::pool{}.take(load_.size);
    boost::asio::io_context io_{1};
    rpcrdma::client client_;
    std::vector<known_file> files_;
    std::size_t started_ = 0;
    std::uint64_t offset_ = 0;
    std::size_t under_way_ = 0;
};

sample call(const workload& load, const setting& where, const target& to) { return nfs_load{load, where, to}.run(); }

}  // namespace

const contender nfs_server{nullptr, call};

}  // namespace bench
