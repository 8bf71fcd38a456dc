#pragma once
/// Makes the file_piece for a range of a file: large parts go into pipes if the connection can send from those, and the
/// rest is read into a pool.

#include "transport/rpc/pipe_share.hpp"

#include <rpcrdma/result.hpp>
#include <rpcrdma/xdr/file_piece.hpp>
#include <rpcrdma/xdr/pool.hpp>

namespace rpcrdma::detail {

enum class waiting : std::uint8_t { allowed, never };

/// `pipes` is null if the connection cannot use any. What would have to wait fails with
/// std::errc::operation_would_block. It is safe to use from any thread.
[[nodiscard]] result<xdr::file_piece> read_file(xdr::file_range range, const xdr::pool& memory,
                                                const std::shared_ptr<pipe_share>& pipes, waiting for_disk) noexcept;

}  // namespace rpcrdma::detail
