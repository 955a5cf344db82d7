#include "axes.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

template <class Settings>
struct Update {
  template <class T>
  class Pass final : public Kernel {
   public:
    Pass(const Settings& settings, std::int64_t count) : settings_(settings), count_(count) {
      const RowLoops<T>& loops = row_loops<T>();
      loop_ = std::get<UpdateLoop<T, Settings>>(std::tuple(loops.sgd, loops.adam, loops.rmsprop));
    }

    void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
      for_each_run(context.threads, count_, 1, [&](std::int64_t first, std::int64_t count, int /*worker*/) {
        UpdateBlock<T> block{.grad = static_cast<const T*>(inputs[0]) + first, .count = count};
        for (std::size_t i = 0; i < outputs.size(); ++i) {
          block.before[i] = static_cast<const T*>(inputs[1 + i]) + first;
          block.after[i] = static_cast<T*>(outputs[i]) + first;
        }
        loop_(settings_, block);
      });
    }

   private:
    UpdateLoop<T, Settings> loop_;
    Settings settings_;
    std::int64_t count_;
  };

  static std::unique_ptr<Kernel> prepare(const KernelRequest& request) {
    TensorSpec form = request.outputs[0].spec().packed();
    form.dtype = compute_dtype(form.dtype);
    Staging staging(request);
    std::fill(staging.inputs.begin(), staging.inputs.end(), form);
    std::fill(staging.outputs.begin(), staging.outputs.end(), form);
    return prepare_staged(request, staging, [&](const KernelRequest& /*staged*/) {
      return make_floating_kernel<Pass>(form.dtype, request.attributes_as<Settings>(), form.numel());
    });
  }
};

}  // namespace

void add_update_kernels(Backend& backend) {
  backend.set_kernel("sgd_update", {Update<SgdUpdate>::prepare});
  backend.set_kernel("adam_update", {Update<AdamUpdate>::prepare});
  backend.set_kernel("rmsprop_update", {Update<RmspropUpdate>::prepare});
}

}  // namespace wick::cpu
