#pragma once

namespace rpcrdma::detail {

/// A fast path is one early branch of a general function, for a message that is small and has no chunks. It gives the
/// same result as the rest of that function, and stays only while it saves 3% of a call; see docs/performance.md.
///
/// Tests clear this, while no connection is open, to compare the two. The library never changes it.
inline bool use_fast_paths = true;

}  // namespace rpcrdma::detail
