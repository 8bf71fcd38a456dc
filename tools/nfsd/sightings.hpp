#pragma once

#include "node.hpp"

#include <rpcrdma/result.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>

namespace nfsd {

/// A file as it was found at some time after `began`.
struct sighting {
    using outcome = boost::system::result<std::shared_ptr<const node>, status>;

    [[nodiscard]] const node& file() const noexcept { return **found; }

    std::chrono::steady_clock::time_point began;
    /// Only a name can fail to be found.
    outcome found = status::noent;
};

/// What one network thread has last looked at. A call that had arrived before a look began can take that look for its
/// own, with no loss of freshness. So calls that come together about one file or directory share the system calls.
class sightings {
public:
    /// The subject is `file`, or else that `name` in it. `look` runs unless it has begun since `after`.
    template <class Look>
    sighting get(const file_id& file, const std::string& name, std::chrono::steady_clock::time_point after,
                 const Look& look) {
        const auto known =
            std::ranges::find_if(latest_, [&](const entry& each) { return each.file == file && each.name == name; });
        if (known != latest_.end() && known->seen.began > after) { return known->seen; }
        entry made{file, name, {std::chrono::steady_clock::now(), look()}};
        entry& place = known != latest_.end() ? *known : oldest_to_go(name);
        place = std::move(made);
        return place.seen;
    }
    [[nodiscard]] bool empty() const noexcept { return !latest_.front().seen.found; }
    /// Closes the files.
    void clear() noexcept { latest_ = {}; }

private:
    struct entry {
        file_id file;
        std::string name;
        sighting seen;
    };

    /// Names have a place of their own, so that many of them do not push their directory out.
    entry& oldest_to_go(const std::string& name) noexcept {
        if (!name.empty()) { return latest_.back(); }
        return *std::ranges::min_element(latest_.begin(), latest_.end() - 1, {},
                                         [](const entry& each) { return each.seen.began; });
    }

    std::array<entry, 5> latest_;
};

}  // namespace nfsd
