#pragma once
/// A sweep makes one run for each of several sizes or depths, on connections of its own.

#include "report.hpp"

#include <functional>

namespace rpcping {

/// Reads `size`, `depth`, or either with `=FROM..TO` or `=A,B,C`. Throws std::invalid_argument.
sweep_settings parse_sweep(std::string_view text);

/// How a message travels. A chunk is a Read chunk for a call, and a Write chunk for a reply.
enum class form : std::uint8_t { inlined, chunk, long_message };

struct step {
    [[nodiscard]] form call_form() const noexcept;
    [[nodiscard]] form reply_form() const noexcept;
    [[nodiscard]] bool is_inline() const noexcept {
        return call_form() == form::inlined && reply_form() == form::inlined;
    }

    call_settings settings;
    outcome seen;
};

/// Makes a run. One that has neither a reply nor a failure was interrupted.
using measurer = std::function<outcome(const call_settings&)>;

/// Stops at an interrupt, or with a step that has failed. Unless the sizes are a list, it adds the two on either side
/// of the inline threshold.
std::vector<step> run_sweep(const call_settings& settings, const measurer& measure);

}  // namespace rpcping
