#include "scratch_plan.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <random>

namespace conform {

scratch_plan::scratch_plan(bool is_shared)
    : name{fmt::format("rpcrdma-conform-{:08x}", std::random_device{}())},
      // No stamp, no machine name and no further groups (RFC 5531, appendix A).
      credential{to_bytes({0, 0, ::geteuid(), ::getegid(), 0})},
      folder_mode{is_shared ? 0711U : 0700U},
      file_mode{is_shared ? 0666U : 0600U} {}

void report_leftover(const scratch_plan& plan, const char* cause) noexcept {
    std::fprintf(stderr, "rpcrdma-conform: the folder %s stays in the export: %s\n", plan.name.c_str(), cause);
}

}  // namespace conform
