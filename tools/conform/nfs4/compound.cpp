#include "compound.hpp"

namespace conform::nfs4 {

words call_header(target& server, const identity& caller, std::uint32_t procedure) {
    return words{server.next_xid++, 0, 2, nfs_program, version, procedure} + caller.credential + words{0, 0};
}

compound::compound(target& server, const identity& caller, const operations& all)
    : whole_{call_header(server, caller, compound_procedure) + text("") +
             words{caller.minor_version, static_cast<std::uint32_t>(all.size())}} {
    for (const operation& each : all) {
        whole_.push_back(static_cast<std::uint32_t>(each.code));
        if (each.eligible) { eligible_.push_back(whole_.size() + *each.eligible); }
        whole_ = std::move(whole_) + each.arguments;
    }
}

split_call compound::split() const { return split_at(whole_, eligible_.at(0)); }

void compound::send_reduced(probe& link, wire_header header, const std::vector<std::uint32_t>& cuts) const {
    words reduced;
    std::size_t copied = 0;
    for (const std::size_t index : eligible_) {
        const split_call cut = split_at(whole_, index);
        const auto reads = link.source(cut.position(), cut.data, cuts);
        header.reads.insert(header.reads.end(), reads.begin(), reads.end());
        reduced = std::move(reduced) + part(cut.before, copied);
        copied = whole_.size() - cut.after.size();
    }
    link.send(std::move(header), reduced + part(whole_, copied));
}

answer compound::ask_reduced(probe& link, wire_header header, const std::vector<std::uint32_t>& cuts) const {
    send_reduced(link, std::move(header), cuts);
    return link.receive();
}

}  // namespace conform::nfs4
