#include <sys/mman.h>
#include <wick/allocator.h>

#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace wick {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

class HostAllocator final : public Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    void* block = nullptr;
    if (posix_memalign(&block, bytes >= kHugePage ? kHugePage : kAlignment, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
    // Streaming weights through small pages stalls on the TLB, above all in virtual machines.
    if (bytes >= kHugePage) madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
    return block;
  }

  void deallocate(void* block, std::size_t /*bytes*/) noexcept override { std::free(block); }
#ifdef __GLIBC__
  void trim() noexcept override { malloc_trim(0); }
#endif
  bool is_host_memory() const override { return true; }
};

}  // namespace

std::unique_ptr<Allocator> make_host_allocator() { return std::make_unique<HostAllocator>(); }

}  // namespace wick
