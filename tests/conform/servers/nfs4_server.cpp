#include "tests/conform/servers/nfs4_server.hpp"

#include <rpcrdma/ulb/binding.hpp>

#include <map>

namespace rpcrdma::test {
namespace {

using conform::blob;
using conform::slice;
using enum nfs4_flaw;

/// Ends an operation, with that status.
enum class failure : std::uint32_t {
    noent = 2,
    exist = 17,
    isdir = 21,
    nospc = 28,
    notempty = 66,
    notsupp = 10004,
    delay = 10008,
    grace = 10013,
    req_too_big = 10065,
    rep_too_big = 10066,
};

constexpr std::uint32_t regular = 1;
constexpr std::uint32_t directory = 2;
constexpr std::uint32_t symbolic_link = 5;
constexpr std::size_t reply_header_bytes = 24;
/// Of a call with the checker's credential.
constexpr std::size_t call_header_bytes = 60;
constexpr std::uint32_t callback_program = 0x40000000;

/// Its index is its filehandle.
struct node {
    std::uint32_t type = directory;
    blob data = {};
    std::map<blob, std::uint32_t> names = {};
    /// The client that holds a delegation.
    std::optional<std::uint32_t> holder = {};
};

/// Its index is its client ID, and its session's ID too.
struct session {
    blob owner;
    bool is_open = false;
    std::uint32_t max_request_bytes = 0;
    std::uint32_t max_response_bytes = 0;
    std::uint32_t sequence_id = 0;
    words cached = {};
    bool was_reduced = false;
    std::optional<peer> backchannel = {};
    std::uint32_t callback_sequence_id = 1;
};

blob name_of(std::string_view text) {
    const auto bytes = std::as_bytes(std::span{text});
    return {bytes.begin(), bytes.end()};
}

xdr::buffer buffer_of(const words& message) { return xdr::buffer{xdr::bytes::copy_of(to_bytes(message))}; }

}  // namespace

struct nfs4_server::state {
    nfs4_flaw wrong;
    std::vector<node> nodes{{.names = {{name_of("srv"), 1}}}, {.names = {{name_of("scratch"), 2}}}, {}};
    std::vector<session> sessions = {};
};

/// Runs one COMPOUND.
class nfs4_server::compound {
public:
    compound(state& server, request& call) : server_{server}, call_{call} {
        const xdr::message& arguments = call.arguments();
        if (has(mixes_read_chunks) && arguments.items.size() == 2) {
            std::swap(*arguments.items[0].data.data(), *arguments.items[1].data.data());
        }
        const ulb::binding rules = ulb::nfs_binding(call.program(), call.version(), call.procedure()).value();
        if (const auto whole = ulb::restore(arguments, rules)) { in_ = to_words(whole->flatten().span()); }
    }

    void answer(const std::function<void(words&)>& spoil) {
        if (in_.empty()) { return call_.fail(errc::garbage_arguments); }
        take_opaque();
        take();
        for (std::uint32_t left = take(); left > 0 && !is_replay_ && (out_[0] == 0 || has(writes_after_failure));
             --left) {
            run_operation();
        }
        if (is_replay_) { out_ = own_session().cached; }
        if (spoil) {
            spoil(out_);
            return call_.reply(buffer_of(out_));
        }
        const xdr::buffer results = marked();
        if (session_id_ && !is_replay_) { cache(results); }
        call_.reply(results);
    }

private:
    [[nodiscard]] bool has(nfs4_flaw wrong) const { return server_.wrong == wrong; }
    node& current() { return server_.nodes.at(current_); }
    session& own_session() { return server_.sessions.at(session_id_.value()); }

    std::uint32_t take() { return in_.at(next_++); }
    words take(std::size_t count) { return part(in_, std::exchange(next_, next_ + count), count); }
    blob take_opaque() {
        const std::uint32_t size = take();
        return slice(to_bytes(take((size + 3) / 4)), 0, size);
    }
    void skip_attributes() {
        take(take());
        take_opaque();
    }

    [[nodiscard]] xdr::buffer marked() {
        const ulb::binding rules = ulb::nfs_binding(call_.program(), call_.version(), call_.procedure()).value();
        xdr::buffer results = buffer_of(out_);
        if ((is_replay_ && (has(replays_inline) || own_session().was_reduced)) ||
            (has(places_only_on_success) && out_[0] != 0)) {
            return results;
        }
        const xdr::buffer all = ulb::mark(results.flatten(), rules, SIZE_MAX).value();
        auto items = all.items();
        if (has(places_last) && !items.empty()) { items = items.last(1); }
        for (const auto& [position, length] : items) {
            const bool is_left_out =
                (has(passes_chunk_on) && length == 0) || (has(keeps_link_text_inline) && out_[position / 4 - 3] == 27);
            if (!is_left_out) { results.mark_eligible(position, length); }
        }
        return results;
    }

