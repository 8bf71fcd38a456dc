#pragma once
/// A device's asynchronous events. Some libraries flush a failed QP only while its event is read.
///
/// librdmacm has one context of a device for the whole process, so each event comes once for all clients, servers and
/// loops. Whichever reader wakes first takes the events, and leaves a copy with every reader of that context.

#include "transport/provider/verbs/handles.hpp"

#include <boost/container/static_vector.hpp>

namespace rpcrdma::detail::verbs {

struct device_event {
    ibv_event_type type{};
    /// It grows with each event in the process, so that those who hear of one twice can tell.
    std::uint64_t serial = 0;
    /// The QP, CQ or SRQ concerned. It may have been destroyed since, so it is only for comparing.
    const void* object = nullptr;
    int port = 0;
};

class event_reader : public boost::intrusive::list_base_hook<> {
public:
    /// `on_event` runs on `event_loop`, and does not destroy the reader.
    static result<std::unique_ptr<event_reader>> create(loop& event_loop, ibv_context& device,
                                                        std::function<void(const device_event&)> on_event);

    event_reader(ibv_context& device, std::function<void(const device_event&)> on_event) noexcept
        : device_{device}, on_event_{std::move(on_event)} {}
    event_reader(const event_reader&) = delete;
    event_reader& operator=(const event_reader&) = delete;
    ~event_reader();

    /// Hands over what other readers have left. Call it before making an object, which may get an old one's address.
    void deliver() noexcept;
    /// Takes what the device has now, and hands it over.
    void read() noexcept;

private:
    /// Beyond this, a reader whose loop is busy misses events.
    static constexpr std::size_t max_waiting = 64;

    void on_readable() noexcept;

    ibv_context& device_;
    std::function<void(const device_event&)> on_event_;
    /// It duplicates the context's, because a loop can watch each descriptor only once.
    int descriptor_ = -1;
    bool has_failed_ = false;
    boost::container::static_vector<device_event, max_waiting> waiting_;
    std::unique_ptr<wakeup> wakeup_;
    std::unique_ptr<watch> watch_;
};

}  // namespace rpcrdma::detail::verbs
