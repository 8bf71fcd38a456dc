#pragma once

#include "block_cursor.hpp"
#include "nfs_target.hpp"
#include "worker.hpp"

namespace rpcping {

/// Makes GETATTR, LOOKUP, READ or WRITE calls of NFSv3, and checks each reply.
class nfs_worker final : public worker {
public:
    nfs_worker(const call_settings& settings, const nfs_target& target, std::uint32_t thread);

private:
    using read_results = decltype(nfs3::read)::results_type;
    using write_results = decltype(nfs3::write)::results_type;

    void start_call(std::uint32_t serial, clock::time_point now) override;
    void start_getattr(const nfs_file& asked, clock::time_point now);
    void start_lookup(const nfs_file& asked, clock::time_point now);
    void start_read(clock::time_point now);
    void start_write(clock::time_point now);
    void start_verified_write(std::uint32_t serial, clock::time_point now);

    [[nodiscard]] nfs3::write_args write_of(std::uint64_t offset, rpcrdma::xdr::bytes data) const;
    /// Each returns what is wrong with the results, if anything. An empty `expected` stands for any data.
    [[nodiscard]] std::optional<failure> check_read(const read_results& results, std::uint64_t offset,
                                                    const rpcrdma::xdr::bytes& expected) const;
    [[nodiscard]] std::optional<failure> check_write(const write_results& results) const;
    [[nodiscard]] const nfs_file& file() const noexcept { return target_.files.front(); }

    const nfs_target& target_;
    block_cursor blocks_;
    /// Each WRITE sends a slice of this.
    rpcrdma::xdr::bytes payload_;
};

}  // namespace rpcping
