#pragma once

#include "files.hpp"
#include "operations.hpp"

namespace conform::nfs4 {

/// The RPC header of a call to that procedure, with a fresh XID.
words call_header(target& server, const identity& caller, std::uint32_t procedure);

/// A whole RPC call of the procedure COMPOUND.
class compound {
public:
    /// It takes a fresh XID.
    compound(target& server, const identity& caller, const operations& all);

    [[nodiscard]] const words& whole() const noexcept { return whole_; }
    /// Cut around its first DDP-eligible item, which it must have.
    [[nodiscard]] split_call split() const;

    /// Sends it with each DDP-eligible item in a Read chunk, whose segments are cut as by probe::source(). An
    /// empty item gets no segment.
    void send_reduced(probe& link, wire_header header = {}, const std::vector<std::uint32_t>& cuts = {}) const;
    answer ask_reduced(probe& link, wire_header header = {}, const std::vector<std::uint32_t>& cuts = {}) const;

private:
    words whole_;
    /// The indexes of the length words of the eligible items.
    std::vector<std::size_t> eligible_;
};

}  // namespace conform::nfs4
