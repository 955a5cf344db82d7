#include <wick/internal/mpi_interface.h>

#include <climits>
#include <list>
#include <thread>

#include "cores.h"
#include "status.h"

namespace wick::distributed {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// MPI counts in `int`.
constexpr std::int64_t kLongestMessage = std::int64_t{1} << 30;

/// A wait this long is for a rank that is busy elsewhere, and no longer worth a core.
constexpr auto kLongWait = 100ms;

MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case DType::u8:
      return MPI_UINT8_T;
    case DType::i8:
      return MPI_INT8_T;
    case DType::i32:
      return MPI_INT32_T;
    case DType::i64:
      return MPI_INT64_T;
    case DType::f32:
      return MPI_FLOAT;
    case DType::f64:
      return MPI_DOUBLE;
    default:
      fail("MPI cannot reduce {}", dtype);
  }
}

MPI_Op operation_of(ReduceOp op) { return std::array{MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX}[static_cast<int>(op)]; }

MPI_Comm copy_of_world() {
  MPI_Comm copy{};
  WICK_MPI(MPI_Comm_dup, MPI_COMM_WORLD, &copy);
  WICK_MPI(MPI_Comm_set_errhandler, copy, MPI_ERRORS_RETURN);
  return copy;
}

bool have_finished(std::vector<MPI_Request>& requests) {
  int finished = 0;
  WICK_MPI(MPI_Testall, static_cast<int>(requests.size()), requests.data(), &finished, MPI_STATUSES_IGNORE);
  return finished != 0;
}

/// Calls `is_over` with the time so far until it says yes.
template <class Poll>
void poll(const Poll& is_over) {
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; !is_over(waited); waited = Clock::now() - start)
    waited < kLongWait ? std::this_thread::yield() : std::this_thread::sleep_for(50us);
}

/// Nonblocking collectives throughout, so that a wait can also watch the clock and hear of a rank that has left.
class MpiTransport final : public Transport {
 public:
  MpiTransport(const Place& place, const JobOptions& options, bool owns_mpi)
      : place_(place), timeout_(options.timeout), owns_mpi_(owns_mpi) {}

  Wait start(const Collective& collective) override {
    const int lane = collective.in_background ? 1 : 0;
    const Ticket ticket{lane, started_[lane]++};
    post(collective, pending_.emplace_back(Exchange{ticket, collective.data}).requests, lanes_[lane]);
    return [this, ticket] { wait(ticket); };
  }

  void progress() override {
    pending_.remove_if([](Exchange& exchange) { return have_finished(exchange.requests); });
  }

  void leave(bool has_failed) noexcept override {
    try {
      while (!has_failed && !is_broken_ && !pending_.empty()) wait(pending_.front().ticket);
    } catch (...) {
      is_broken_ = true;
    }
    try {
      say_farewell(has_failed || is_broken_);
    } catch (...) {
      // The launcher ends the job when this process does.
    }
    has_left_ = true;
    // MPI may still write to these.
    if (!pending_.empty()) new (std::nothrow) std::list<Exchange>(std::move(pending_));
  }

 private:
  struct Ticket {
    int lane;
    std::int64_t number;
    bool operator==(const Ticket&) const = default;
  };

  struct Exchange {
    Ticket ticket;
    Tensor data;
    std::vector<MPI_Request> requests{};
  };

  /// What a rank tells all others when it leaves.
  struct Farewell {
    int rank;
    int has_failed;
    std::array<std::int64_t, 2> finished;  ///< exchanges, by lane
  };

  void post(const Collective& collective, std::vector<MPI_Request>& requests, MPI_Comm lane) const {
    if (collective.kind == Collective::Kind::all_gather) {
      const std::int64_t share = collective.bytes() / place_.world_size;
      check(share <= INT_MAX, "all_gather: {} bytes from each rank are above the limit of 2 GiB", share);
      return WICK_MPI(MPI_Iallgather, MPI_IN_PLACE, 0, MPI_BYTE, collective.address(), static_cast<int>(share),
                      MPI_BYTE, lane, &requests.emplace_back());
    }
    const DType dtype = collective.data.dtype();
    for (std::int64_t done = 0; done < collective.bytes(); done += kLongestMessage) {
      const auto bytes = static_cast<int>(std::min(kLongestMessage, collective.bytes() - done));
      if (collective.kind == Collective::Kind::broadcast) {
        WICK_MPI(MPI_Ibcast, collective.address() + done, bytes, MPI_BYTE, collective.root, lane,
                 &requests.emplace_back());
      } else {
        WICK_MPI(MPI_Iallreduce, MPI_IN_PLACE, collective.address() + done, bytes / static_cast<int>(size_of(dtype)),
                 type_of(dtype), operation_of(collective.op), lane, &requests.emplace_back());
      }
    }
  }

