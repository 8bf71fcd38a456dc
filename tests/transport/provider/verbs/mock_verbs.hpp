#pragma once

#include "transport/provider/verbs/domain.hpp"

#include <map>

namespace rpcrdma::test {

/// A device that only keeps a list of its MRs and MWs. A program that links this has it in place of libibverbs'
/// functions for PDs and MRs. There is one at a time, and it fails the test if anything is left at its end.
struct mock_verbs {
    struct registration {
        unsigned access = 0;
        std::uint64_t iova = 0;
    };

    mock_verbs();
    mock_verbs(const mock_verbs&) = delete;
    mock_verbs& operator=(const mock_verbs&) = delete;
    ~mock_verbs();

    [[nodiscard]] std::shared_ptr<detail::verbs::domain> make_domain();

    ibv_context context{};
    std::shared_ptr<detail::verbs::pin_budget> budget = std::make_shared<detail::verbs::pin_budget>(1 << 20);
    std::map<ibv_mr*, registration> regions;
    int domains = 0;
    int windows = 0;
    std::uint32_t registrations_made = 0;
    /// If not 0, the errno of the next ibv_reg_mr() and of the next ibv_dereg_mr().
    int register_error = 0;
    int deregister_error = 0;
};

}  // namespace rpcrdma::test
