#include "tests/soak/scenario.hpp"

#include "client/src/client_core.hpp"
#include "server/src/server_core.hpp"
#include "tests/sim/fabric.hpp"
#include "tests/sim/virtual_loop.hpp"
#include "tests/soak/dice.hpp"

#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>

#include <deque>

namespace rpcrdma::soak {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t plain = 1;
constexpr std::uint32_t cached = 2;
constexpr std::size_t page_bytes = 4096;
constexpr std::size_t guard_bytes = 16;
constexpr std::byte untouched{0xa5};

/// A call and its reply have the same parts. `id` says which call it is, and so what each part must hold.
struct message {
    std::uint32_t id = 0;
    xdr::eligible<> first = {};
    xdr::bytes fixed = {};
    xdr::eligible<> second = {};
};

using sizes = std::array<std::uint32_t, 3>;

/// No two parts of one scenario start alike.
xdr::bytes expected(std::uint32_t id, std::size_t part, std::size_t size) {
    static const xdr::bytes noise = [] {
        xdr::bytes made = xdr::bytes::allocate(64 * 1024);
        std::ranges::generate(
            made, [random = std::minstd_rand{}]() mutable { return static_cast<std::byte>(random() >> 8U); });
        return made;
    }();
    return noise.slice(std::size_t{id} * 6 + part, size);
}

bool holds(const message& got, const sizes& wanted, std::size_t first_part) {
    return got.first == expected(got.id, first_part, wanted[0]) &&
           got.fixed == expected(got.id, first_part + 1, wanted[1]) &&
           got.second == expected(got.id, first_part + 2, wanted[2]);
}

struct call_record {
    std::uint32_t procedure = plain;
    sizes sent{};
    sizes returned{};
    bool resend = false;
    bool calls_back = false;
    std::vector<xdr::bytes> memory;
    /// The caller's own buffer between two guards, and what it held when the call ended.
    xdr::bytes lent;
    xdr::bytes given_back;
    std::optional<detail::call_canceller> cancel;
    int completions = 0;
    std::error_code error;
    int runs = 0;
    int runs_on_this_server = 0;
};

class scenario {
public:
    explicit scenario(std::uint64_t seed) : roll_{seed} {}

    verdict run() {
        start_server();
        for (std::uint32_t count = 1 + roll_.below(2); count > 0; --count) { add_client(); }
        const auto faults = roll_.one_of({0, 0, 1, 3, 8});
        gives_up_calls_ = roll_.one_in(2);
        is_calm_ = faults == 0 && !gives_up_calls_;
        for (int count = 0; count < faults; ++count) {
            later(roll_.pause(), [this] { inject(); });
        }
        for (int count = roll_.one_of({3, 20, 60}); count > 0; --count) {
            later(roll_.pause(), [this] { start_call(gives_up_calls_); });
        }
        loop_->advance(50ms);

        // No deadline is near, so whatever stays open now has lost its wake-up.
        net_.clear_faults();
        drain();
        for (std::size_t index = 0; index < clients_.size(); ++index) { check_fresh_call(index); }
        shut_down();
        return std::move(seen_);
    }

private:
    /// Tells a record how to cancel its call.
    struct receiver {
        void allow(const detail::call_canceller& cancel) const { owner->calls_[id].cancel = cancel; }
        void operator()(std::error_code error, reply<message> got) const { owner->on_ended(id, error, *got); }

        scenario* owner;
        std::uint32_t id;
    };

    void require(bool kept, std::string_view otherwise, std::size_t id = 0) {
        if (!kept) { seen_.complaints.push_back(fmt::format(fmt::runtime(otherwise), id)); }
    }
    void later(detail::duration wait, std::function<void()> work) {
        timers_.push_back(loop_->make_timer(std::move(work)));
        timers_.back()->set(loop_->now() + wait);
    }
    detail::providers devices() {
        const std::shared_ptr<detail::provider> device = net_.make_provider(roll_.device());
        return {device, device};
    }

