#pragma once

#include "sweep.hpp"

namespace rpcping {

enum class bar_style : std::uint8_t { ascii, blocks };

/// Blocks, if the user's locale has UTF-8.
bar_style bars_for_locale() noexcept;

/// Draws the steps that have worked, in 80 columns, with a rule wherever the messages change their form.
std::string as_curve(const std::vector<step>& steps, bar_style style);
boost::json::object as_json(const sweep_settings& plan, const std::vector<step>& steps,
                            const std::optional<failure>& error);

}  // namespace rpcping
