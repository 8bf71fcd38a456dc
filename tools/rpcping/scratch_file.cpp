#include "scratch_file.hpp"

#include "nfs_path.hpp"
#include "tools/common/trouble_log.hpp"

#include <fmt/core.h>

#include <random>

namespace rpcping {

scratch_file::~scratch_file() {
    try {
        if (const auto failed = remove()) { tools::complain("rpcping", failed->message); }
    } catch (const std::exception& thrown) {
        tools::complain("rpcping", "its file may stay on the server: ", thrown.what());
    }
}

nfs_file scratch_file::create(const nfs_file& directory, const std::string& name) {
    std::random_device dice;
    const std::string chosen = name.empty() ? fmt::format("rpcping-{:08x}{:08x}", dice(), dice()) : name;
    const nfs_file wanted{joined(directory.path, chosen), {directory.handle, chosen}, {}, {}};

    // GUARDED never opens a file that exists. Sent twice, it could take our own for such a one.
    caller& calls = export_.calls();
    const nfs3::create_args asked{wanted.place, {nfs3::create_mode::guarded, nfs3::new_attributes{.mode = 0600}}};
    auto reply = calls.wait(calls.start(nfs3::create, asked, /*resend=*/false), on_interrupt::go_on);
    if (!reply && rpcrdma::may_have_run(reply.error())) {
        // Nobody else has a random name, but one that was given may be another's by now.
        if (!name.empty()) {
            throw run_failure{
                "call", fmt::format("CREATE: {}; {} may stay on the server", reply.error().message(), wanted.path)};
        }
        made_ = wanted;
    }
    const nfs3::create_ok created =
        success_of(calls.results_of(std::move(reply)), export_.identity(), "CREATE of " + wanted.path);
    made_ = wanted;
    if (created.object && created.of_object) {
        made_->handle = *created.object;
        made_->attributes = *created.of_object;
    } else {
        made_ = export_.look_up(directory, chosen);
    }
    if (!made_) { throw run_failure{"file", wanted.path + " was gone as soon as it was made"}; }
    return *made_;
}

std::optional<failure> scratch_file::remove() {
    if (!made_) { return std::nullopt; }
    const nfs_file file = *std::exchange(made_, std::nullopt);
    const auto stays = [&](const std::string& reason) {
        return failure{"cleanup",
                       fmt::format("{} may stay on the server, so remove it yourself: {}", file.path, reason)};
    };
    try {
        // REMOVE takes a name, and another file may have been moved there during the run.
        const auto looked_up = export_.calls()(nfs3::lookup, file.place, on_interrupt::go_on);
        nfs3::status code = looked_up.discriminant();
        if (const auto* found = looked_up.get_if<nfs3::lookup_ok>()) {
            if (!file.handle.empty() && !file.is(*found)) {
                return failure{"cleanup", file.path + " is another file by now, and is left alone"};
            }
            code = export_.calls()(nfs3::remove, file.place, on_interrupt::go_on).code;
        }
        if (code == nfs3::status::ok || code == nfs3::status::noent) { return std::nullopt; }
        return stays(describe(code));
    } catch (const run_failure& ended) { return stays(ended.what()); }
}

}  // namespace rpcping