    /// Where it lies in its page decides its segments, so that too comes from the seed.
    xdr::bytes on_heap(std::size_t size) {
        const xdr::bytes room = xdr::bytes::allocate(size + page_bytes);
        return room.slice((roll_.below(page_bytes) - reinterpret_cast<std::uintptr_t>(room.data())) % page_bytes, size);
    }
    /// In one of the three kinds of memory.
    xdr::bytes copy_of(const xdr::bytes& data, call_record* owner) {
        const std::uint32_t kind = roll_.below(3);
        xdr::bytes copy = kind == 0 ? pool_.take(data.size()) : on_heap(data.size());
        std::ranges::copy(data, copy.data());
        if (owner == nullptr) { return copy; }
        owner->memory.push_back(copy);
        return kind == 2 ? xdr::bytes::borrow(copy.span()) : copy;
    }
    message make_message(std::uint32_t id, const sizes& parts, std::size_t first_part, call_record* owner) {
        return {id, copy_of(expected(id, first_part, parts[0]), owner),
                copy_of(expected(id, first_part + 1, parts[1]), owner),
                copy_of(expected(id, first_part + 2, parts[2]), owner)};
    }

    void start_server() {
        server_.emplace(std::vector<std::shared_ptr<detail::loop>>{loop_}, devices(), roll_.server());
        server_->serve(program, 1, [this](request call) { serve(std::move(call)); }, {{cached}});
        where_ = server_->listen(where_).value().front();
    }

    void add_client() {
        clients_.push_back(
            std::make_shared<detail::client_core>(loop_, devices(), std::vector{where_}, program, 1, roll_.client()));
        clients_.back()->serve(program, 1, [this](request call) {
            later(roll_.pause(), [held = std::make_shared<request>(std::move(call))] {
                held->reply(held->decode<std::uint32_t>().value() + 1);
            });
        });
    }

    void serve(request call) {
        const auto arguments = call.decode<message>();
        require(arguments && arguments->id < calls_.size() && holds(*arguments, calls_[arguments->id].sent, 0),
                "a handler saw wrong arguments");
        if (!arguments || arguments->id >= calls_.size()) { return; }
        const std::uint32_t id = arguments->id;
        call_record& record = calls_[id];
        require(++record.runs == 1 || record.resend, "call {} ran twice although it may not be sent again", id);
        require(++record.runs_on_this_server == 1 || record.procedure != cached,
                "call {} ran twice in spite of the reply cache", id);
        if (record.runs > 1) { ++seen_.reached["a call that ran again"]; }

        const auto held = std::make_shared<request>(std::move(call));
        const auto answer = [this, held, id] { held->reply(make_message(id, calls_[id].returned, 3, nullptr)); };
        if (!record.calls_back) { return roll_.one_in(2) ? answer() : later(roll_.pause(), answer); }

        ++open_callbacks_;
        held->peer().call(program, 1, procedure<std::uint32_t, std::uint32_t>{}, id, {.timeout = 1h},
                          [this, answer, id](std::error_code error, reply<std::uint32_t> got) {
                              --open_callbacks_;
                              require(error ? !is_calm_ : *got == id + 1, "the call back of call {} went wrong", id);
                              ++seen_.reached[error ? "a call back that was lost" : "a call back"];
                              answer();
                          });
    }