  void wait(Ticket ticket) {
    check(!has_left_, "the process group's job has ended");
    const bool was_broken = std::exchange(is_broken_, true);
    poll([&](Clock::duration waited) {
      progress();
      if (std::none_of(pending_.begin(), pending_.end(), [&](const Exchange& own) { return own.ticket == ticket; }))
        return true;
      if (waited < kLongWait) return false;
      listen();
      for (const Farewell& other : farewells_) {
        check(other.finished[ticket.lane] > ticket.number, "rank {} {} while rank {} waited for it", other.rank,
              other.has_failed != 0 ? "failed" : "finished", place_.rank);
      }
      check(waited < timeout_, "rank {} has waited {:g} s for the others; all ranks must make the same exchanges",
            place_.rank, timeout_.count());
      return false;
    });
    is_broken_ = was_broken;
  }

  void listen() {
    int has_news = 0;
    WICK_MPI(MPI_Iprobe, MPI_ANY_SOURCE, 0, lanes_[0], &has_news, MPI_STATUS_IGNORE);
    if (has_news == 0) return;
    WICK_MPI(MPI_Recv, &farewells_.emplace_back(), sizeof(Farewell), MPI_BYTE, MPI_ANY_SOURCE, 0, lanes_[0],
             MPI_STATUS_IGNORE);
  }

  /// `MPI_Finalize` waits for every rank without end, so it is called only if all are known to be on their way to it.
  void say_farewell(bool has_failed) {
    own_farewell_ = {place_.rank, has_failed ? 1 : 0, started_};
    for (const Exchange& exchange : pending_) {
      std::int64_t& finished = own_farewell_.finished[exchange.ticket.lane];
      finished = std::min(finished, exchange.ticket.number);
    }
    std::vector<MPI_Request> sends;
    for (int rank = 0; rank < place_.world_size; ++rank)
      WICK_MPI(MPI_Isend, &own_farewell_, sizeof(Farewell), MPI_BYTE, rank, 0, lanes_[0], &sends.emplace_back());
    const auto any_has_failed = [&] {
      return std::any_of(farewells_.begin(), farewells_.end(), [](const Farewell& one) { return one.has_failed != 0; });
    };
    poll([&](Clock::duration waited) {
      listen();
      has_failed = has_failed || any_has_failed();
      const bool is_sent = have_finished(sends);
      return has_failed ? is_sent || waited > 1s : is_sent && std::ssize(farewells_) == place_.world_size;
    });
    if (has_failed) return;
    for (MPI_Comm& lane : lanes_) MPI_Comm_free(&lane);
    if (owns_mpi_) MPI_Finalize();
  }

  Place place_;
  std::chrono::duration<double> timeout_;
  bool owns_mpi_;
  bool is_broken_ = false;
  bool has_left_ = false;
  std::array<MPI_Comm, 2> lanes_{copy_of_world(), copy_of_world()};
  std::array<std::int64_t, 2> started_{};
  std::list<Exchange> pending_;
  std::vector<Farewell> farewells_;
  Farewell own_farewell_{};
};

std::shared_ptr<ProcessGroup> join(const JobOptions& options) {
  int has_ended = 0;
  int has_begun = 0;
  MPI_Finalized(&has_ended);
  MPI_Initialized(&has_begun);
  check(has_ended == 0, "MPI starts once in a process; keep one Job for the whole run");
  int threading = 0;
  if (has_begun == 0) WICK_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);

  Place place;
  MPI_Comm host{};
  WICK_MPI(MPI_Comm_split_type, MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.world_size);
  MPI_Comm_rank(host, &place.local_rank);
  MPI_Comm_size(host, &place.local_size);
  if (options.shares_cores) share_cores(host, place.local_size);
  MPI_Comm_free(&host);
  return std::make_shared<ProcessGroup>(std::make_unique<MpiTransport>(place, options, has_begun == 0), place);
}

}  // namespace
}  // namespace wick::distributed

void wick_join_mpi_job(const wick::distributed::JobOptions& options,
                       std::shared_ptr<wick::distributed::ProcessGroup>& group) {
  group = wick::distributed::join(options);
}