    void cache(const xdr::buffer& results) {
        session& own = own_session();
        own.cached = out_;
        own.was_reduced = false;
        if (results.items().empty()) { return; }
        const auto [position, length] = results.items().front();
        own.was_reduced = has(caches_reduced) && call_.write_chunks() > 0;
        if (own.was_reduced || has(caches_no_data)) {
            own.cached = part(out_, 0, position / 4) + part(out_, (position + length + 3) / 4);
        }
        if (has(caches_no_data)) { own.cached[position / 4 - 1] = 0; }
    }

    void run_operation() {
        const std::uint32_t code = take();
        const bool is_reported = out_[0] == 0;
        words result{code, 0};
        try {
            result = result + (code >= 41 ? on_session(code) : on_file(code));
        } catch (const failure why) { result[1] = static_cast<std::uint32_t>(why); }
        if (!is_reported) { return; }
        if (session_id_ && !has(ignores_max_response) &&
            reply_header_bytes + 4 * (out_.size() + result.size()) > own_session().max_response_bytes) {
            result = {code, static_cast<std::uint32_t>(failure::rep_too_big)};
        }
        out_ = std::move(out_) + result;
        out_[0] = result[1];
        ++out_[2];
    }

    words on_file(std::uint32_t code) {
        switch (code) {
        case 4: return part(take(5), 1);  // CLOSE
        case 6: return create();
        case 8:  // DELEGRETURN
            take(4);
            current().holder.reset();
            return {};
        case 9: return getattr();
        case 10: return {4, current_};  // GETFH
        case 15:                        // LOOKUP
            current_ = find(take_opaque());
            return {};
        case 18: return open();
        case 20: return part(take(5), 0, 4);  // OPEN_CONFIRM
        case 22:                              // PUTFH
            current_ = take(2).at(1);
            return {};
        case 24: return {};  // PUTROOTFH
        case 25: return read();
        case 26: return readdir();
        case 27: return opaque(current().data);  // READLINK
        case 28: return remove();
        case 34:  // SETATTR, of a size of 0
            take(4);
            skip_attributes();
            current().data.clear();
            return {0};
        case 35: return words(4);  // SETCLIENTID
        case 36: return {};        // SETCLIENTID_CONFIRM
        case 38: return write();
        default: throw failure::notsupp;
        }
    }

    words on_session(std::uint32_t code) {
        switch (code) {
        case 41: return bind_connection();
        case 42: return exchange_id();
        case 43: return create_session();
        case 44:  // DESTROY_SESSION
            server_.sessions.at(take()).is_open = false;
            return {};
        case 53: return sequence();
        case 57:             // DESTROY_CLIENTID
        case 58: return {};  // RECLAIM_COMPLETE
        default: throw failure::notsupp;
        }
    }

    std::uint32_t find(const blob& name) {
        if (!current().names.contains(name)) { throw failure::noent; }
        return current().names.at(name);
    }

    void add(const blob& name, node made) {
        const auto index = static_cast<std::uint32_t>(server_.nodes.size());
        if (!current().names.emplace(name, index).second) { throw failure::exist; }
        server_.nodes.push_back(std::move(made));
        current_ = index;
    }

    words create() {
        node made{take()};
        if (made.type == symbolic_link) { made.data = take_opaque(); }
        if (has(cuts_link_text) && !call_.arguments().items.empty()) { made.data.resize(made.data.size() / 4 * 4); }
        const blob name = take_opaque();
        skip_attributes();
        add(name, std::move(made));
        return {1, 0, 0, 0, current_, 0};
    }

    words open() {
        const bool wants_delegation = (take(5).at(1) & 0x100U) != 0;
        take_opaque();
        const bool creates = take() == 1;
        if (creates) {
            take();
            skip_attributes();
        }
        take();
        const blob name = take_opaque();
        if (has(in_grace)) { throw failure::grace; }
        if (!creates) { find(name); }
        add(name, {regular});
        const std::uint32_t needs_confirming = session_id_ ? 0 : 2;
        const words opened = words{1, 0, 0, current_} + words(5) + words{needs_confirming, 0};
        if (!wants_delegation || has(delegates_nothing)) { return opened + words{0}; }
        current().holder = session_id_;
        return opened + words{1, 1, 0, 1, current_} + words(5);
    }

    words remove() {
        const blob name = take_opaque();
        if (has(in_grace)) { throw failure::grace; }
        const std::uint32_t index = find(name);
        const node& doomed = server_.nodes.at(index);
        if (!doomed.names.empty()) { throw failure::notempty; }
        if (doomed.holder && server_.sessions.at(*doomed.holder).is_open) {
            recall(*doomed.holder, index);
            throw failure::delay;
        }
        current().names.erase(name);
        return words(5);
    }