    std::uint32_t start_call(bool may_give_up, std::optional<std::size_t> client = {}) {
        const auto id = static_cast<std::uint32_t>(calls_.size());
        call_record& record = calls_.emplace_back();
        const auto some_sizes = [&] {
            return sizes{roll_.size(), roll_.one_in(4) ? roll_.size() : 0, roll_.one_in(3) ? roll_.size() : 0};
        };
        record.procedure = roll_.one_of({plain, cached});
        record.sent = some_sizes();
        record.returned = some_sizes();
        record.resend = client || roll_.one_in(2);
        record.calls_back = roll_.one_in(8);

        const std::uint32_t room = record.returned[0] + roll_.one_of({0U, 1U, 5000U});
        record.lent = on_heap(roll_.one_in(2) ? 0 : room + 2 * guard_bytes);
        std::ranges::fill(record.lent, untouched);
        const xdr::bytes into =
            record.lent.empty() ? xdr::bytes{} : xdr::bytes::borrow(record.lent.span().subspan(guard_bytes, room));
        const call_options options{
            .timeout = may_give_up && roll_.one_in(8) ? std::chrono::milliseconds{roll_.below(3)} : 1h,
            .into = {&into, 1},
            .bound = reply_bound{16 + static_cast<std::uint32_t>(xdr::padded(record.returned[1])),
                                 {room, record.returned[2]}},
            .placement = !roll_.one_in(8),
            .resend = record.resend};
        detail::start_call(clients_[client ? *client : roll_.below(clients_.size())]->calls(),
                           procedure<message, message>{record.procedure}, make_message(id, record.sent, 0, &record),
                           options, receiver{this, id});
        require(record.completions == 0, "call {} completed inside the function that started it", id);
        if (may_give_up && roll_.one_in(8)) {
            later(roll_.pause(), [&record, terminal = !roll_.one_in(4)] {
                if (record.cancel) { (*record.cancel)(terminal); }
            });
        }
        return id;
    }

    void on_ended(std::uint32_t id, std::error_code error, const message& got) {
        call_record& record = calls_[id];
        require(++record.completions == 1, "call {} completed twice", id);
        require(error || (got.id == id && holds(got, record.returned, 3)), "call {} got wrong results", id);
        require(!error || !is_calm_, "call {} failed with no fault: " + error.message(), id);
        require(error != errc::bad_reply && error != errc::bad_results && error != errc::chunk_error &&
                    error != errc::garbage_arguments,
                "call {} met a protocol error between correct peers: " + error.message(), id);
        record.error = error;
        record.cancel.reset();
        record.given_back = xdr::bytes::copy_of(record.lent.span());
        // The device objects if it is still reading this.
        for (const xdr::bytes& each : std::exchange(record.memory, {})) { std::ranges::fill(each, untouched); }

        ++seen_.reached[error ? "an ending: " + error.message().substr(0, 40) : "a success"];
        boost::hash_combine(seen_.trace, std::tuple{id, error.value(), loop_->now().time_since_epoch().count()});
        if (calls_.size() < 100 && loop_->now() < started_ + 20ms && roll_.one_in(3)) { start_call(gives_up_calls_); }
    }

    void inject() {
        switch (roll_.below(5)) {
        case 0: return net_.cut();
        case 1: net_.freeze(); return later(roll_.pause(), [this] { net_.thaw(); });
        case 2:
            net_.set_connects(roll_.one_of({sim::connects::refused, sim::connects::ignored}));
            net_.cut();
            return later(roll_.pause(), [this] { net_.set_connects(sim::connects::delivered); });
        case 3:
            if (!server_) { return; }
            server_.reset();
            return later(1us + roll_.pause(), [this] {
                for (call_record& each : calls_) { each.runs_on_this_server = 0; }
                ++seen_.reached["a restart"];
                start_server();
            });
        default:
            using enum sim::step;
            return net_.inject({.at = roll_.one_of({register_remote, deregister, register_local, post, post_receives,
                                                    create_queues, establish}),
                                .nth = 1 + roll_.below(6),
                                .persistent = roll_.one_in(4)});
        }
    }

    void drain() {
        const auto all_ended = [this] { return std::ranges::all_of(calls_, &call_record::completions); };
        for (int second = 0; second < 50 && !all_ended(); ++second) { loop_->advance(1s); }
        for (std::size_t id = 0; id < calls_.size(); ++id) {
            require(calls_[id].completions > 0, "call {} never ended", id);
        }
    }

