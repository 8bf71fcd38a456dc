#pragma once

#include "main_loop.hpp"
#include "worker.hpp"

#include <memory>
#include <vector>

namespace rpcping {

/// Runs each worker on a thread of its own, while this one shows progress and passes on an interrupt. Throws what a
/// worker threw, such as std::bad_alloc.
outcome run_workers(main_loop& loop, const call_settings& settings,
                    const std::vector<std::unique_ptr<worker>>& workers);

}  // namespace rpcping