    void recall(std::uint32_t id, std::uint32_t file) {
        const session& holder = server_.sessions.at(id);
        const words sequence{11, id, 0, 0, 0, holder.callback_sequence_id, 0, 0, 0, 0};
        holder.backchannel->call(callback_program, 1, raw_procedure{1},
                                 buffer_of(words{0, 1, 0, 2} + sequence + words{4, 1, 0, 1, file, 0, 4, file}), {},
                                 [&server = server_, id](std::error_code error, const reply<xdr::message>&) {
                                     if (!error && server.wrong != ignores_callback_reply) {
                                         ++server.sessions.at(id).callback_sequence_id;
                                     }
                                 });
    }

    words getattr() {
        const words bitmap = take(take());
        const std::uint32_t most = has(moves_little) ? 8192 : 1 << 20;
        if (bitmap == words{1U << 4U}) { return words{1, bitmap[0], 8} + hyper(current().data.size()); }
        if (bitmap == words{3U << 30U}) { return words{1, bitmap[0], 16} + hyper(most) + hyper(most); }
        return words{1, bitmap.at(0)} + opaque(to_bytes(words(60, current_)));
    }

    words read() {
        const words asked = take(7);
        if (current().type == directory) { throw failure::isdir; }
        blob data = slice(current().data, asked.at(5), std::min(asked.at(6), max_moved_bytes()));
        if (std::exchange(has_read_, true) && has(loses_later_reads)) { data = blob(data.size()); }
        return words{0} + opaque(data);
    }

    words write() {
        const std::uint32_t offset = take(7).at(5);
        blob data = slice(take_opaque(), 0, max_moved_bytes());
        if (has(full)) { throw failure::nospc; }
        const blob tail = to_bytes(part(in_, next_));
        if (has(stores_tail) && !call_.arguments().items.empty() && data.size() <= tail.size()) {
            data = slice(tail, 0, data.size());
        }
        blob& file = current().data;
        file.resize(std::max(file.size(), offset + data.size()));
        std::ranges::copy(data, file.begin() + offset);
        return {static_cast<std::uint32_t>(data.size()), 0, 0, 0};
    }

    [[nodiscard]] std::uint32_t max_moved_bytes() const { return has(moves_little) ? 3000 : UINT32_MAX; }

    words readdir() {
        take(8);
        words listing(2);
        for (const auto& [name, index] : current().names) {
            listing = std::move(listing) + words{1} + hyper(index) + opaque(name) + words{0, 0};
        }
        return listing + words{0, 1};
    }

    /// An owner that comes again has restarted.
    words exchange_id() {
        take(2);
        const blob owner = take_opaque();
        for (session& each : server_.sessions) { each.is_open = each.is_open && each.owner != owner; }
        server_.sessions.push_back({owner});
        return hyper(server_.sessions.size() - 1) + words{1} + words(7);
    }

    words create_session() {
        const words start = take(4);
        words fore = take(7);
        if (has(raises_session_sizes)) { fore.at(2) = std::max(fore.at(2), 4096U); }
        session& made = server_.sessions.at(start.at(1));
        made = {made.owner, true, fore.at(1), fore.at(2)};
        if (start.at(3) != 0) { use_backchannel(made); }
        return words{start[1], 0, 0, 0, start[2], start[3]} + fore + take(7);
    }

    words bind_connection() {
        const words id = take(4);
        if (!has(ignores_rebinding)) { use_backchannel(server_.sessions.at(id.at(0))); }
        return id + words{3, 0};
    }

    void use_backchannel(session& own) {
        own.backchannel = call_.peer();
        if (has(tries_backchannel)) {
            own.backchannel->call(callback_program, 1, raw_procedure{0}, {}, {}, [](std::error_code, const auto&) {});
        }
    }

    words sequence() {
        const words asked = take(8);
        session& own = server_.sessions.at(asked.at(0));
        if (call_header_bytes + 4 * in_.size() + (has(counts_transport_header) ? 28 : 0) > own.max_request_bytes) {
            throw failure::req_too_big;
        }
        session_id_ = asked[0];
        is_replay_ = std::exchange(own.sequence_id, asked.at(4)) == asked[4] && !has(runs_replay_again);
        return part(asked, 0, 5) + words(4);
    }

    state& server_;
    request& call_;
    words in_;
    std::size_t next_ = 0;
    /// It starts with the status, an empty tag and the count of results.
    words out_{0, 0, 0};
    std::uint32_t current_ = 0;
    std::optional<std::uint32_t> session_id_;
    bool is_replay_ = false;
    bool has_read_ = false;
};

nfs4_server::nfs4_server(nfs4_flaw wrong) : state_{std::make_unique<state>(state{wrong})} {}

nfs4_server::~nfs4_server() = default;

void nfs4_server::operator()(request call) {
    if (call.procedure() == 0) { return call.reply(); }
    try {
        compound{*state_, call}.answer(spoil_results);
    } catch (const std::out_of_range&) { call.fail(errc::garbage_arguments); }
}

std::size_t nfs4_server::entries() const { return state_->nodes[2].names.size(); }

std::size_t nfs4_server::sessions() const {
    return static_cast<std::size_t>(std::ranges::count(state_->sessions, true, &session::is_open));
}

}  // namespace rpcrdma::test