    void check_fresh_call(std::size_t client) {
        loop_->advance(5s);
        const std::uint32_t id = start_call(false, client);
        drain();
        require(!calls_[id].error, "call {} failed after the faults had stopped: " + calls_[id].error.message(), id);
    }

    void shut_down() {
        for (const auto& each : clients_) { count_forms(each->statistics().total); }
        // With calls in every state.
        is_calm_ = false;
        const std::size_t wrongs_before = net_.peer_faults().size();
        for (std::uint32_t count = roll_.below(6); count > 0; --count) { start_call(false); }
        loop_->advance(roll_.pause());
        if (roll_.one_in(2)) { server_.reset(); }
        if (server_ && roll_.one_in(2)) {
            int told = 0;
            server_->shut_down(1h, [&](std::error_code error) { told += error ? 2 : 1; });
            require(loop_->run_until([&] { return told > 0; }, 5s) && told == 1, "a shutdown did not drain");
            ++seen_.reached["a shutdown"];
        }
        for (const auto& each : std::exchange(clients_, {})) { each->close(); }
        server_.reset();
        drain();
        loop_->advance(1s);

        for (const std::string& each : net_.violations()) { seen_.complaints.push_back(each); }
        // A key that was taken back from a call is the only wrong that one of our ends may do the other.
        for (const std::string& each : net_.peer_faults()) {
            const bool met_stale_key = each.find("which is not open") != std::string::npos;
            require(met_stale_key && (gives_up_calls_ || wrongs_before == 0), each);
            ++seen_.reached["a late use of a key"];
        }
        require(net_.counts().valid_rkeys + net_.counts().open_queue_pairs == 0, "the device still holds something");
        require(open_callbacks_ == 0, "a call back never ended");
        timers_.clear();
        require(pool_.lent_bytes() == 0, "memory of the application's never came back");
        for (std::size_t id = 0; id < calls_.size(); ++id) { check_afterwards(calls_[id], id); }
        seen_.reached["a failure of the device"] += net_.faults_fired();
        seen_.reached["a local invalidation"] += net_.counts().local_invalidations;
    }

    void check_afterwards(const call_record& record, std::size_t id) {
        require(record.runs == 0 || may_have_run(record.error),
                "call {} ran although it ended with: " + record.error.message(), id);
        require(record.lent == record.given_back, "the buffer of call {} changed after the call had ended", id);
        if (record.lent.empty()) { return; }
        for (const auto guard : {record.lent.span().first(guard_bytes), record.lent.span().last(guard_bytes)}) {
            require(std::ranges::count(guard, untouched) == guard_bytes, "a byte beside the buffer of call {} changed",
                    id);
        }
    }

    void count_forms(const counters& counts) {
        seen_.reached["a Read chunk"] += counts.read_chunk_calls;
        seen_.reached["a long call"] += counts.long_calls;
        seen_.reached["a Write chunk"] += counts.write_chunk_replies;
        seen_.reached["a long reply"] += counts.long_replies;
        seen_.reached["a remote invalidation"] += counts.remote_invalidations;
    }

    dice roll_;
    verdict seen_;
    bool gives_up_calls_ = false;
    /// Nothing is done that could make a call fail.
    bool is_calm_ = false;
    int open_callbacks_ = 0;
    xdr::pool pool_;
    std::deque<call_record> calls_;
    std::shared_ptr<sim::virtual_loop> loop_ = std::make_shared<sim::virtual_loop>();
    detail::time_point started_ = loop_->now();
    sim::fabric net_{*loop_};
    std::vector<std::unique_ptr<detail::timer>> timers_;
    address where_{transport::verbs, "127.0.0.1", 0};
    std::optional<detail::server_core> server_;
    std::vector<std::shared_ptr<detail::client_core>> clients_;
};

}  // namespace

verdict run_scenario(std::uint64_t seed) { return scenario{seed}.run(); }

}  // namespace rpcrdma::soak
