#pragma once

#include <wick/backend.h>
#include <wick/cuda.h>
#include <wick/distributed.h>

#include <optional>

// What the plug-in implements for <wick/cuda.h>.
namespace wick::cuda {

inline constexpr std::string_view kBackendName = "cuda";
inline constexpr const char* kDriverLibrary = "libcuda.so.1";

class WICK_API EventImpl {
 public:
  virtual ~EventImpl() = default;
  virtual bool query() const = 0;
  virtual void synchronize() const = 0;
  virtual double milliseconds_until(const EventImpl& end) const = 0;
};

class WICK_API StreamImpl {
 public:
  virtual ~StreamImpl() = default;
  virtual Device device() const = 0;
  virtual void* handle() const = 0;
  virtual void synchronize() const = 0;
  virtual std::shared_ptr<EventImpl> record(bool timed) const = 0;
  virtual void wait(const EventImpl& event) const = 0;

  /// Becomes this thread's current stream, and returns what `leave` restores.
  virtual StreamImpl* enter() = 0;
  virtual void leave(StreamImpl* outer) noexcept = 0;
};

class WICK_API Plugin : public Backend {
 public:
  using Backend::Backend;

  virtual std::shared_ptr<StreamImpl> make_stream(Device device, std::optional<void*> external) const = 0;
  virtual std::shared_ptr<StreamImpl> current_stream(Device device) const = 0;
  virtual CachingAllocator& pinned_allocator() const = 0;
  virtual bool is_pinned(const void* address) const = 0;

  /// Between a GPU and pinned memory without gaps.
  virtual void copy_async(const Tensor& destination, const Tensor& source) const = 0;

  /// Between one GPU of each rank. All ranks call this together.
  virtual std::unique_ptr<distributed::Transport> make_transport(Device device,
                                                                 distributed::ProcessGroup& group) const = 0;
};

}  // namespace wick::cuda
